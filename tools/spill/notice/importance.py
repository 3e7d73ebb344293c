"""The order in which a short outline takes its sections."""

from ctxledger.tools.spill.outlines.sections import Section

_SIMILAR_SIZE = 0.8  # of the largest in a group; a smaller difference says nothing of importance


def rank_by_importance(sections: list[Section]) -> None:
    """Give each a rank of its own: outer ones first, then larger ones. Those that tie are taken from all over."""
    groups: list[list[Section]] = []
    for section in sorted(sections, key=lambda section: (section.rank, -section.weight)):
        if groups and _ties(groups[-1][0], section):
            groups[-1].append(section)
        else:
            groups.append([section])
    for rank, section in enumerate(section for group in groups for section in _spread(group)):
        section.rank = rank


def _ties(larger: Section, smaller: Section) -> bool:
    share = _SIMILAR_SIZE if larger.changed_lines is None else 1
    return larger.rank == smaller.rank and smaller.weight >= share * larger.weight


def _spread(sections: list[Section]) -> list[Section]:
    """The first, the middle one, those at the quarters, and so on: the order of their numbers' bits, reversed."""
    in_order = sorted(sections, key=lambda section: section.start)
    bits = len(in_order).bit_length()
    numbers = sorted(range(len(in_order)), key=lambda number: f"{number:0{bits}b}"[::-1])
    return [in_order[number] for number in numbers]
