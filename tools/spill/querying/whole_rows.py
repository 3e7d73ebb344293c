"""Move the ends of a passage of a page snapshot to the ends of rows, so that no button is shown without its row."""

from ctxledger.tools.spill.querying.paragraphs import ByteRange
from ctxledger.tools.spill.reading.snapshot_rows import snapshot_row
from ctxledger.tools.storage.blocks import Text


def row_at(text: Text, byte: int) -> ByteRange | None:
    row = snapshot_row(text, text.position(byte).line, byte)
    if not row:
        return None
    end = text.line_start(row.last_line + 1) if row.last_line < text.lines else text.size
    return ByteRange(text.line_start(row.first_line), end)


def whole_rows(text: Text, passage: ByteRange, best_lines: ByteRange) -> ByteRange:
    """A row at either end is completed if it has one of the best lines, and otherwise left out."""
    start, end = passage
    if first := row_at(text, start):
        start = first.end if first.end <= best_lines.start else first.start
    if last := row_at(text, end - 1):
        end = last.start if last.start >= best_lines.end else last.end
    if best := row_at(text, best_lines.start):  # it may enclose the rows at the ends
        start, end = min(start, best.start), max(end, best.end)
    return ByteRange(start, end)
