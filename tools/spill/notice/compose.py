"""What the model sees in place of a large result. It depends on the content and the limits alone."""

import re
from functools import partial

from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.formats.csv_reader import CsvError
from ctxledger.tools.spill.formats.detection import JsonLayout, Table, layout
from ctxledger.tools.spill.notice.json import WALK_UP_TO, json_shape
from ctxledger.tools.spill.notice.log import log_shape
from ctxledger.tools.spill.notice.outline import outline_shape
from ctxledger.tools.spill.notice.shape import DETAIL, Shape
from ctxledger.tools.spill.notice.table import table_shape
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import call, plural

MAX_CHARS = 3000
_EDGE = 4 * MAX_CHARS


def notice(spill: Spill, limits: Limits, sample_chars: int, *, show_path: bool) -> str:
    size = f"spill://{spill.id}: {spill.chars:,} chars, {plural(spill.lines, 'line')}"
    head, tail = spill.text(0, _EDGE), spill.text(max(spill.size - _EDGE, 0), _EDGE)
    plain = _head_and_tail(spill, head, tail, min(sample_chars, MAX_CHARS // 2, spill.chars // 2))

    garbled = len(re.findall("[\ufffd\udc80-\udcff]", head)) > len(head) // 50 or "\0" in head[1:4]
    size += ", not valid UTF-8" * garbled

    def render(shape: Shape, detail: int) -> str:
        finder = [] if shape.tokens < plain.tokens else ['or with grep="regex" or search="question"']
        lines = [
            f"[{size}. {shape.kind}{'. ' * bool(shape.kind)}This is only a sample.]",
            *shape.body(detail),
            " ".join(["Next:", *shape.calls, *finder]),
            *([f"File (read-only): {spill.path}"] if show_path else []),
        ]
        return sendable("\n".join(lines))

    for shape in filter(None, (_shape(spill, head, tail, sample_chars), plain)):
        room = limits.lower(MAX_CHARS, shape.tokens)
        if room.fit(text := room.largest(partial(render, shape), DETAIL, 1)):
            return text
    return f"[{size}, not shown] {plain.calls[0]}"


def _shape(spill: Spill, head: str, tail: str, width: int) -> Shape | None:
    try:
        form = layout(spill, hasty=spill.size > WALK_UP_TO)
        if isinstance(form, Table):
            return table_shape(spill, form, width)
        if isinstance(form, JsonLayout):
            return json_shape(spill, form, width)
    except (ValueError, CsvError, RecursionError):  # it only began like data
        pass
    return outline_shape(spill, head, width) or (None if spill.long_lines else log_shape(spill, head, tail, width))


def _head_and_tail(spill: Spill, head: str, tail: str, most: int) -> Shape:
    def body(detail: int) -> list[str]:
        width = max(most * detail // DETAIL, 1)
        first, last = head[:width], tail[-width:]
        first = first[: first.rfind("\n", width // 3) + 1 or None]
        last = last[last.find("\n", 0, 2 * width // 3) + 1 :]
        return [first.rstrip("\r\n"), "[…]", last.rstrip("\r\n")]

    where = {"char_offset": 0} if spill.long_lines else {"offset": 1, "limit": 100}
    return Shape("", body, [call("spill_read", id=spill.id, **where)])
