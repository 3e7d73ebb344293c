"""Source code: which language it is in, and the outline that its parser gives."""

import math
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from ctxledger.tools.spill.outlines.languages import LANGUAGES, Language
from ctxledger.tools.spill.outlines.sections import HEAD, Outline, OutlineKind, Region, RegionLines, Section
from ctxledger.tools.text.unicode import decode
from ctxledger.tools.text.wording import plural

if TYPE_CHECKING:
    from ctxledger.tools.spill.outlines.definitions import Definition

_FENCE = re.compile(rb"^(?:```+|~~~+) ?([\w+#]*).*\n?", re.M)
_FENCED_SHARE = 0.8  # a fence that holds this much of a text is its content; a smaller one is an example
_TEST_OUTPUT = re.compile(r"^(?:=+ (?:FAILURES|ERRORS|test session starts) =|E   +\w)", re.M)
_MOST_PARSERS_TRIED = 4
# Tokens that the parser could not place, for each line. Macros and cut-off code give a few, and prose gives several.
_MOST_ERRORS = 0.3
_MOST_ERRORS_WITH_FENCES = 0.01  # it is more likely a manual with examples
_LEAST_DEFINED_SHARE = 0.1  # of the text that is in definitions


def _languages_named(name: str) -> list[Language]:
    """By a file's extension or a fence's label."""
    name = name.lower()
    return [each for each in LANGUAGES if name in (*each.extensions, each.grammar, each.title.lower())]


def _languages_of_file(region: Region) -> list[Language]:
    return _languages_named(region.file.rpartition(".")[2])


def _languages_hinted(head: str) -> list[Language]:
    """The likeliest first."""
    has_traceback = "\nTraceback (most" in "\n" + head and "\n>>> " not in head  # not one in a docstring's example
    if has_traceback or _TEST_OUTPUT.search(head):  # test runners quote whole functions
        return []
    hits = {each.grammar: len(re.findall(f"\n(?:{each.hint})", "\n" + head, re.M)) for each in LANGUAGES}
    hinted = [language for language in LANGUAGES if hits[language.grammar]]
    return sorted(hinted, key=lambda language: -hits[language.grammar])[:_MOST_PARSERS_TRIED]


def _may_be_code(region: Region) -> bool:
    if region.text.long_lines or region.file.lower().endswith((".md", ".rst", ".html")):
        return False
    return bool(_languages_of_file(region) or _languages_hinted(region.head))


def _outline(region: Region) -> Outline | None:
    named = _languages_of_file(region)
    data = region.read()
    fences = list(_FENCE.finditer(data))
    if inside := _inside_fence(region, fences):
        named = named or _languages_named(decode(fences[0][1]))
        region, fences = inside, []
    if named:
        return _parsed_outline(region, named, most_errors=math.inf)
    if fences:  # a manual's examples are no reason to parse all of it
        outside = _outside(fences, data)
        is_mostly_fenced = len(outside) <= (1 - _FENCED_SHARE) * len(data)
        hinted = _languages_hinted(region.head if is_mostly_fenced else decode(outside[:HEAD]))
        outline = _parsed_outline(region, hinted, most_errors=_MOST_ERRORS_WITH_FENCES)
    else:
        outline = _parsed_outline(region, _languages_hinted(region.head), most_errors=_MOST_ERRORS)
    if outline and sum(section.size for section in outline.sections) >= _LEAST_DEFINED_SHARE * region.size:
        return outline
    return None


def _parsed_outline(region: Region, languages: list[Language], *, most_errors: float) -> Outline | None:
    if not languages:
        return None
    from ctxledger.tools.spill.outlines.parsing import parse_code  # the grammars are a library of 45 MB

    lines = RegionLines(region)
    code = parse_code(lines.lines, languages, most_errors)
    if code is None:
        return None
    sections = [_section(region, lines, definition) for definition in code.definitions]
    return Outline(f"{code.language.title} code, {plural(len(sections), 'definition')}", sections)


def _section(region: Region, lines: RegionLines, definition: "Definition") -> Section:
    *parents, name = definition.path
    dotted = ".".join(definition.path)
    return Section(
        region=region,
        start=lines.start_of(definition.first_line),
        end=lines.start_of(definition.last_line + 1),
        noun=definition.noun,
        name=name,
        label=dotted if definition.noun == "function" else f"{definition.noun} {dotted}",
        parents=parents,
        rank=definition.rank,
    )


def _outside(fences: list[re.Match[bytes]], data: bytes) -> bytes:
    """The text that is not between a pair of fences."""
    starts = [0, *(closing.end() for closing in fences[1::2])]
    ends = [*(opening.start() for opening in fences[:-1:2]), len(data)]
    return b"".join(data[start:end] for start, end in zip(starts, ends, strict=True))


def _inside_fence(region: Region, fences: list[re.Match[bytes]]) -> Region | None:
    """The content of the text's one fence, if that is nearly all of it. A cut-off result has no closing line."""
    if len(fences) not in (1, 2):
        return None
    end = region.start + fences[1].start() if len(fences) == 2 else region.end
    inside = replace(region, start=region.start + fences[0].end(), end=end)
    return inside if inside.size >= _FENCED_SHARE * region.size else None


CODE = OutlineKind(_may_be_code, _outline, is_slow=True)
