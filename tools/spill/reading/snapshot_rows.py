"""The row of a page snapshot that a line belongs to.

A snapshot is a tree with one node a line. The line above a row's text is often the button of the row before, so lines
that are merely near a match would lead a model to click the wrong one.
"""

import re
from typing import NamedTuple

from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.wording import clip

_REACH = 12 * 1024  # bytes read on each side of a line
_MOST_ROW_LINES = 60  # a larger row lays out the page
_MOST_CARD_LINES = 25  # of a row that no role marks, and of any that is shown whole
_MOST_CONTROLS = 6  # in a row that is not shown whole
_LINE_CHARS = 240
_ROW_ROLES = {"row", "listitem", "article", "treeitem"}
_BUTTON_ROLES = {"button", "checkbox", "radio", "switch", "textbox", "combobox", "spinbutton", "slider", "menuitem"}
_CONTROL_ROLES = _BUTTON_ROLES | {"link"}
_WRAPPER_ROLES = {"generic", "group"}
_NODE = re.compile(r" *- '?(?P<role>/?[a-z]+)(?P<words> \"|(?: \[[^\]]*\])*'?: \S)?")


class SnapshotRow(NamedTuple):
    """Lines by their numbers."""

    first_line: int
    last_line: int
    whole: dict[int, str]  # as `brief`, if the row is long
    brief: dict[int, str]  # what names the row, and its controls


class _Node(NamedTuple):
    line: int
    text: str
    indent: int
    role: str
    has_words: bool


def snapshot_row(text: Text, line: int, byte: int) -> SnapshotRow | None:
    """The row that holds this byte of this line. None if it is in no row, or the text is no snapshot."""
    start = max(byte - _REACH, 0)
    before, after = text.text(start, byte - start), text.text(byte, _REACH)
    if "[ref=" not in before + after or not _NODE.match(before.rpartition("\n")[2] + after):
        return None
    index = before.count("\n")
    nodes = [_node(number, each) for number, each in enumerate((before + after).split("\n"), line - index)]
    enclosing = _enclosing(nodes, index)
    row = _marked_row(nodes, enclosing) or _card(nodes, enclosing) or _run_under_heading(nodes, index)
    if not row:
        return None
    brief = _brief(row)
    whole = row if len(row) <= _MOST_CARD_LINES else brief
    return SnapshotRow(row[0].line, row[-1].line, _shown(whole), _shown(brief))


def _node(line: int, text: str) -> _Node:
    indent = len(text) - len(text.lstrip(" "))
    if match := _NODE.match(text):
        return _Node(line, text, indent, match["role"], bool(match["words"]))
    return _Node(line, text, indent, "", has_words=False)


def _subtree(nodes: list[_Node], index: int) -> list[_Node]:
    end = index + 1
    while end < len(nodes) and nodes[end].indent > nodes[index].indent:
        end += 1
    return nodes[index:end]


def _enclosing(nodes: list[_Node], index: int) -> list[int]:
    """The node and those that hold it, innermost first."""
    found = [index]
    for above in reversed(range(index)):
        if nodes[above].role and nodes[above].indent < nodes[found[-1]].indent:
            found.append(above)
    return found


def _marked_row(nodes: list[_Node], enclosing: list[int]) -> list[_Node]:
    """The innermost row or list item, unless it is only a detail of one with controls, as a tag of a product is."""
    rows = [_subtree(nodes, index) for index in enclosing if nodes[index].role in _ROW_ROLES]
    rows = [row for row in rows if len(row) <= _MOST_ROW_LINES]
    if not rows:
        return []
    innermost = rows[0]
    if innermost[0].role == "row" or _has(innermost, _CONTROL_ROLES):
        return innermost
    for outer in rows[1:]:
        # The controls of the other items of an inner list are theirs.
        if _has([node for node in outer if node.indent <= innermost[0].indent], _BUTTON_ROLES):
            return outer
    return innermost


def _card(nodes: list[_Node], enclosing: list[int]) -> list[_Node]:
    """Many pages build their rows from plain boxes: the smallest with words and a button, or one of several alike."""
    for index in enclosing:
        box = _subtree(nodes, index)
        if len(box) > _MOST_CARD_LINES or _has_several_headings(box):
            break
        if any(node.has_words and node.role != "/url" for node in _outside_buttons(box)) and len(box) > 1:
            is_repeated = box[0].role in _WRAPPER_ROLES and _has_twin(nodes, index)
            if is_repeated or _has(box, _BUTTON_ROLES):
                return box
    return []


def _run_under_heading(nodes: list[_Node], index: int) -> list[_Node]:
    """Where rows have no box at all, each goes from its heading to the next."""
    earliest = max(index - _MOST_CARD_LINES, 0)
    headings = [number for number in range(earliest, index + 1) if nodes[number].role == "heading"]
    if not headings:
        return []
    run = [nodes[headings[-1]]]
    for node in nodes[headings[-1] + 1 :]:
        if node.role in ("heading", "") or node.indent < run[0].indent:
            break
        run.append(node)
    is_row = nodes[index] in run and len(run) <= _MOST_CARD_LINES and _has(run, _BUTTON_ROLES)
    return run if is_row else []


def _has(nodes: list[_Node], roles: set[str]) -> bool:
    return any(node.role in roles for node in nodes)


def _has_several_headings(box: list[_Node]) -> bool:
    """As children. They start rows of their own."""
    return sum(node.role == "heading" and node.indent == box[1].indent for node in box[1:]) > 1


def _outside_buttons(box: list[_Node]) -> list[_Node]:
    in_buttons = {node for index, top in enumerate(box) if top.role in _BUTTON_ROLES for node in _subtree(box, index)}
    return [node for node in box if node not in in_buttons]


def _has_twin(nodes: list[_Node], index: int) -> bool:
    """Whether the sibling before or after it starts with the same role, once wrappers are set aside."""
    own = _subtree(nodes, index)
    indent = own[0].indent
    previous = next((above for above in reversed(range(index)) if nodes[above].indent <= indent), -1)
    for sibling in (previous, index + len(own)):
        if 0 <= sibling < len(nodes) and nodes[sibling].indent == indent:
            other = _subtree(nodes, sibling)
            if len(other) > 1 and _leading_role(other) == _leading_role(own):
                return True
    return False


def _leading_role(box: list[_Node]) -> str:
    return next((node.role for node in box if node.has_words or node.role not in _WRAPPER_ROLES), "")


def _brief(row: list[_Node]) -> list[_Node]:
    named = next((node for node in row if node.has_words), row[0])
    buttons = [node for node in row if node.role in _BUTTON_ROLES]
    links = [node for node in row if node.role == "link"]
    return [row[0], named, *(buttons + links)[:_MOST_CONTROLS]]


def _shown(nodes: list[_Node]) -> dict[int, str]:
    """A long line loses words rather than its ref."""
    lines = {}
    for node in nodes:
        text = node.text.rstrip("\r")
        name, mark, rest = text.partition(" [ref=")
        lines[node.line] = clip(name, _LINE_CHARS) + mark + clip(rest, _LINE_CHARS)
    return lines
