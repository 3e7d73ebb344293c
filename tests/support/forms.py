"""The same records, written in each form that servers send."""

import csv
import datetime
import html
import io
import json
from decimal import Decimal

import yaml


def _rows(records):
    return [list(records[0]), *([str(value) for value in record.values()] for record in records)]


def _plain(records):
    return [
        {key: float(value) if isinstance(value, Decimal) else value for key, value in record.items()}
        for record in records
    ]


def _json(value, **options):
    return json.dumps(value, ensure_ascii=False, default=str, **options)


def _halves(records):
    middle = len(records) // 2
    return records[:middle], records[middle:]


def _delimited(records, delimiter=",", line_end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=line_end).writerows(_rows(records))
    return text.getvalue().rstrip()


def _padded(records):
    rows = _rows(records)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows], widths


def _markdown(records):
    header, *rows = _rows(records)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _psql(records):
    (header, *rows), widths = _padded(records)
    rule = "+".join("-" * (width + 2) for width in widths)
    lines = [" " + " | ".join(row) for row in rows]
    return "\n".join([" " + " | ".join(header), rule, *lines, f"({len(rows)} rows)"])


def _box(records, bar, dash, corners):
    (header, *rows), widths = _padded(records)
    top, middle, bottom = (
        left + joint.join(dash * (width + 2) for width in widths) + right for left, joint, right in corners
    )
    lines = [f"{bar} " + f" {bar} ".join(row) + f" {bar}" for row in [header, *rows]]
    return "\n".join([top, lines[0], middle, *lines[1:], bottom])


def _aligned(records):
    (header, *rows), _ = _padded(records)
    return "\n".join("   ".join(row).rstrip() for row in [[name.upper() for name in header], *rows])


def _html(records):
    header, *rows = _rows(records)
    head = "".join(f"<th>{name}</th>" for name in header)
    body = "\n".join("<tr>" + "".join(f"<td>{html.escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table>"


def _xml(records):
    rows = ("".join(f"<{key}>{html.escape(str(value))}</{key}>" for key, value in record.items()) for record in records)
    return "<orders>\n" + "\n".join(f"  <order>{row}</order>" for row in rows) + "\n</orders>"


def _toon(records):
    header, *rows = _rows(records)
    lines = [",".join(_json(cell) if set(cell) & set(',":') else cell for cell in row) for row in rows]
    return f"orders[{len(rows)}]{{{','.join(header)}}}:\n" + "\n".join(f"  {line}" for line in lines)


def _labelled(records):
    return "\n\n".join("\n".join(f"{key.title()}: {value}" for key, value in record.items()) for record in records)


def _expanded(records, rule, line):
    return "\n".join(
        "\n".join([rule.format(number), *(line.format(*field) for field in record.items())])
        for number, record in enumerate(records, 1)
    )


def _repr(records):
    return repr([{**record, "day": datetime.date.fromisoformat(record["day"])} for record in records])


def _columns_and_rows(records):
    return _json({"columns": list(records[0]), "rows": [list(record.values()) for record in _plain(records)]})


def _numbered(text):
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(text.split("\n"), 1))


def _coloured(records):
    return _markdown(records).replace("paid", "\x1b[32mpaid\x1b[0m").replace("open", "\x1b[1;31mopen\x1b[0m")


FORMS = {
    "CSV": _delimited,
    "CSV with CRLF": lambda records: _delimited(records, line_end="\r\n"),
    "CSV with semicolons": lambda records: _delimited(records, ";"),
    "TSV": lambda records: _delimited(records, "\t"),
    "Markdown": _markdown,
    "Markdown pages": lambda records: "\n\n## More\n\n".join(map(_markdown, _halves(records))),
    "psql": _psql,
    "ASCII box": lambda records: _box(records, "|", "-", ["+++"] * 3),
    "Unicode box": lambda records: _box(records, "│", "─", ["┌┬┐", "├┼┤", "└┴┘"]),
    "aligned": _aligned,
    "labelled": _labelled,
    "mysql vertical": lambda records: _expanded(records, "*********** {}. row ***********", "{:>6}: {}"),
    "psql expanded": lambda records: _expanded(records, "-[ RECORD {} ]------", "{:6} | {}"),
    "Columns above Rows": lambda records: (
        f"Columns: {list(records[0])}\nRows: {[tuple(record.values()) for record in _plain(records)]}"
    ),
    "HTML": _html,
    "XML": _xml,
    "TOON": _toon,
    "YAML": lambda records: yaml.safe_dump(_plain(records), allow_unicode=True, sort_keys=False).rstrip(),
    "Python repr": _repr,
    "JSON": lambda records: _json(_plain(records)),
    "indented JSON": lambda records: _json(_plain(records), indent=2),
    "JSON with numbers as strings": _json,
    "JSON Lines": lambda records: "\n".join(map(_json, _plain(records))),
    "JSON in a wrapper": lambda records: _json({"ok": True, "data": {"items": _plain(records)}}),
    "columns and rows": _columns_and_rows,
    "sheet values": lambda records: _json({"range": "Sheet1!A1:E99", "values": _rows(records)}),
    "lists by column": lambda records: _json({key: [each[key] for each in _plain(records)] for key in records[0]}),
    "keyed by id": lambda records: _json({f"o{record['id']}": record for record in _plain(records)}),
    "JSON pages": lambda records: "\n".join(_json({"items": _plain(half)}) for half in _halves(records)),
    "fenced pages": lambda records: "\n".join(f"```json\n{_json(_plain(half))}\n```" for half in _halves(records)),
    "CSV in a string": lambda records: _json({"result": _delimited(records)}),
    "Markdown in a string": lambda records: _json({"result": _markdown(records)}),
    "repr in a string": lambda records: _json({"result": _repr(records)}),
    "YAML in a string": lambda records: _json({"result": FORMS["YAML"](records)}),
    "JSON in tags": lambda records: f"<result>\n{_json(_plain(records))}\n</result>",
    "CSV in tags": lambda records: f"<result>\n{_delimited(records)}\n</result>",
    "numbered CSV": lambda records: _numbered(_delimited(records)),
    "numbered JSON": lambda records: _numbered(_json(_plain(records), indent=2)),
    "coloured Markdown": _coloured,
}
