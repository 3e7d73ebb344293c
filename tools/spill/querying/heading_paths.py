"""The headings, or the class and function, under which a place in a spill stands."""

from ctxledger.tools.spill.outlines.find import find_outline
from ctxledger.tools.spill.outlines.sections import Section
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.wording import clip

_MOST_NAMES = 3  # the innermost say the most
_LONGEST_NAME = 60
_UNTITLED = ("landmark", "element")  # their names are refs and tags


class HeadingPaths:
    def __init__(self, text: Text) -> None:
        self._text = text
        outline = find_outline(text, is_thorough=False)
        self._sections = [section for section in outline.sections if section.noun not in _UNTITLED] if outline else []

    def at(self, byte: int) -> str:
        """Such as "Install > Linux". Empty where there is none, or past the part of a large text that is outlined."""
        if not self._sections:
            return ""
        outlined = self._sections[0].region.text
        if outlined is not self._text:  # it has the same lines, without their numbers or colours
            byte = outlined.line_start(self._text.position(byte).line)
        enclosing = [section for section in self._sections if _holds(section, byte)]
        if not enclosing:
            return ""
        innermost = min(enclosing, key=lambda section: section.size)
        names = [*innermost.parents, innermost.name][-_MOST_NAMES:]
        return " > ".join(clip(name, _LONGEST_NAME) for name in names)


def _holds(section: Section, byte: int) -> bool:
    """A section that is open where the outline stops claims all the rest, which may have headings of its own."""
    return section.start <= byte < min(section.end, section.region.end)
