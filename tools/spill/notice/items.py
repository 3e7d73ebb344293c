"""What a notice says of the items in a page snapshot: what one holds, and how to get them all."""

from bisect import bisect_right

from ctxledger.tools.spill.notice.shape import DETAIL
from ctxledger.tools.spill.outlines.sections import Region, Section
from ctxledger.tools.spill.outlines.snapshot_items import Items
from ctxledger.tools.text.wording import one_line

_MOST_FROM_ITEMS = 10  # sections in an outline; the sample items say more than further titles would
# Each line that is indented no deeper than an item starts a group, so no item gets the lines that follow it.
_ITEM_TO_A_ROW = (
    "SELECT string_agg(text, '' ORDER BY line) item FROM "
    "(SELECT *, count_if(trim(text[:{columns}]) > '') OVER (ORDER BY line) n FROM lines) GROUP BY n"
)


def item_lines(items: Items, region: Region, width: int, detail: int) -> list[str]:
    width = min(width, 4 * detail)
    lines = [
        f"{len(items.extents):,} x {items.role}, from line {region.line_of(items.extents[0].start)}:",
        f"First: {one_line(' | '.join(items.first_words), width)}",
        f"Last: {one_line(' | '.join(items.last_words), width)}",
    ]
    if detail >= DETAIL // 2 and region.text is region.stored:  # line numbers would hide the indentation from SQL
        sql = _ITEM_TO_A_ROW.format(columns=items.indent + 1)
        lines.append(f"grep with context={items.usual_lines - 1} shows their values. For spill_query, one a row: {sql}")
    return lines


def with_few_from_items(ranked: list[Section], items: Items) -> list[Section]:
    inside = [section for section in ranked if _is_inside(section, items)]
    dropped = set(inside[_MOST_FROM_ITEMS:])
    return [section for section in ranked if section not in dropped]


def _is_inside(section: Section, items: Items) -> bool:
    index = bisect_right(items.extents, section.start, key=lambda extent: extent.start) - 1
    return section.start in items.extents[index]
