"""Rewrite YAML as JSON with rapidyaml, keeping each scalar as it was written."""

import json
import re

import ryml
import yaml

from ctxledger.tools.spill.formats.indented import EXACT_NUMBER
from ctxledger.tools.spill.formats.literals import Rewritten

# Aliases of aliases grow exponentially. They may add this many nodes, or multiply the nodes by this much.
_MOST_ADDED_NODES = 100_000
_MOST_GROWTH = 4
_BYTES_IN_A_NODE = 32  # so that an alias of a long string counts for more

_ALIAS = re.compile(rb"\*(?<=[ \[,]\*)[\w.-]++(?=[ \t]*+(?:[,\]}#\r\n]|\Z))")
_TAG = re.compile(rb"!(?<=[:-] !)[!\w][\w/:.]*+")
_TAGS_OR_ANCHORS_IN_A_ROW = re.compile(rb"(?<!\S)[\[{]*+(?:!<[^>\n]{0,200}+>|[&!]\S*+)(?:[\s?:,\[\]{}-]++|#.*+)*+[&!]")
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_BARE = rb'[^\s"\[\]{},:]'
# rapidyaml leaves unquoted whatever looks like a number. Each match is all the JSON up to one that is not exact.
_UP_TO_ODD_NUMBER = re.compile(
    rb'(?:[\s\[\]{},:]++|"[^"\\]*+(?:\\.[^"\\]*+)*+"|(?:%b|true|false|null)(?!%b))*+(%b*+)'
    % (EXACT_NUMBER.encode(), _BARE, _BARE)
)
_LEADING_ZERO = re.compile(rb'": ("0\d++")')  # these it does quote


class BrokenYaml(ValueError):
    def __init__(self, line: int) -> None:
        super().__init__(f"not YAML at line {line}")
        self.line = line


def yaml_as_json(data: bytes) -> Rewritten:
    """Several documents become an array. Raises ValueError if it is not YAML."""
    if _TAGS_OR_ANCHORS_IN_A_ROW.search(data):
        data = _written_again(data)
    try:
        tree = ryml.parse_in_arena(data)
        root = tree.root_id()
        if tree.is_stream(root) and tree.num_children(root) == 1:
            root = tree.first_child(root)
        if tree.is_map(root) and _repeats_a_key(tree, root):
            raise ValueError("a key is repeated")
        problem = _resolve_aliases(tree) if b"&" in data and _ALIAS.search(data) else ""
        emitted = bytearray(ryml.compute_json_length(tree, root))
        ryml.emit_json_in_place(tree, emitted, root)
    except ryml.ExceptionParse as error:
        raise BrokenYaml(error.errdata_parse.ymlloc.line) from error
    except ryml.ExceptionBasic as error:
        raise ValueError("it cannot be written as JSON") from error
    if not problem and (tag := _TAG.search(data)):
        problem = f"YAML tags such as {tag[0].decode()} are left out of the values"
    text = _CONTROL.sub(lambda found: json.dumps(found[0].decode()).strip('"').encode(), bytes(emitted))
    if b"'~'" not in data and b'"~"' not in data:
        text = text.replace(b'": "~"', b'": null')
    return Rewritten(_with_odd_numbers_quoted(text), "YAML", problem, is_cut=False)


def _written_again(data: bytes) -> bytes:
    """By PyYAML, which is slower. rapidyaml crashes the process if it takes a node to have too many tags or anchors."""
    loader, dumper = (yaml.CBaseLoader, yaml.CDumper) if yaml.__with_libyaml__ else (yaml.BaseLoader, yaml.Dumper)
    try:
        return str(yaml.emit(yaml.parse(data, loader), Dumper=dumper, allow_unicode=True)).encode()
    except yaml.MarkedYAMLError as error:
        raise BrokenYaml(error.problem_mark.line + 1 if error.problem_mark else 1) from None
    except (yaml.YAMLError, OverflowError) as error:
        raise ValueError("it has a character that YAML does not allow") from error


def _repeats_a_key(tree: ryml.Tree, mapping: int) -> bool:
    keys = [bytes(tree.key(child) or b"") for child in ryml.children(tree, mapping)]
    return len(set(keys)) < len(keys)


def _resolve_aliases(tree: ryml.Tree) -> str:
    """Replace each alias by its anchor's value, or else say why not."""
    if _resolved_size(tree, tree.root_id(), {}) > _MOST_GROWTH * tree.size() + _MOST_ADDED_NODES:
        return "YAML aliases (*name) are left as written: they are circular, undefined or would expand too far"
    tree.resolve()
    return ""


def _resolved_size(tree: ryml.Tree, node: int, anchors: dict[bytes, float]) -> float:
    """In nodes. It is infinite if an alias stands inside its own anchor, has none, or is a key.

    rapidyaml would crash the process on a circular alias, so every node must be seen here.
    """
    if tree.is_key_ref(node) and bytes(tree.key(node)) != b"<<":
        return float("inf")
    if tree.is_val_ref(node):
        return anchors.get(bytes(tree.val_ref(node)), float("inf"))
    if not tree.has_val_anchor(node):
        return _size_of_content(tree, node, anchors)
    name = bytes(tree.val_anchor(node))
    anchors.pop(name, None)
    anchors[name] = _size_of_content(tree, node, anchors)
    return anchors[name]


def _size_of_content(tree: ryml.Tree, node: int, anchors: dict[bytes, float]) -> float:
    if tree.has_children(node):  # after a stray anchor, a mapping claims to have a value too
        return 1 + sum(_resolved_size(tree, child, anchors) for child in ryml.children(tree, node))
    return 1 + (len(tree.val(node) or b"") / _BYTES_IN_A_NODE if tree.has_val(node) else 0)


def _with_odd_numbers_quoted(text: bytes) -> bytes:
    """`3.10` becomes a string, and so does `3.9` under the same key, so that a column has one type."""
    ends_of_keys = [found.start(1) for found in _LEADING_ZERO.finditer(text)]
    pieces, position = [], 0
    for found in _UP_TO_ODD_NUMBER.finditer(text):
        if found[1]:
            ends_of_keys.append(found.start(1))
            pieces.append(text[position : found.start(1)] + b'"%b"' % found[1])
            position = found.end()
    keys = {_key_before(text, end) for end in ends_of_keys} - {b""}
    text = b"".join([*pieces, text[position:]])
    if not keys:
        return text
    numbers = re.compile(rb"(%b)(-?\d%b*+)" % (b"|".join(map(re.escape, keys)), _BARE))
    return numbers.sub(lambda found: b'%b"%b"' % found.groups(), text)


def _key_before(text: bytes, end: int) -> bytes:
    """With its quotes and colon. Empty before an item of a list."""
    if not text.endswith(b'": ', 0, end):
        return b""
    return text[text.rfind(b'"', 0, end - len(b'": ')) : end]
