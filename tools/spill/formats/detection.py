"""Where the data in a spill starts and ends, and what form it has. Notices and queries share this reading."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from typing import NamedTuple

from ctxledger.tools.spill.formats.csv_reader import read_csv
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.jsonspan import Source, Span
from ctxledger.tools.text.unicode import decode

HEAD = 128 * 1024
SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 12
_FENCE = re.compile(rb"(?:[^\n]{0,300}\n){0,6}?(```+|~~~+)[\w -]*\r?\n")
_JSON_START = re.compile(rb'(?:^|(?<=: ))[ \t]*(?=\{\s*["}]|\[\s*[-\d"\[\]{tfn])', re.M)
_VALUE = re.compile(r"[-+−(]?[$€£¥]?\.?\d[\d.,:/'’ \xa0\u202fTZeE+-]*[%)]?|true|false", re.I)
_LOG_CLOCK = re.compile(r"\d\d:\d\d:\d\d,\d{3}[ \]]")


class Table(NamedTuple):
    start: int  # of the first row of data
    end: int
    delimiter: str
    names: list[str]
    unnamed: set[str]
    sample: list[list[str]]


class JsonLayout(NamedTuple):
    root: Span
    end: int
    sequence: bool  # one value after another, as in JSON Lines
    walked: bool = True


def layout(spill: Spill, *, hasty: bool = False) -> Table | JsonLayout | None:
    """`hasty` takes `[{ ... }]` for one array without walking it."""
    start, end = _payload(spill)
    head = spill.read(start, min(HEAD, end - start))
    if hasty and re.match(rb"\[\s*\{", head) and re.search(rb"\}\s*\]\s*$", spill.read(max(end - 64, 0), min(end, 64))):
        return JsonLayout(Span(Source(spill.read, end), start), end, sequence=False, walked=False)
    return _json(spill, head, start, end) or _table(head, start, end)


def rows(spill: Spill, table: Table) -> Iterator[list[str]]:
    """Every row that is not empty."""
    return filter(is_filled, read_csv(lines(spill.chunks(table.start, table.end)), table.delimiter))


def lines(chunks: Iterable[bytes]) -> Iterator[str]:
    waiting: list[str] = []
    for chunk in chunks:
        for line in map(decode, chunk.splitlines(keepends=True)):
            waiting.append(line)
            if line[-1] in "\r\n":
                yield "".join(waiting)
                waiting.clear()
    if waiting:
        yield "".join(waiting)


def is_filled(row: list[str]) -> bool:
    return any(map(str.strip, row))


def unique(names: Iterable[str]) -> list[str]:
    """Column names that SQL can tell apart."""
    taken: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        name = name.replace("\0", "").encode("utf-8", "replace").decode() or f"c{number}"
        while name.lower() in taken:
            name = f"{name}_{number}"
        taken[name.lower()] = name
    return list(taken.values())


def _payload(spill: Spill) -> tuple[int, int]:
    head = spill.read(0, 4096)
    start = 3 * head.startswith(b"\xef\xbb\xbf")
    if fence := _FENCE.match(head, start):
        base = max(spill.size - 2048, fence.end() - 1)
        if (closing := spill.read(base, 2049).find(b"\n" + fence[1])) >= 0:
            return fence.end(), base + closing + 1
    return start, spill.size


def _json(spill: Spill, head: bytes, start: int, end: int) -> JsonLayout | None:
    source = Source(spill.read, end)
    for opening in islice(_JSON_START.finditer(head, 0, 2048), 3):
        if head.count(b"\n", 0, opening.end()) > 6:
            break
        root = Span(source, start + opening.end())
        try:
            after = source.skip_space(root.end)
            if source.slice(after, 1) in (b"{", b"[") and Span(source, after).end:
                return JsonLayout(root, end, sequence=True)
        except ValueError:
            continue
        if end - after <= min(root.size // 4, 2048):  # a closing remark
            return JsonLayout(root, root.end, sequence=False)
    return None


def _table(head: bytes, start: int, end: int) -> Table | None:
    raw = head.splitlines(keepends=True)
    raw = raw[: min(len(raw) - (start + len(head) < end), 5 * SAMPLE_ROWS)]
    text, offsets = list(map(decode, raw)), list(accumulate(map(len, raw), initial=start))
    found = [
        table
        for delimiter in "\t;,|"
        if (delimiter == "," or ord(delimiter) in head) and (table := _delimited(text, offsets, end, delimiter))
    ]
    return max(found, key=lambda each: each[0])[1] if found else None


def _delimited(text: list[str], offsets: list[int], end: int, delimiter: str) -> tuple[int, Table] | None:  # noqa: C901
    """The table that this delimiter gives, after the number of rows that agree on its width."""
    reader = read_csv(text, delimiter)
    parsed: list[list[str]] = []
    ends = [offsets[0]]
    for row in reader:
        if is_filled(row) and not (len(parsed) == 1 and all(re.fullmatch(r"[-:+ ]*", cell) for cell in row)):
            parsed.append([cell.strip() for cell in row])
            ends.append(offsets[reader.line_num])
        elif len(parsed) == 1 and is_filled(row):  # the rule under a Markdown table's header
            ends[-1] = offsets[reader.line_num]
        if len(parsed) > SAMPLE_ROWS:
            break
    if len(parsed) < 2:
        return None
    width, agreeing = Counter(map(len, reversed(parsed))).most_common(1)[0]
    body = [row for row in parsed[len(parsed) // 4 + 1 :] if len(row) == width] or parsed[-1:]
    columns = [[cell for cell in column if cell] for column in zip(*body, strict=True)][:width]
    typed = [n for n, column in enumerate(columns) if sum(map(_is_value, column)) > 0.7 * len(column)]
    filled = sum(map(bool, columns))
    first = _first_row(parsed, width, filled, typed)
    if first is None or agreeing < 0.6 * (len(parsed) - first) or _LOG_CLOCK.search(delimiter.join(parsed[first])):
        return None
    header = parsed[first]
    if filled < 2 and not (width == 1 and typed and delimiter == "," and first == 0):
        return None
    if not typed and (
        max(map(len, header)) > 40 or sum(f"{delimiter} " in line for line in text[:20]) > 0.9 * min(len(text), 20)
    ):
        return None  # prose or code with a comma in each line
    repeated = not typed and any(
        sum(cell == name for cell in column) > 2 + len(body) // 10
        for name, column in zip(header, columns, strict=False)
    )
    if repeated or (typed and all(_is_value(header[n]) for n in typed) and not _are_years([header[n] for n in typed])):
        if len(typed) < width < 3:
            return None
        header, first = [""] * width, first - 1
    names = unique(" ".join(name.split()) for name in header)
    unnamed = {name for name, given in zip(names, header, strict=True) if not given}
    return agreeing * (width > 1), Table(ends[first + 1], end, delimiter, names, unnamed, parsed[first + 1 :])


def _first_row(parsed: list[list[str]], width: int, filled: int, typed: list[int]) -> int | None:
    """The header, or the first row of data if there is none: whichever follows the titles."""
    for number, row in enumerate(parsed[: min(_MOST_TITLE_ROWS, len(parsed) - 1)]):
        if len(row) < width or (row[0] and sum(map(bool, row)) <= max(filled // 2, filled > 1)):
            continue
        following = parsed[number + 1]
        sentence = row[-1].endswith((":", "：")) or row[0].startswith("#")
        named_next = len(following) == width and all(following[n] and not _is_value(following[n]) for n in typed)
        described = sum(map(bool, row)) < filled or len(row) > width or any(_is_value(cell) for cell in row)
        if not (named_next and (sentence or (typed and described))):
            return number
    return None


def _is_value(cell: str) -> bool:
    return len(cell) < 60 and bool(_VALUE.fullmatch(cell))


def _are_years(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) > 1 and all(re.fullmatch(r"(19|20)\d\d(-\d\d)?", cell) for cell in cells)
