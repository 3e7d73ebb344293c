"""What a notice says of a text with sections: the most important ones, and how many it leaves out."""

from collections import Counter
from itertools import pairwise

from ctxledger.tools.spill.notice.importance import by_importance, count_repeats
from ctxledger.tools.spill.notice.items import item_lines, with_few_from_items
from ctxledger.tools.spill.notice.shape import DETAIL, Shape
from ctxledger.tools.spill.outlines.find import find_outline
from ctxledger.tools.spill.outlines.names import unique_name
from ctxledger.tools.spill.outlines.sections import Section
from ctxledger.tools.spill.outlines.snapshot_items import find_items
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.wording import call, clip, one_line, plural

_MOST_SHOWN = 30
_LONGEST_LABEL = 100
_PLURAL_SUFFIXES = {"class": "es"}


def outline_shape(spill: Spill, width: int) -> Shape | None:
    outline = find_outline(spill, is_thorough=False)
    if not outline or not outline.listed:
        return None
    listed = outline.listed
    if len(listed) == 1 and listed[0].changed_lines is None:
        return None  # the text's head and tail say more than one name
    # An outline that has room for every section shows every one.
    times = count_repeats(listed) if len(listed) > _MOST_SHOWN else dict.fromkeys(listed, 1)
    ranked = by_importance(times)
    region = listed[0].region
    items = find_items(region) if outline.is_snapshot else None
    if items:
        ranked = with_few_from_items(ranked, items)

    def body(detail: int) -> list[str]:
        count = max(_MOST_SHOWN * detail // DETAIL, 1)
        lines = _outline_lines(listed, ranked[:count], times, min(width, _LONGEST_LABEL))
        return lines + item_lines(items, region, width, detail) if items else lines

    title = f"{outline.title} up to {outline.read_up_to}" if outline.read_up_to else outline.title
    name = unique_name(outline.sections, _example(listed, ranked, spill.size))
    return Shape(title, body, [call("spill_read", id=spill.id, section=clip(name, _LONGEST_LABEL))])


def _outline_lines(listed: list[Section], shown: list[Section], times: dict[Section, int], width: int) -> list[str]:
    unit = "char" if listed[0].is_placed_by_chars else "line"
    lines = [f"Outline ({len(shown)} of {len(listed):,}), by {unit}:"]
    for section in sorted(shown, key=lambda section: (section.start, -section.end)):
        repeats = f" (x{times[section]:,})" if times[section] > 1 else ""
        lines.append(f"{section.place()} {one_line(section.label, width)}{repeats}")
    if len(shown) < len(listed):
        taken = set(shown)
        left_out = _left_out([section for section in listed if section not in taken])
        if len(shown) == len(times):
            left_out += " with these same titles"
        lines.append(f'Not listed: {left_out}; section="*" lists all.')
    return lines


def _left_out(sections: list[Section]) -> str:
    """For example, "2 classes, 30 functions", or "40 files (none changes over 3 lines)"."""
    nouns = Counter(section.noun for section in sections)
    counts = ", ".join(plural(count, noun, _PLURAL_SUFFIXES.get(noun, "s")) for noun, count in nouns.most_common())
    if largest_change := max(section.changed_lines or 0 for section in sections):
        return f"{counts} (none changes over {plural(largest_change, 'line')})"
    return counts


def _example(listed: list[Section], ranked: list[Section], text_size: int) -> Section:
    """The section for the next call: the largest one listed that does not merely enclose most of the text."""
    enclosing = {outer for outer, inner in pairwise(listed) if inner.start < outer.end and 2 * outer.size > text_size}
    useful = (section for section in ranked[:_MOST_SHOWN] if section not in enclosing)
    return max(useful, key=lambda section: section.weight, default=ranked[0])
