"""YAML, which is rewritten as JSON. Nearly any text parses as YAML, so it must first look like data."""

import re
from functools import partial

from ctxledger.tools.spill.formats.indented import KEY, LEAD, Block, block_at, continues_flat_lines
from ctxledger.tools.spill.formats.json import read_rewritten
from ctxledger.tools.spill.formats.literals import Rewritten
from ctxledger.tools.spill.formats.parts import ContentReader, Part, Place

_NEARBY = 16 * 1024  # bytes in which front matter, closing comments or the last records are looked for
_FEW_BYTES = 256  # not worth skipping
_RECORDS_COMPARED = 4  # the last ones, for whether the very last is cut off
_MANY_NESTED_KEYS = 5  # make a mapping data even with text around it

_OPENING = re.compile(rb"%b(?:---\s*\Z|(?P<dash>-)(?:\s*\Z| [-{&]| %b:\s)|%b:\s)" % (LEAD, KEY, KEY))
_DASH = rb"-(?:\s|\Z)"
_DOCUMENT_START = rb"---[ \t]*+(?:#|\r?\n)"
# `##` is a Markdown heading over the next list.
_SEQUENCE_LINE = rb"%b|#(?!#+ )|%b" % (_DASH, _DOCUMENT_START)
# A key that has a value is prose if a list follows it, or if the value has a colon of its own.
_PROSE_VALUE = rb" ++[^\s&!#|>'\"\[{](?:[^\n#]*?: |[^\n]*+\s*?\n%b- )"
_ANY_KEY_OVER_KEYS = rb"[^\s`<][^\n:]*+:\r?\n ++%b:\s" % KEY  # such as `O'Brien:`
_MAPPING_LINE = rb"%b|#|%b|%b|%b:(?=\s|\Z)(?!%%b)" % (_DASH, _DOCUMENT_START, _ANY_KEY_OVER_KEYS, KEY)

# A Markdown list has no second key under an item's first.
_RECORD = re.compile(
    rb"\n( *+)-(?:(?: (?:&\w++\r?\n\1  )?%b:\s(?<!\n)[^\n]*+| %b:)(?:\n\1  [ -][^\n]*+|\n\r?(?=\n))*+\n\1  %b:\s"
    rb"|\r?\n\1 ++%b:\s| \{%b: | - [^\n]++\n\1  - )" % (KEY, KEY, KEY, KEY, KEY)
)
_ONE_KEY_RECORDS = re.compile(rb"\n *+- ([a-z_]\w*+|[A-Z_]++): \S++\r?(?:\n *+- \1: \S++\r?){4}")
# Python also indents `name: type` under a line that ends in a colon.
_PYTHON = rb"(?:class|def|if|elif|for|while|with|except|case) |(?:try|except|else|finally|Args|Attributes|Raises):"
_NESTED_KEY = re.compile(rb"\n( *+)(?!%b)%b:(?: &\w++)?\r?(?=(?:\n *+#[^\n]*+)*+\n\1 ++%b:\s)" % (_PYTHON, KEY, KEY))
_NEXT_DOCUMENT = re.compile(rb"\n---\r?\n(%b):" % KEY)
_FIRST_KEY = re.compile(rb"\n(?:---\s++)? *+(%b):" % KEY)
_FRONT_MATTER = re.compile(rb"(---\r?\n%b:(?>.*?\n---\r?\n))(?:\s|#[^\n]*+)*+(?!%b:\s|\Z)" % (KEY, KEY), re.S)
_ONLY_COMMENTS = re.compile(rb"(?:\s|[#%][^\n]*+)*+")
# Stack frames, and lines with a label or a bullet but no brackets, bars or aligned columns.
_PLAIN_LINES = re.compile(rb"(?:\n *+(?:at [^\n]*+|(?=- |%b:\s)(?:[^\s\[{<|]++ ?)*+)?\r?(?=\n))*+" % KEY)
_ITEM_START = re.compile(rb"\n(?: *+-\s|---\s)")


def _read(place: Place) -> Part | None:
    if continues_flat_lines(place):
        return None
    if front_matter := _front_matter(place):
        return front_matter
    block = _block(place)
    head = block.head()
    has_records = _has_records(head)
    is_sure = has_records or len(_NESTED_KEY.findall(head)) >= _MANY_NESTED_KEYS
    if not is_sure and not _is_data_if_alone(place, head):
        return _plain_lines(block, head)
    first_key = _FIRST_KEY.match(head)
    end = block.end(first_key[1] if first_key and not _NEXT_DOCUMENT.search(head, 1) else b"")
    if not is_sure and not _stands_alone(place, end):
        return None
    if part := read_rewritten(place, block.start, end, partial(_rewrite, block, end)):
        return part
    return place.unparsed("YAML", block.start, end) if has_records else None


