"""Records printed as blocks of `Key: value` lines, as search results, mysql's `\\G` and psql's `\\x` are."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from ctxledger.tools.spill.formats.caveats import says_partial
from ctxledger.tools.spill.formats.extent import read_line, read_lines, tail_of
from ctxledger.tools.spill.formats.parts import ContentReader, Part, Place
from ctxledger.tools.spill.formats.tables import CellTable
from ctxledger.tools.text.unicode import decode, encode

FORM = "Labelled records"

_HEAD = 32 * 1024  # bytes in which the first records must start
_LONGEST_LINE = 64 * 1024 * 1024
_LEAST_KEYS = 3  # two are a dialogue, or questions and answers
_LEAST_RECORDS = 3
_RECORDS_JUDGED = 8
_RECORDS_IN_A_NOTICE = 2000
_MOST_LINES_IN_A_VALUE = 2000
_MOST_COLUMNS = 2000

_KEY = r"[^\W\d][\w.()/-]{0,40}+(?: [\w.()/-]{1,30}+){0,3}+"
_FIELD = re.compile(rf"({_KEY})(?::(?: +|$)|： *)(.*)")
_PADDED_FIELD = re.compile(rf"({_KEY}) ++:(?: +|$)(.*)")  # as PowerShell prints one
_MYSQL_FIELD = re.compile(r" *([^\s:][^:]{0,63}):(?: |$)(.*)")
_PSQL_FIELD = re.compile(r"([^|]*?) *\|(?: |$)(.*)")
_MYSQL_RULE = r"\*{3,} \d+\. row \*{3,}"
_PSQL_RULE = r"-\[ RECORD \d+ \][-+]*"
_RECORD_RULE = re.compile(f"{_MYSQL_RULE}|{_PSQL_RULE}")
_GAP = re.compile(r"\s*(?:[-=*_]{3,}\s*)?")
_CLOSING = re.compile(r"(?:```|~~~|</[\w:-]+>)\s*|\(\d+ rows?\)|\d+ rows? in set.*")
_MAIL_KEYS = {"From", "Subject"}
_LOG_KEYS = {"debug", "info", "warn", "warning"}
_NESTED_YAML = re.compile(rb":\r?\n(?: +[\w-]+:\s| *- )|: [|>][-+]?\r?\n")


@dataclass
class _Block:
    """The lines of one record, without the blank lines and rules after it."""

    lines: list[str] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)


class _Records:
    def __init__(self, place: Place) -> None:
        self._place = place
        line = decode(place.line).rstrip()
        self.has_rules = bool(_RECORD_RULE.fullmatch(line))
        self._field = _PADDED_FIELD if _PADDED_FIELD.fullmatch(line) else _FIELD
        if self.has_rules:
            self._field = _MYSQL_FIELD if line.startswith("*") else _PSQL_FIELD
        self.first_key = "" if self.has_rules else self.key_of(line)
        self.usual_keys: set[str] = set()
        self.indents_values = False  # as dpkg does, so that a line which is not indented is never part of a value

    def key_of(self, line: str) -> str:
        found = self._field.fullmatch(line)
        return found[1] if found else ""

    def blocks(self, start: int, limit: int) -> Iterator[_Block]:
        block = _Block()
        for line, end in read_lines(self._place.text, start, limit, _LONGEST_LINE):
            if block.lines and self._starts_record(line, end, line_before=block.lines[-1]):
                yield _trimmed(block)
                block = _Block()
            block.lines.append(line)
            block.ends.append(end)
            if len(block.lines) == _MOST_LINES_IN_A_VALUE:
                break
        yield _trimmed(block)

    def _starts_record(self, line: str, end: int, *, line_before: str) -> bool:
        """A value may quote the first key, but hardly with another key under it."""
        if self.has_rules:
            return bool(_RECORD_RULE.fullmatch(line))
        has_first_key = line.startswith(self.first_key) and self.key_of(line) == self.first_key
        if not has_first_key or not _GAP.fullmatch(line_before):
            return False
        return bool(self.key_of(read_line(self._place.text, end, _HEAD)[0]))

    def fields(self, block: _Block) -> dict[str, str]:
        """A line goes on with the last value unless it has a new key. After such a line, only a usual key counts."""
        values: dict[str, list[str]] = {}
        last: list[str] = []
        is_in_text = False
        for line in block.lines[1:] if self.has_rules else block.lines:
            found = self._field.fullmatch(line)
            key = found[1] if found else ""
            if found and key and key not in values and (not is_in_text or self._may_follow_text(key)):
                last = values[key] = [found[2]]
            elif found and not key and last:  # psql ends a line that goes on with a +
                last[-1:] = [last[-1].removesuffix("+").rstrip(), found[2]]
            else:
                last.append(line)
                is_in_text = is_in_text or not (self.indents_values and line.startswith(" "))
        return {key: "\n".join(lines).strip() for key, lines in values.items()}

    def _may_follow_text(self, key: str) -> bool:
        return not self.usual_keys or key in self.usual_keys

    def without_text_after(self, last: _Block, others: list[_Block], their_keys: set[str]) -> _Block:
        """Nothing marks the end of the last record, so its last value goes on only as those of the others do."""
        keys = their_keys | self.usual_keys
        has_paragraphs = any("" in block.lines for block in others)
        has_text = any(not self.key_of(line) for block in others for line in block.lines[1:])
        last_key = max(number for number, line in enumerate(last.lines) if number == 0 or self.key_of(line) in keys)
        if not has_paragraphs and "" in last.lines:
            last_key = min(last_key, last.lines.index("") - 1)
        length = last_key + 1
        for line in last.lines[length:]:
            is_like_others = has_text and (line or has_paragraphs)
            if not is_like_others or _CLOSING.fullmatch(line) or says_partial(line):
                break
            length += 1
        return _trimmed(_Block(last.lines[:length], last.ends[:length]))


def _trimmed(block: _Block) -> _Block:
    while len(block.lines) > 1 and _GAP.fullmatch(block.lines[-1]):
        del block.lines[-1], block.ends[-1]
    return block


def _read(place: Place) -> Part | None:
    records = _Records(place)
    if not records.has_rules and not _may_start_records(place, records):
        return None
    sample = list(islice(records.blocks(place.start, min(place.end, place.start + _HEAD)), _RECORDS_JUDGED))
    keys = Counter(key for block in sample for key in records.fields(block))
    records.usual_keys = {key for key, times in keys.items() if 2 * times > len(sample)}
    with_indented_lines = sum(any(line.startswith(" ") for line in block.lines) for block in sample)
    records.indents_values = not records.has_rules and 2 * with_indented_lines > len(sample)  # mysql indents its keys
    if not records.usual_keys or not (records.has_rules or _are_records(place, records, sample)):
        return None
    blocks, is_whole = _blocks_to_read(place, records)
    rows = [records.fields(block) for block in blocks[:-1]]
    blocks[-1] = records.without_text_after(blocks[-1], blocks[:-1], set().union(*rows))
    rows.append(records.fields(blocks[-1]))
    names = list(dict.fromkeys(key for row in rows for key in row))
    if not 0 < len(names) <= _MOST_COLUMNS:
        return None
    end = blocks[-1].ends[-1]
    cells = [[row.get(name, "") for name in names] for row in rows]
    table = CellTable(FORM, [names, *cells], end - place.start, has_header=True)
    table.is_marked = records.has_rules
    if not is_whole:
        table.scale = table.size / (blocks[-2].ends[-1] - place.start)
    return Part(place.start, end, [table])


def _may_start_records(place: Place, records: _Records) -> bool:
    """Quick tests, since many lines have a label. YAML has its own reader."""
    first_key = records.first_key
    if not first_key or not records.key_of(read_line(place.text, place.start + len(place.line), _HEAD)[0]):
        return False
    head = place.text.read(place.start, min(_HEAD, place.end - place.start))
    if len(re.findall(rb"\n[-=*_ \r]*+\n" + re.escape(encode(first_key)), head)) < _LEAST_RECORDS - 1:
        return False
    first_record = head[: head.find(b"\n" + encode(first_key))]
    is_yaml_stream = first_key[0].islower() and first_record.rstrip().endswith(b"\n---")
    return not is_yaml_stream and not _NESTED_YAML.search(first_record)


def _are_records(place: Place, records: _Records, sample: list[_Block]) -> bool:
    """Unlike mail, a log, or a document in which a few labels recur."""
    keys = records.usual_keys
    if len(sample) < _LEAST_RECORDS or keys >= _MAIL_KEYS or any(key.lower() in _LOG_KEYS for key in keys):
        return False
    if not all(len(keys & records.fields(block).keys()) >= _LEAST_KEYS for block in sample[:-1]):
        return False
    lines = [line for block in sample[:-1] for line in block.lines if line]
    is_mostly_keyed = 2 * sum(records.key_of(line) in keys for line in lines) > len(lines)
    has_headings = any(re.match("#+ ", block.lines[-1]) for block in sample[:-1])
    return not has_headings and (is_mostly_keyed or place.is_near_start)


def _blocks_to_read(place: Place, records: _Records) -> tuple[list[_Block], bool]:
    """And whether they are all. Of many, a notice reads the first ones and the last."""
    remaining = records.blocks(place.start, place.end)
    blocks = list(islice(remaining, _RECORDS_IN_A_NOTICE))
    tail = tail_of(place.text, place.start, place.end)
    opening = tail.rfind(b"\n" + (encode(records.first_key) or place.line[:3]))
    last_start = place.end - len(tail) + opening + 1
    if place.is_thorough or len(blocks) < _RECORDS_IN_A_NOTICE or opening < 0 or last_start < blocks[-1].ends[-1]:
        return [*blocks, *remaining], True
    return [*blocks, next(records.blocks(last_start, place.end))], False


_OPENING = rf"{_MYSQL_RULE}|{_PSQL_RULE}|[^\s:]{{1,60}}?(?: [^\s:]{{1,30}}?){{0,3}} *+(?:: |：)"
LABELLED = ContentReader(re.compile(_OPENING.encode()), _read)
