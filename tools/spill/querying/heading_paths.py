"""The headings, or the class and function, under which a place in a spill stands."""

import re

from ctxledger.tools.spill.outlines.find import find_outline
from ctxledger.tools.spill.outlines.sections import Section
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.unicode import encode

_UNTITLED = ("landmark", "element")  # their names are refs and tags
_STRING_REACH = 256 * 1024  # bytes of a JSON string that are searched backwards for its headings
_UNESCAPED_QUOTE = re.compile(r'"(?<!\\")')
# A comment in a code block also starts with #, but seldom stands between blank lines.
_ESCAPED_HEADING = re.compile(r"(?:\A|\\n\\n)(?P<level>#{1,6}) (?P<title>(?:[^\\]|\\[^n]){1,200})(?=\\n\\n)")
_TITLE_BYTES = 256  # read past a place, in case a heading starts there


class HeadingPaths:
    def __init__(self, text: Text) -> None:
        self._text = text
        outline = find_outline(text, is_thorough=False)
        self._sections = [section for section in outline.sections if section.noun not in _UNTITLED] if outline else []

    def at(self, byte: int) -> list[str]:
        """The outermost first. Empty where there is none, or past the part of a large text that is outlined."""
        return self._in_outline(byte) if self._sections else self._in_json_string(byte)

    def named(self, patterns: list[re.Pattern[bytes]]) -> list[Section]:
        """The sections whose own name, in lower case, matches a pattern. Those inside another come after it."""
        own = (section for section in self._sections if section.region.text is self._text)
        found = [section for section in own if any(each.search(encode(section.name).lower()) for each in patterns)]
        return sorted(found, key=lambda section: -section.size)

    def _in_outline(self, byte: int) -> list[str]:
        outlined = self._sections[0].region.text
        if outlined is not self._text:  # it has the same lines, without their numbers or colours
            byte = outlined.line_start(self._text.position(byte).line)
        enclosing = [section for section in self._sections if _holds(section, byte)]
        if not enclosing:
            return []
        innermost = min(enclosing, key=lambda section: section.size)
        return [*innermost.parents, innermost.name]

    def _in_json_string(self, byte: int) -> list[str]:
        """Servers often send Markdown as one string. Its own outline could not say where a stored byte lies."""
        start = max(byte - _STRING_REACH, 0)
        before = _UNESCAPED_QUOTE.split(self._text.text(start, byte - start).rpartition("\n")[2])[-1]
        after = _UNESCAPED_QUOTE.split(self._text.text(byte, _TITLE_BYTES))[0]
        titles: dict[int, str] = {}
        for heading in _ESCAPED_HEADING.finditer(before + after):
            if heading.start("level") <= len(before):
                level = len(heading["level"])
                titles = {outer: title for outer, title in titles.items() if outer < level}
                titles[level] = heading["title"].strip("* ")
        return list(titles.values())


def _holds(section: Section, byte: int) -> bool:
    """A section that is open where the outline stops claims all the rest, which may have headings of its own."""
    return section.start <= byte < min(section.end, section.region.end)