def _block(place: Place) -> Block:
    opening = _OPENING.match(place.line)
    assert opening
    if opening["dash"]:
        return block_at(place, opening, _SEQUENCE_LINE)
    return block_at(place, opening, _MAPPING_LINE % (_PROSE_VALUE % (opening["indent"] or b"")))


def _front_matter(place: Place) -> Part | None:
    if place.start != place.section_start or not place.line.startswith(b"---"):
        return None
    found = _FRONT_MATTER.match(place.text.read(place.start, min(_NEARBY, place.end - place.start)))
    return Part(place.start, place.start + found.end(1)) if found else None


def _has_records(head: bytes) -> bool:
    first_keys = _NEXT_DOCUMENT.findall(b"\n---" + head)
    has_like_documents = len(first_keys) > len(set(first_keys))
    return has_like_documents or len(_RECORD.findall(head)) > 1 or bool(_ONE_KEY_RECORDS.search(head))


def _plain_lines(block: Block, head: bytes) -> Part | None:
    """Prose that no reader need try line by line. Its last lines may lead to data, and are left out."""
    plain = _PLAIN_LINES.match(head)
    assert plain
    end = head.rfind(b"\n", 0, plain.end() // 2)
    if end < _FEW_BYTES or _RECORD.search(head, 0, plain.end()):
        return None
    return Part(block.start, block.start + end)


def _is_data_if_alone(place: Place, head: bytes) -> bool:
    if not place.is_near_start and not place.is_fenced:
        return False
    # A page snapshot is a list in a `yaml` fence, so the fence vouches only for a mapping.
    is_labelled = place.line_before.strip().lower() in (b"```yaml", b"```yml") and _FIRST_KEY.match(head)
    return bool(is_labelled or _RECORD.search(head) or _NESTED_KEY.search(head))


def _stands_alone(place: Place, end: int) -> bool:
    """As `Place.is_alone`, but a file may start and end with comments."""
    text = place.text
    is_first = place.is_near_start and _ONLY_COMMENTS.fullmatch(
        text.read(place.section_start, place.start - place.section_start)
    )
    is_last = _ONLY_COMMENTS.fullmatch(text.read(end, min(_NEARBY, place.end - end)))
    return bool(is_first and is_last) or place.is_alone(end)


def _rewrite(block: Block, end: int, data: bytes) -> Rewritten:
    from ctxledger.tools.spill.formats.yaml_json import BrokenYaml, yaml_as_json  # rapidyaml takes 40 ms to import

    if len(data) < end - block.start:
        last_keys = b"" if _NEXT_DOCUMENT.search(data, 1) else block.last_keys(end)
        return yaml_as_json(data[: _item_starts(data)[-1]] + last_keys)
    try:
        rewritten = yaml_as_json(data)
    except BrokenYaml as error:
        if not _has_records(block.head()):
            raise
        before_error = sum(map(len, data.splitlines(keepends=True)[: error.line]))
        whole = data[: _item_starts(data[:before_error])[-1]]
        line = block.place.text.position(block.start + len(whole)).line
        problem = f"The data is partial: its YAML is cut off or broken, and from line {line:,} on was not read"
        return yaml_as_json(whole)._replace(problem=problem)
    if _stops_inside_a_record(data):
        return rewritten._replace(problem="The data may be partial: its YAML seems cut off inside the last record")
    return rewritten


def _item_starts(data: bytes) -> list[int]:
    """Where the records or documents start. If there are none, where the last line does."""
    data = b"\n" + data
    first = _NEXT_DOCUMENT.search(data, 1) or _RECORD.search(data)
    marker = _ITEM_START.match(data, first.start()) if first else None
    if not marker:
        return [data.rstrip().rfind(b"\n")]
    return [found.start() for found in re.finditer(re.escape(marker[0]), data)]


def _stops_inside_a_record(data: bytes) -> bool:
    """Such YAML still parses. It has no line end, and its last record has only the first keys of those before."""
    if data.endswith(b"\n"):
        return False
    tail = data[-_NEARBY:]
    starts = _item_starts(tail)[-_RECORDS_COMPARED:]
    records = [tail[start:end] for start, end in zip(starts, [*starts[1:], len(tail)], strict=True)]
    *earlier, last = (re.findall(rb"(?m)^[ -]*+(%b):" % KEY, record) for record in records)
    return bool(earlier) and all(len(keys) > len(last) and keys[: len(last)] == last for keys in earlier)


YAML = ContentReader(_OPENING, _read)
