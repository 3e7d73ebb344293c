"""Where a pointer stands in HTML or XML, which decides how a spill's content is escaped so that it stays text."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

Escape = Callable[[str], str]

# Each kind also matches when it is never closed, so that no stretch is searched twice.
_TOKEN = re.compile(
    r"""(?P<comment><!--.*?(?:-->|\Z))
      | (?P<cdata><!\[CDATA\[.*?(?:\]\]>|\Z))
      | <(?P<code>script|style)(?=[\s>]).*?(?:</(?P=code)\s*>|\Z)
      | <(?P<slash>/)?(?P<name>[?!]?[^\W\d][\w:.-]*+(?![@\w])|(?=\{))
        (?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>])*+>?""",
    re.S | re.I | re.X,
)
_ATTRIBUTE = re.compile(r"""(?<![\w:.@-])(?P<name>[\w:.@-]++)\s*+=\s*+(?:"[^"]*+"|'[^']*+')""")
_CODE_OR_URL = re.compile(r"on.+|[:@].+|style|srcdoc|src|srcset|(?:.+:)?href|(?:form)?action|data")
_COMMENTS = r"[\s\ufeff]*+(?:<!--.*?-->\s*)*+"
_STARTS_AS_DOCUMENT = re.compile(_COMMENTS + r"<(?:\?xml|!doctype|html)[\s>]", re.S | re.I)
_STARTS_WITH_TAG = re.compile(_COMMENTS + r"<(?:\?xml|[^\W\d][\w:.-]*+|!doctype)(?:\s|/?>)", re.S | re.I)
# Unlike `html.escape`, these also keep the white space that a parser would change.
_IN_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
_IN_ATTRIBUTE = _IN_TEXT | str.maketrans({'"': "&quot;", "'": "&#39;", "\n": "&#10;", "\t": "&#9;"})


class MarkupPlace(NamedTuple):
    """A stretch of the text. With neither `escape` nor `unsafe`, it is not in markup."""

    end: int
    escape: Escape | None = None
    unsafe: str = ""  # where it is, if no escaping is sure to keep content as text there


def starts_as_markup(text: str) -> bool:
    return bool(_STARTS_WITH_TAG.match(text))


def places_of(text: str, positions: list[int]) -> Iterator[MarkupPlace]:
    """The place of each position. They must be in ascending order."""
    places, place = _places(text), MarkupPlace(0)
    for position in positions:
        while place.end <= position:
            place = next(places)
        yield place


def _places(text: str) -> Iterator[MarkupPlace]:
    in_element, outside = _places_for_text(text)
    last_closed = {token["name"].lower(): token.start() for token in _TOKEN.finditer(text) if token["slash"]}
    opened: Counter[str] = Counter()
    depth = 0
    for token in _TOKEN.finditer(text):
        around = in_element if depth else outside
        yield around._replace(end=token.start())
        if _is_closed(token) or around.escape:  # otherwise it may be prose, such as `a <b`
            yield from _places_in(token)
        name = (token["name"] or "").lower()
        if token["slash"]:
            if opened[name]:
                opened[name] -= 1
                depth -= 1
        elif last_closed.get(name, 0) > token.start() and not token[0].endswith("/>"):
            opened[name] += 1
            depth += 1
    yield outside._replace(end=len(text))


def _places_for_text(text: str) -> tuple[MarkupPlace, MarkupPlace]:
    """What holds between tags: inside an element, and outside all of them."""
    escaped = MarkupPlace(0, _escape_text)
    unclear = MarkupPlace(0, unsafe="among tags in text that may or may not be HTML")
    if _STARTS_AS_DOCUMENT.match(text):
        return escaped, escaped
    if not starts_as_markup(text):
        return unclear, MarkupPlace(0)
    may_have_markdown_code = "`" in text  # which would show the escapes
    return unclear if may_have_markdown_code else escaped, unclear


def _is_closed(token: re.Match[str]) -> bool:
    return token[0].endswith(">")


def _places_in(token: re.Match[str]) -> Iterator[MarkupPlace]:
    if token["comment"] or token["cdata"]:
        yield MarkupPlace(token.end(), unsafe="in a comment or CDATA, which its content could end")
        return
    if token["code"]:
        yield MarkupPlace(token.end(), unsafe=f"in a {token['code'].lower()} element, where its content would be code")
        return
    bare = "inside a tag, but not in an attribute's quotes"
    for attribute in _ATTRIBUTE.finditer(token.string, token.start(), token.end()):
        name = attribute["name"].lower()
        yield MarkupPlace(attribute.start(), unsafe=bare)
        if _CODE_OR_URL.fullmatch(name):
            yield MarkupPlace(
                attribute.end(), unsafe=f"in the attribute {name}, where its content would be code or a URL"
            )
        else:
            yield MarkupPlace(attribute.end(), _escape_attribute)
    yield MarkupPlace(token.end(), unsafe=bare)


def _escape_text(text: str) -> str:
    return text.translate(_IN_TEXT)


def _escape_attribute(text: str) -> str:
    return text.translate(_IN_ATTRIBUTE)
