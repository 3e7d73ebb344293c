"""Copy a spill's rows into DuckDB as untyped text, in the table `raw`. Only the wanted columns are kept."""

import csv
import json
import os
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import duckdb

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.formats.column_types import decimal_mark
from ctxledger.tools.spill.formats.detection import JsonLayout, Table, layout, rows, unique
from ctxledger.tools.spill.notice.json import main_array
from ctxledger.tools.spill.querying.paths import json_layout, json_problem, load, plain_array, select
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.files import private_opener
from ctxledger.tools.text.unicode import decode, sendable

_MOST_COLUMNS = 2000
_TOTALS = ("total", "grand total", "合计", "总计")
_LONGEST_ROW = 64 * 1024 * 1024
_WRITTEN = f"new_line='\\r\\n', max_line_size={_LONGEST_ROW}, parallel=false,"  # how to read what _write_csv wrote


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
        form = json_layout(self._spill) if path else layout(self._spill, hasty=True)
        if isinstance(form, JsonLayout):
            return self._json(form, path)
        return self._table(form) if form else self._lines()

    def _file(self, start: int, end: int) -> Path:
        """A file that holds just these bytes. Reading them also checks them for damage."""
        whole = start == 0 and end == self._spill.size and not set("*?[") & set(str(self._spill.path))
        with open(os.devnull, "wb") if whole else self._open("wb") as file:
            file.writelines(self._spill.chunks(start, end))
        return self._spill.path if whole else self._scratch

    def _open(self, mode: str, **options: Any) -> IO[Any]:
        return open(self._scratch, mode, opener=private_opener, **options)

    def _keep(self, names: list[str]) -> list[int]:
        if len(names) > _MOST_COLUMNS and self._wanted is None:
            raise LedgerError(f"There are over {_MOST_COLUMNS:,} columns. Name the ones you need, or use path.")
        return [number for number, name in enumerate(names) if self._wanted is None or name.lower() in self._wanted]

    def _create(self, columns: Iterable[str], source: str) -> None:
        named = [f"{column} AS c{number}" for number, column in enumerate(columns)]
        self._db.execute(f"CREATE OR REPLACE TABLE raw AS SELECT {', '.join(named) or '1 AS c'} FROM {source}")

    def _table(self, table: Table) -> Raw:
        names, notes = table.names, []
        head = self._spill.read(0, table.start)
        skip = head.count(b"\n") if head.count(b"\n") == 1 and b'"' not in head else 0
        try:
            file = self._file(0 if skip else table.start, table.end)
            if any(f'{table.delimiter} "'.encode() in chunk for chunk in islice(self._spill.chunks(), 1)):
                raise duckdb.InvalidInputException("a space before a quote")
            self._read_csv(file, names, table.delimiter, skip)
        except duckdb.InvalidInputException:
            # Ragged rows, loose quotes or mixed line ends: Python's reader drops none of them.
            widths = self._write_csv(rows(self._spill, table))
            names = unique([*names, *[""] * (max(widths, default=0) - len(names))])
            self._read_csv(self._scratch, names, ",", 0, f"null_padding=true, {_WRITTEN}")
            if uneven := sum(count for width, count in widths.items() if width != len(table.names)):
                notes.append(f"{uneven:,} rows do not have {len(table.names)} fields; they are kept.")
        if (
            self._spill.text(max(table.end - 500, 0), 500)
            .strip()
            .rpartition("\n")[2]
            .lower()
            .lstrip('",;\t')
            .startswith(_TOTALS)
        ):
            notes.append("The last row looks like a total, and it is counted as a row.")
        if "\ufffd\ufffd" in self._spill.text(0, 4096):
            notes.append("Some text is garbled: the source was not UTF-8 when its tool read it.")
        unnamed = frozenset(table.unnamed | set(names[len(table.names) :]))
        kept = [names[number] for number in self._keep(names)]
        return Raw(kept, False, decimal_mark(table.sample, table.delimiter), unnamed, tuple(notes))

    def _read_csv(self, file: Path, names: list[str], delimiter: str, skip: int, options: str = "") -> None:
        fields = [f"f{number}" for number in range(len(names))]
        source = f"""read_csv({literal(file)}, auto_detect=false, header=false, skip={skip}, delim={literal(delimiter)},
            quote='"', escape='"', {options} compression='none', columns={dict.fromkeys(fields, "VARCHAR")})
            WHERE coalesce({", ".join(f"nullif(trim({field}), '')" for field in fields)}) IS NOT NULL"""
        self._create((fields[number] for number in self._keep(names)), source)

    def _write_csv(self, records: Iterable[Any]) -> dict[int, int]:
        widths: dict[int, int] = {}
        with self._open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            try:
                for record in records:
                    widths[len(record)] = widths.get(len(record), 0) + 1
                    writer.writerow(record)
            except UnicodeError:
                row = sum(widths.values())
                raise LedgerError(f"Row {row:,} is not UTF-8. Save the data as UTF-8, or use spill_read.") from None
        return widths

    def _lines(self) -> Raw:
        if b"\0" in self._spill.read(0, 4)[1:] or self._spill.read(0, 2) in (b"\xff\xfe", b"\xfe\xff"):
            raise LedgerError("This spill is UTF-16 or binary, not UTF-8. Save the data as UTF-8.")
        lines = sendable(decode(self._spill.read(0, self._spill.size))).removesuffix("\n").split("\n")
        self._write_csv((number, line.removesuffix("\r")) for number, line in enumerate(lines, 1) if self._spill.size)
        self._read_csv(self._scratch, ["line", "text"], ",", 0, _WRITTEN)
        names = [name for name in ("line", "text") if self._wanted is None or name in self._wanted]
        problem = f" {json_problem(self._spill)}" if re.match(rb'\s*(\{|\[\s*\{)\s*"', self._spill.read(0, 99)) else ""
        return Raw(names, notes=(f"t has a row (line, text) for each line.{problem}",))

    def _json(self, form: JsonLayout, path: str) -> Raw:
        notes: tuple[str, ...] = ()
        array = plain_array(form, path) if path else None
        if not path and not form.sequence and (main := main_array(form.root)):
            array, path = main[1], main[0]
            notes = (f"t holds the items of {path}.",) if path != "$" else ()
        try:
            if array:
                return self._read_json(
                    self._file(array.start, form.end if array == form.root else array.end), "array", notes
                )
            if not path or (form.sequence and path.strip() in ("$", "$[*]")):
                return self._read_json(self._file(form.root.start, form.end), "unstructured")
        except duckdb.InvalidInputException:
            pass  # Python's parser takes more, and says where it cannot
        form = json_layout(self._spill)
        skipped: list[str] = []
        values = select(form, path, skipped) if path else [load(form, skipped)]
        with self._open("w", encoding="utf-8", errors="replace") as file:
            for value in values[0] if len(values) == 1 and isinstance(values[0], list) else values:
                file.write(json.dumps(value, ensure_ascii=False) + "\n")
        return self._read_json(self._scratch, "newline_delimited", (*notes, *skipped))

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
