"""The classes and functions in a syntax tree."""

import re
from typing import NamedTuple

from ast_grep_py import SgNode, SgRoot

from ctxledger.tools.spill.outlines.languages import BINDING, SIGNATURE, Language
from ctxledger.tools.text.unicode import sendable

_FUNCTION_VALUES = {"arrow_function", "function_expression", "generator_function", "class"}
_NAME_FIELDS = ("name", "left", "key", "property", "type")
_NAME_KINDS = {"simple_identifier", "type_identifier"}  # Kotlin's grammar has no field for the name
# These hold one definition with what belongs to it, such as its decorators or `export`.
_WRAPPERS = {
    "decorated_definition",
    "export_statement",
    "ambient_declaration",
    "template_declaration",
    "type_definition",
}
_ONLY_CHILD_WRAPPERS = {"lexical_declaration", "variable_declaration", "expression_statement", "type_declaration"}
_PREAMBLES = {"comment", "line_comment", "block_comment", "multiline_comment", "attribute_item", "decorator"}
_TYPE_ARGUMENTS = re.compile(r"<.*>|\[.*\]", re.S)
_QUALIFIER = re.compile(r"\.prototype\.|::|\.")


class Definition(NamedTuple):
    noun: str  # such as "function"
    path: tuple[str, ...]  # its name, after those of what it is in
    rank: int  # as a section's
    first_line: int  # counted from 0
    last_line: int
    is_signature: bool


class ParsedCode:
    def __init__(self, lines: list[str], language: Language) -> None:
        self.language = language
        self._lines = lines
        code = sendable("\n".join(lines))
        if language.noise:
            code = re.sub(language.noise, lambda noise: " " * len(noise[0]), code, flags=re.MULTILINE)
        self._root = SgRoot(code, language.grammar).root()
        self.errors = sum(map(_unplaced, self._root.find_all(kind="ERROR")))

    def definitions(self) -> list[Definition]:
        definitions = []
        enclosing: list[tuple[int, Definition]] = []  # each with the character at which it ends
        for node in self._root.find_all(any=[{"kind": kind} for kind in self.language.definitions]):
            names = _names(node) if self._is_definition(node) else []
            if not names:
                continue
            extent = node.range()
            while enclosing and enclosing[-1][0] <= extent.start.index:
                enclosing.pop()
            definition = self._definition(node, names, enclosing[-1][1] if enclosing else None)
            definitions.append(definition)
            enclosing.append((extent.end.index, definition))
        return _without_needless_signatures(definitions)

    def _is_definition(self, node: SgNode) -> bool:
        if self.language.definitions[node.kind()] == BINDING:
            return _holds_function(node.field("value") or node.field("right"))
        if self.language.definitions[node.kind()] == SIGNATURE:
            return _is_signature(node)
        if node.kind().endswith("_specifier"):  # C has the same node for each mention of a struct
            return node.field("body") is not None
        return True

    def _definition(self, node: SgNode, names: list[str], parent: Definition | None) -> Definition:
        kind = self.language.definitions[node.kind()]
        noun = "function" if kind in (BINDING, SIGNATURE) else kind
        path = (*parent.path, *names) if parent else tuple(names)
        rank = parent.rank + 1 if parent else 0
        is_private = path[-1].startswith(("_", "#")) and not path[-1].endswith("__")
        is_local = parent is not None and parent.noun == "function"
        if is_private or is_local:
            rank += 1
        whole = _with_wrappers(node)
        return Definition(noun, path, rank, self._first_line(whole), _last_line(whole), kind == SIGNATURE)

    def _first_line(self, node: SgNode) -> int:
        """Of the comments and attributes that stand directly above it, if there are any."""
        first = node.range().start.line
        above = node.prev()
        while above and above.kind() in _PREAMBLES and self._reaches(above, first):
            start = above.range().start
            if self._lines[start.line][: start.column].strip():
                break  # a comment at the end of another statement
            first, above = start.line, above.prev()
        return first

    def _reaches(self, preamble: SgNode, line: int) -> bool:
        """Only a documentation comment may have a blank line under it. One that opens the text is about all of it."""
        blank_lines = sum(not each.strip() for each in self._lines[_last_line(preamble) + 1 : line])
        if blank_lines == 1:
            return preamble.text().startswith("/**") and preamble.range().start.line > 0
        return blank_lines == 0


