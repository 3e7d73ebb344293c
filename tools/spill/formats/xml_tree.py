"""XML elements as JSON values: repeated elements are a list, and attributes and children are keys."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element, SubElement, TreeBuilder
from xml.parsers import expat

from ctxledger.tools.spill.formats.header import is_missing, is_value
from ctxledger.tools.text.unicode import decode

_MANY_ELEMENTS = 40  # in the first bytes: too many for a wrapper
_TEXT_KEY = "text"
# An ampersand that starts no entity of XML's own is text.
_STRAY_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
_CDATA = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))", re.S)
_WRAPPED = re.compile(r'\s*+(?:[\[{]\s*+["\'{\[]|[^\n]*+\n\s*+\S)')  # JSON, or several lines
_SHORT_ELEMENT = re.compile(r"<([\w:.-]+)>([^<]*)</\1>")
_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,14}")
_BOOLEANS = {"true": True, "false": False}
_FIELD_TAGS = frozenset({"field", "column", "col", "cell"})  # as in `<field name="id">1</field>`

_Kind = tuple[str, str | None]  # a tag, and the name of a `<field>`


class XmlTree:
    """Elements with no prolog. They may stop short or be broken, and are then read up to there."""

    def __init__(self, data: bytes) -> None:
        self.error = ""
        self.error_line = 0
        builder = TreeBuilder()
        # Without namespace processing, a prefix that was never declared is no error.
        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler = builder.start
        parser.EndElementHandler = builder.end
        parser.CharacterDataHandler = builder.data
        self._size = len(data)
        try:
            parser.Parse(b"<_>" + _with_ampersands_escaped(data), False)
        except expat.ExpatError as error:
            self.error, self.error_line = expat.ErrorString(error.code), error.lineno
            self._size = parser.ErrorByteIndex
        self._open: list[Element] = []  # innermost first
        with suppress(IndexError):  # none is left open
            while True:
                self._open.append(builder.end(""))
        self._top = builder.close()
        self._keys = _keys_for(list(parser.intern))
        self._lists: set[tuple[str, str]] = set()  # the tags of a parent and of its repeated child
        self._empty: dict[_Kind, Any] = {}  # what an empty element stands for
        self._last_row: tuple[Element, str] | None = None  # the parent and tag of the row that was dropped

    def only_wraps_text(self) -> bool:
        """Whether it is a few tags around JSON, a table or prose."""
        elements = list(self._top.iter())
        contents = sum(len(each.text) for each in elements if each.text and _WRAPPED.match(each.text))
        beside_tags = sum(len(_text_beside_children(each)) for each in elements if len(each))
        if 2 * beside_tags > self._size:
            return True
        return len(elements) < _MANY_ELEMENTS and 3 * contents > self._size

    def has_rows(self) -> bool:
        return any(_repeated_tags(element) for element in self._top.iter())

    def drop_unfinished_row(self) -> None:
        """Of the elements left open, the row is the one with the most siblings of its name."""
        pairs = list(zip(self._open, self._open[1:], strict=False))
        if not pairs:
            return
        row, parent = max(pairs, key=lambda pair: sum(each.tag == pair[0].tag for each in pair[1]))
        innermost = self._open[0]
        if len(innermost) > len(parent) and len(_repeated_tags(innermost)) > 0:
            self._last_row = (innermost, innermost[-1].tag)  # it stopped between two rows
        else:
            parent.remove(row)
            self._last_row = (parent, row.tag)

    def add_values_after_rows(self, tail: bytes) -> None:
        """For a sample: the short elements that follow the last row in `tail`, the end of the whole."""
        if not self._last_row:
            return
        parent, tag = self._last_row
        pieces = re.split(rf"</{re.escape(tag)}>|<{re.escape(tag)}\s[^<>]*/>", decode(tail))
        if len(pieces) > 1:
            for name, text in _SHORT_ELEMENT.findall(pieces[-1]):
                self._keys.setdefault(name, name.rpartition(":")[2])
                SubElement(parent, name).text = text

    def value(self) -> Any:
        """The content of the root, or a list if there are several roots. Raises ValueError if there is none."""
        if not len(self._top):
            raise ValueError("no element")
        # An element that is repeated in one row is a list in every row.
        for element in self._top.iter():
            if len(element):
                self._lists.update((element.tag, tag) for tag in _repeated_tags(element))
        self._empty = _values_of_empty_elements(self._top)
        roots = [self._content(root) for root in self._top]
        return roots if len(roots) > 1 else _with_typed_facts(roots[0])

    def _content(self, element: Element) -> Any:
        if not len(element) and not element.attrib:
            return self._text(element)
        members = self._attributes(element)
        for child in element:
            if child.attrib or len(child) or (element.tag, child.tag) in self._lists:
                self._add_child(members, element, child)
            else:
                self._add(members, self._keys[child.tag], self._text(child))
        if text := _text_beside_children(element):
            if not members:
                return text
            self._add(members, _TEXT_KEY, text)
        return members or None

    def _add_child(self, members: dict[str, Any], parent: Element, child: Element) -> None:
        key = self._keys[child.tag]
        if key in _FIELD_TAGS and "name" in child.attrib and _is_named_value(child):
            self._add(members, child.attrib["name"], self._text(child))
        elif (parent.tag, child.tag) in self._lists:
            if not isinstance(members.get(key), list):
                self._add(members, key, [])
            members[key].append(self._content(child))
        elif len(child):
            self._add(members, key, self._content(child))
        else:
            # `<price currency="EUR">5</price>` is the columns `price` and `price_currency`.
            self._add(members, key, self._text(child))
            for name, value in self._attributes(child).items():
                self._add(members, f"{key}_{name}", value)

    def _text(self, element: Element) -> Any:
        if text := (element.text or "").strip():
            return text
        return None if element.get("xsi:nil") in ("true", "1") else self._empty.get(_kind(element))

    def _attributes(self, element: Element) -> dict[str, Any]:
        return {self._keys[name]: value for name, value in element.items() if not name.startswith(("xmlns", "xsi:"))}

    @staticmethod
    def _add(members: dict[str, Any], key: str, value: Any) -> None:
        """An attribute gives way to a child of the same name, and becomes `@name`."""
        if key in members:
            XmlTree._add(members, f"@{key}", members[key])
        members[key] = value


def _with_ampersands_escaped(data: bytes) -> bytes:
    if not _STRAY_AMPERSAND.search(data):
        return data
    pieces = _CDATA.split(data)
    pieces[::2] = [_STRAY_AMPERSAND.sub(b"&amp;", piece) for piece in pieces[::2]]
    return b"".join(pieces)


def _keys_for(names: list[str]) -> dict[str, str]:
    """A namespace prefix is kept only where it tells two names apart, as `media_title` beside `title`."""
    local = {name: name.rpartition(":")[2] for name in names}
    uses = Counter(local.values())
    return {name: local[name] if uses[local[name]] == 1 else name.replace(":", "_") for name in names}


def _repeated_tags(parent: Element) -> list[str]:
    """The one `<order>` in `<orders>` counts too."""
    tags = [child.tag for child in parent]
    if len(set(tags)) < len(tags):
        return [tag for tag, times in Counter(tags).items() if times > 1]
    return [parent.tag[:-1]] if parent.tag.endswith("s") and parent.tag[:-1] in tags else []


def _is_named_value(element: Element) -> bool:
    return not len(element) and all(name == "name" or name.startswith("xsi:") for name in element.attrib)


def _kind(element: Element) -> _Kind:
    return element.tag, element.get("name") if element.tag in _FIELD_TAGS else None


def _values_of_empty_elements(top: Element) -> dict[_Kind, Any]:
    """`<skipped/>` is present, so it is an empty text or object. Only among numbers or dates is it a missing value."""
    leaves = (element for element in top.iter() if not len(element))
    texts: dict[_Kind, set[str]] = {_kind(leaf): set() for leaf in leaves if not (leaf.text or "").strip()}
    parents = set()
    for element in top.iter() if texts else ():
        if len(element):
            parents.add(_kind(element))
        elif element.text and _kind(element) in texts:
            texts[_kind(element)].add(element.text.strip())
    return {kind: {} if kind in parents else _empty_among(others) for kind, others in texts.items()}


def _empty_among(texts: set[str]) -> str | None:
    given = [text for text in texts if not is_missing(text)]
    return None if given and all(map(is_value, given)) else ""


def _text_beside_children(element: Element) -> str:
    pieces = [element.text or "", *[child.tail for child in element if child.tail]]
    return " ".join("".join(pieces).split()) if len(element) else pieces[0].strip()


def _with_typed_facts(value: Any) -> Any:
    """Beside the rows, `true` and `500` are what they seem. In rows all is text, and SQL types whole columns."""
    if isinstance(value, dict):
        return {key: _with_typed_facts(member) for key, member in value.items()}
    if not isinstance(value, str):
        return value
    return int(value) if _WHOLE_NUMBER.fullmatch(value) else _BOOLEANS.get(value, value)
