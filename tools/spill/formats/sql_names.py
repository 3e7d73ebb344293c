"""A column's name, or a text, as SQL must be given it."""

import re

_KEYWORDS = """with where variadic unpivot union true using trailing to then table symmetric summarize create as into
do initially for describe desc window except offset in default column false collate returning constraint
all case placing cast analyse intersect asc analyze check having fetch when and only asymmetric on any
array both group pivot_longer primary lambda foreign lateral unique leading null distinct limit not from
or order some pivot end pivot_wider qualify else references deferrable select show verbose struct full
columns concurrently cross ilike collation try_cast generated anti by at semi asof freeze binary is
authorization tuple glob isnull join overlaps tablesample left outer like unpack map natural similar
notnull positional inner right"""
_RESERVED = frozenset(_KEYWORDS.split())


def sql_name(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in _RESERVED else quoted(name)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
