"""Copy a spill's rows into DuckDB as untyped text, in the table `raw`. Only the wanted columns are kept."""

import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import duckdb

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.formats.column_types import decimal_mark
from ctxledger.tools.spill.formats.document import Document
from ctxledger.tools.spill.formats.header import unique
from ctxledger.tools.spill.formats.json_value import JsonTable
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.formats.tables import PLAIN, Dialect, Table, TextTable
from ctxledger.tools.spill.querying.paths import select
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.files import private_opener
from ctxledger.tools.text.unicode import decode, encode, sendable

_MOST_COLUMNS = 2000
_LONGEST_ROW = 64 * 1024 * 1024


class Raw(NamedTuple):
    names: list[str]  # of the columns c0, c1, ... of `raw`
    is_json: bool = False
    mark: str = "."
    unnamed: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    has_late_keys: bool = False  # JSON keys that the first rows lack


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


class Loader:
    def __init__(self, db: duckdb.DuckDBPyConnection, spill: Spill, wanted: set[str] | None, scratch: Path) -> None:
        self._db, self._spill, self._wanted, self._scratch = db, spill, wanted, scratch

    def load(self, path: str) -> Raw:
        document = read_document(self._spill, is_thorough=True)
        notes: list[str] = []
        if path:
            values = select(document, path, notes)
            if len(values) == 1 and isinstance(values[0], str):
                return self._load_document(read_document(self._spill.derive([encode(values[0])]), is_thorough=True))
            rows = values[0] if len(values) == 1 and isinstance(values[0], list) else values
            self._write(json.dumps(row).encode() + b"\n" for row in rows)
            return self._read_json(self._scratch, "newline_delimited", (*notes, *document.notes()))
        return self._load_document(document)

    def _load_document(self, document: Document) -> Raw:
        if not document.main:
            raw = self._lines(document)
            return raw._replace(notes=(*raw.notes, *document.notes()))
        tables = document.main.tables
        raw = self._json(tables) if isinstance(tables[0], JsonTable) else self._text(tables)
        return raw._replace(notes=tuple(filter(None, (document.about_t(), *document.notes(tables), *raw.notes))))

    def _write(self, chunks: Iterable[bytes]) -> None:
        with open(self._scratch, "wb", opener=private_opener) as file:
            file.writelines(chunks)

    def _keep(self, names: list[str]) -> list[int]:
        if len(names) > _MOST_COLUMNS and self._wanted is None:
            raise LedgerError(f"There are over {_MOST_COLUMNS:,} columns. Name the ones you need, or use path.")
        return [number for number, name in enumerate(names) if self._wanted is None or name.lower() in self._wanted]

    def _create(self, columns: Iterable[str], source: str) -> None:
        named = [f"{column} AS c{number}" for number, column in enumerate(columns)]
        self._db.execute(f"CREATE OR REPLACE TABLE raw AS SELECT {', '.join(named) or '1 AS c'} FROM {source}")

    def _text(self, tables: list[Table]) -> Raw:
        first = tables[0]
        assert isinstance(first, TextTable)
        self._write(chain.from_iterable(table.export() for table in tables))
        self._read_csv(first.columns, first.dialect)
        kept = [first.columns[number] for number in self._keep(first.columns)]
        return Raw(kept, False, decimal_mark(first.sample, first.dialect.delimiter), first.header.unnamed)

    def _read_csv(self, names: list[str], dialect: Dialect) -> None:
        fields = [f"f{number}" for number in range(len(names))]
        quote = literal(dialect.quote)
        source = f"""read_csv({literal(self._scratch)}, auto_detect=false, header=false, compression='none',
            delim={literal(dialect.delimiter)}, quote={quote}, escape={quote},
            columns={dict.fromkeys(fields, "VARCHAR")})"""
        self._create((fields[number] for number in self._keep(names)), source)

    def _lines(self, document: Document) -> Raw:
        if b"\0" in self._spill.read(0, 4)[1:] or self._spill.read(0, 2) in (b"\xff\xfe", b"\xfe\xff"):
            raise LedgerError("This spill is UTF-16 or binary, not UTF-8. Save the data as UTF-8.")
        text = document.text
        lines = sendable(decode(text.read(0, text.size))).removesuffix("\n").split("\n") if text.size else []
        self._write(PLAIN.row([str(number), line.removesuffix("\r")]) for number, line in enumerate(lines, 1))
        self._read_csv(["line", "text"], PLAIN)
        names = [name for name in ("line", "text") if self._wanted is None or name in self._wanted]
        return Raw(names, notes=("t has a row (line, text) for each line.",))

    def _json(self, tables: list[Table]) -> Raw:
        records = [table for table in tables if isinstance(table, JsonTable)]
        if len(records) == 1 and not records[0].by_position:
            try:
                self._write(records[0].export())
                return self._read_json(self._scratch, "unstructured" if records[0].is_sequence else "array")
            except duckdb.InvalidInputException:
                pass  # Python's parser takes more, and says where it cannot
        rows = (
            dict(zip(table.columns, record, strict=False)) if table.by_position else record
            for table in records
            for record in table.records()
        )
        self._write(json.dumps(row, ensure_ascii=False).encode("utf-8", "replace") + b"\n" for row in rows)
        return self._read_json(self._scratch, "newline_delimited")

    def _read_json(self, file: Path, form: str, notes: tuple[str, ...] = ()) -> Raw:
        # Buffers grow with this, so only the second attempt, on a file that we wrote, allows huge rows.
        size = max(min(file.stat().st_size, _LONGEST_ROW) * (form == "newline_delimited"), 1 << 22)
        source = f"read_json_objects({literal(file)}, format='{form}', compression='none', maximum_object_size={size})"
        self._db.execute(f"CREATE OR REPLACE TABLE documents AS SELECT json::VARCHAR AS json FROM {source}")
        keys = self._keys("(FROM documents LIMIT 1000)")
        sampled = len(keys)
        if self._wanted is None:  # a name that the sample lacks fails to bind, and then all are loaded
            keys = list(dict.fromkeys(keys + self._keys("documents")))
        scalars = self._db.execute("FROM documents WHERE json IS NULL OR json[1] <> '{' LIMIT 1").fetchall()
        names = unique([*keys, *(["value"] if scalars or not keys else [])])
        kept = self._keep(names)
        pointers = ["/" + keys[n].replace("~", "~0").replace("/", "~1") for n in kept if n < len(keys)]
        columns = [f"nullif(picked[{n + 1}]::VARCHAR, 'null')" for n in range(len(pointers))]
        columns += ["CASE WHEN json[1] <> '{' THEN nullif(json, 'null') END"] * (len(kept) - len(pointers))
        picked = f"json_extract(json, [{', '.join(map(literal, pointers))}])" if pointers else "NULL"
        self._create(columns, f"(SELECT json, {picked} AS picked FROM documents)")
        self._db.execute("DROP TABLE documents")
        renamed = (
            f"SQL ignores case, so the key {key!r} is the column {name}."
            for key, name in zip(keys, names, strict=False)
            if key != name
        )
        return Raw(
            [names[number] for number in kept],
            is_json=True,
            notes=(*notes, *renamed),
            has_late_keys=len(keys) > sampled,
        )

    def _keys(self, source: str) -> list[str]:
        query = f"SELECT json_keys(json) FROM {source} GROUP BY 1 ORDER BY count(*) DESC, 1"
        return list(dict.fromkeys(key for (keys,) in self._db.execute(query).fetchall() for key in keys or ()))
