"""What a notice says of a text with sections: the most important ones, and how many it leaves out."""

from collections import Counter
from itertools import pairwise

from ctxledger.tools.spill.notice.shape import DETAIL, Shape, one_line
from ctxledger.tools.spill.outlines.find import find_outline
from ctxledger.tools.spill.outlines.names import unique_name
from ctxledger.tools.spill.outlines.sections import Section
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.wording import call, clip, plural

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
    ranked = sorted(listed, key=lambda section: section.rank)
    unit = "char" if listed[0].is_placed_by_chars else "line"

    def body(detail: int) -> list[str]:
        count = max(_MOST_SHOWN * detail // DETAIL, 1)
        shown = sorted(ranked[:count], key=lambda section: (section.start, -section.end))
        lines = [f"Outline ({len(shown)} of {len(listed):,}), by {unit}:"]
        lines += (f"{section.place()} {one_line(section.label, min(width, _LONGEST_LABEL))}" for section in shown)
        if ranked[count:]:
            lines.append(f'Not listed: {_left_out(ranked[count:])}; section="*" lists all.')
        return lines

    title = f"{outline.title} up to {outline.read_up_to}" if outline.read_up_to else outline.title
    name = unique_name(outline.sections, _example(listed, ranked, spill.size))
    return Shape(title, body, [call("spill_read", id=spill.id, section=clip(name, _LONGEST_LABEL))])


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
