"""The order in which a short outline takes its sections."""

import re
from collections import defaultdict

from ctxledger.tools.spill.outlines.sections import Section

_SIMILAR_SIZE = 0.8  # of the largest in a group; a smaller difference says nothing of importance
# As in "12. Audit", "4.2 Audit", "Article 12: Audit" and "第十二条 审计", but not in "404 Not Found".
_NUMBERING = re.compile(
    r"(?:(?:Article|Chapter|Clause|Section|§) ?[\d.]+:? |\d+(?:\.\d+)*[.)] |\d+(?:\.\d+)+ "
    r"|第[\d零一二三四五六七八九十百]+[章节条]|[\d一二三四五六七八九十]+、)\s*(?=[^\W\d])"
)


def count_repeats(sections: list[Section]) -> dict[Section, int]:
    """The sections without the headings that repeat a title, each with the number of times that its title occurs."""
    alike: dict[Section | tuple[int, str], list[Section]] = defaultdict(list)
    for section in sections:
        key = (section.rank, _title(section)) if section.noun == "heading" else section
        alike[key].append(section)
    return {same[0]: len(same) for same in alike.values()}


def _title(heading: Section) -> str:
    numbering = _NUMBERING.match(heading.name)
    return heading.name[numbering.end() :] if numbering else heading.name


def by_importance(times: dict[Section, int]) -> list[Section]:
    """Outer ones first, then those whose title occurs once, then larger ones. Ties are taken from all over."""

    def standing(section: Section) -> tuple[int, bool]:
        return section.rank, times[section] > 1

    groups: list[list[Section]] = []
    for section in sorted(times, key=lambda section: (standing(section), -section.weight)):
        if groups and standing(groups[-1][0]) == standing(section) and _is_about_as_large(section, groups[-1][0]):
            groups[-1].append(section)
        else:
            groups.append([section])
    return [section for group in groups for section in _spread(group)]


def _is_about_as_large(smaller: Section, larger: Section) -> bool:
    share = _SIMILAR_SIZE if larger.changed_lines is None else 1
    return smaller.weight >= share * larger.weight


def _spread(sections: list[Section]) -> list[Section]:
    """The first, the middle one, those at the quarters, and so on: the order of their numbers' bits, reversed."""
    in_order = sorted(sections, key=lambda section: section.start)
    bits = len(in_order).bit_length()
    numbers = sorted(range(len(in_order)), key=lambda number: f"{number:0{bits}b}"[::-1])
    return [in_order[number] for number in numbers]