def _unplaced(error: SgNode) -> int:
    """One unmatched bracket can put all of a file's declarations into an error, though each of them was parsed."""
    kinds = (child.kind() for child in error.children())
    return sum(not kind.endswith(("declaration", "definition", "comment")) for kind in kinds) or 1


def _is_signature(node: SgNode) -> bool:
    """Not a member of an interface, which is read whole, nor in C a variable or a pointer to a function."""
    parent = node.parent()
    if parent and parent.kind() in ("interface_body", "object_type", "compound_statement"):
        return False
    if node.kind().endswith("_signature"):
        return True
    declarator = node.field("declarator")
    while declarator and declarator.kind() in ("pointer_declarator", "reference_declarator"):
        declarator = declarator.named_children()[-1] if declarator.named_children() else None
    name = declarator.field("declarator") if declarator and declarator.kind() == "function_declarator" else None
    return name is not None and name.kind() != "parenthesized_declarator"


def _without_needless_signatures(definitions: list[Definition]) -> list[Definition]:
    """Overloads join what follows them, and a prototype gives way to its function, so that a name stays unique."""
    joined: list[Definition] = []
    for definition in definitions:
        if joined and _is_overload_above(joined[-1], definition):
            definition = definition._replace(first_line=joined.pop().first_line)
        joined.append(definition)
    # A body may name more of its owners than its prototype does, as `space::Store::get` does.
    bodies = {each.path[-2:] for each in joined if each.noun == "function" and not each.is_signature}
    return [each for each in joined if not each.is_signature or each.path[-2:] not in bodies]


def _is_overload_above(upper: Definition, lower: Definition) -> bool:
    lines_between = lower.first_line - upper.last_line - 1
    return upper.is_signature and lower.noun == "function" and upper.path == lower.path and lines_between <= 1


def _holds_function(value: SgNode | None) -> bool:
    """Also one that is wrapped, as in `memo(() => {})`."""
    if value is None:
        return False
    arguments = value.field("arguments")
    if arguments and arguments.named_children():
        first = arguments.named_children()[0]
        callee = value.field("function")
        return first.kind() in _FUNCTION_VALUES and callee is not None and callee.kind() == "identifier"
    return value.kind() in _FUNCTION_VALUES


def _names(node: SgNode) -> list[str]:
    """Its name, after any owner that it names itself: ["Store", "get"] for `Store::get` or `func (s *Store) get`."""
    name = _name_node(node)
    if name is None:
        return []
    written = name.text()
    if not written.startswith(("operator", "[")):
        written = _TYPE_ARGUMENTS.sub("", written)
    if name.kind() == "qualified_identifier" and "::" not in written:  # a type is taken for one after an unknown macro
        written = written.split()[-1]
    receiver = node.field("receiver")
    owner = receiver.find(kind="type_identifier") if receiver else None
    names = [part.strip("'\"& \n") for part in _QUALIFIER.split(written)]
    if owner:
        names.insert(0, owner.text())
    return [name for name in names if name]


def _name_node(node: SgNode) -> SgNode | None:
    if declarator := node.field("declarator"):
        return _declared_name(declarator)
    parent = node.parent()
    if parent and parent.kind() == "type_definition":  # typedef struct { ... } Name;
        return parent.field("declarator")
    for field in _NAME_FIELDS:
        if name := node.field(field):
            return name
    return next((child for child in node.children() if child.kind() in _NAME_KINDS), None)


def _declared_name(declarator: SgNode) -> SgNode:
    """In C, a function's name lies inside its pointers and parameters."""
    while declarator.kind().endswith("_declarator") and declarator.named_children():
        declarator = declarator.field("declarator") or declarator.named_children()[-1]
    return declarator


def _with_wrappers(node: SgNode) -> SgNode:
    for parent in node.ancestors():
        is_only_child = parent.kind() in _ONLY_CHILD_WRAPPERS and len(parent.named_children()) == 1
        if parent.kind() not in _WRAPPERS and not is_only_child:
            break
        node = parent
    return node


def _last_line(node: SgNode) -> int:
    """Some nodes include their line end."""
    end = node.range().end
    return end.line - 1 if end.column == 0 else end.line
