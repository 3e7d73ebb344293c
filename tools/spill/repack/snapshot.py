"""Shorten the marks on each node of a page snapshot, such as `- link "Help" [ref=e7] [cursor=pointer]:`."""

import re

from ctxledger.tools.spill.formats.literals import DOUBLE_QUOTED
from ctxledger.tools.text.slack import SNAPSHOT_MARK

LEGEND = "e7 means [ref=e7], and pointer [cursor=pointer]"

_LIST = re.compile(r"(?m)(?:^ *- .*(?:\n|\Z))+")
# Up to the end of a node's marks. What follows a colon is the page's own text, and is not touched.
_NODE = re.compile(
    rf"(?m)^(?P<indent> *)- (?:(?P<node>'?[a-z]+(?: {DOUBLE_QUOTED})?(?: \[(?!ref=)[\w=-]+\])*+)"
    r" \[ref=(?P<ref>(?:f\d+)?e\d+)\](?P<pointer> \[cursor=pointer\])?"
    r"(?![^\s:']))?"  # without its bracket, a mark would run into any other character
)


def repack_snapshot(text: str) -> str:
    return _LIST.sub(_shortened_list, text) if SNAPSHOT_MARK in text else text


def _shortened_list(lines: re.Match[str]) -> str:
    """Indentation shows the tree without the dashes. A list with no refs is not a snapshot."""
    return _NODE.sub(_shortened_node, lines[0]) if SNAPSHOT_MARK in lines[0] else lines[0]


def _shortened_node(node: re.Match[str]) -> str:
    if not node["ref"]:
        return node["indent"]
    pointer = " pointer" if node["pointer"] else ""
    return f"{node['indent']}{node['node']} {node['ref']}{pointer}"
