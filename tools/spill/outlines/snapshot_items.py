"""The items that a page snapshot is mostly made of, such as a shop's cards or the rows of a table."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ctxledger.tools.spill.formats.indented import indent_of
from ctxledger.tools.spill.outlines.sections import Region, RegionLines
from ctxledger.tools.spill.outlines.snapshot import NODE

_FEWEST_ITEMS = 10
_LEAST_SHARE = 1 / 3  # of the snapshot's lines
_MOST_ITEM_LINES = 40  # on average; larger nodes lay out the page


@dataclass(slots=True)
class _Node:
    path: str  # its role, after those of the nodes that hold it
    indent: int
    start: int  # lines, from 0
    end: int


class Items(NamedTuple):
    role: str
    indent: int
    usual_lines: int  # of one item
    extents: list[range]  # the bytes of each
    first_words: list[str]
    last_words: list[str]


def find_items(region: Region) -> Items | None:
    """Of the small nodes that have the same role and the same kind of place, those that fill the most lines."""
    lines = RegionLines(region)
    groups = [nodes for nodes in _nodes_by_path(lines.lines) if _may_be_items(nodes, len(lines.lines))]
    if not groups:
        return None
    nodes = max(groups, key=_line_count)
    first, last = nodes[0], nodes[-1]
    return Items(
        role=first.path.rpartition(" ")[2],
        indent=first.indent,
        usual_lines=round(_line_count(nodes) / len(nodes)),
        extents=[range(lines.start_of(node.start), lines.start_of(node.end)) for node in nodes],
        first_words=_words(lines.lines[first.start : first.end]),
        last_words=_words(lines.lines[last.start : last.end]),
    )


def _nodes_by_path(lines: list[str]) -> list[list[_Node]]:
    groups: dict[str, list[_Node]] = defaultdict(list)
    enclosing: list[_Node] = []
    for index, line in enumerate(lines):
        indent = indent_of(line)
        while enclosing and enclosing[-1].indent >= indent:
            enclosing.pop().end = index
        if _has_children(line) and (match := NODE.match(line)):
            path = f"{enclosing[-1].path} {match['role']}" if enclosing else match["role"]
            enclosing.append(_Node(path, indent, index, len(lines)))
            groups[path].append(enclosing[-1])
    return list(groups.values())


def _may_be_items(nodes: list[_Node], all_lines: int) -> bool:
    their_lines = _line_count(nodes)
    return len(nodes) >= _FEWEST_ITEMS and _LEAST_SHARE * all_lines <= their_lines <= _MOST_ITEM_LINES * len(nodes)


def _line_count(nodes: list[_Node]) -> int:
    return sum(node.end - node.start for node in nodes)


def _words(lines: list[str]) -> list[str]:
    """What a visitor reads in a node. A name that only repeats the words inside it, as a row's does, is left out."""
    pieces: list[str] = []
    for line in reversed(lines[:_MOST_ITEM_LINES]):
        if match := NODE.match(line):
            name = match["name"] or ""
            text = line[match.end() :].removeprefix("'").removeprefix(":").strip()
            if name and _has_children(line) and " ".join([*pieces, ""]).startswith(f"{name} "):
                continue
            pieces = [*filter(None, [name, text]), *pieces]
    return pieces


def _has_children(line: str) -> bool:
    return line.endswith(":")
