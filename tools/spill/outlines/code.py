"""Source code: which language it is in, and the outline that its parser gives."""

import math
import re
from dataclasses import replace

from ctxledger.tools.spill.outlines.languages import LANGUAGES, Language
from ctxledger.tools.spill.outlines.sections import Outline, OutlineKind, Region, RegionLines
from ctxledger.tools.text.unicode import decode
from ctxledger.tools.text.wording import plural

_FENCE = re.compile(rb"^(?:```+|~~~+) ?([\w+#]*).*\n?", re.M)
_FENCED_SHARE = 0.8  # a fence that holds this much of a text is its content; a smaller one is an example
_TOOL_OUTPUT = re.compile(r"^(?:=+ (?:FAILURES|ERRORS|test session starts) =|Traceback \(most|E   +\w)", re.M)
_MOST_PARSERS_TRIED = 4
# Tokens that the parser could not place, for each line. Macros and cut-off code give a few, and prose gives several.
_MOST_ERRORS = 0.3
_MOST_ERRORS_WITH_FENCES = 0.01  # it is more likely a manual with examples
_NEGLIGIBLE_ERRORS = 0.0002  # as where a large file is cut; the wrong parser would take seconds to do no better
_LEAST_DEFINED_SHARE = 0.1  # of the text that is in definitions


def _languages_named(name: str) -> list[Language]:
    """By a file's extension or a fence's label."""
    name = name.lower()
    return [each for each in LANGUAGES if name in (*each.extensions, each.grammar, each.title.lower())]


def _languages_of_file(region: Region) -> list[Language]:
    return _languages_named(region.file.rpartition(".")[2])


def _languages_hinted(head: str) -> list[Language]:
    """The likeliest first."""
    if _TOOL_OUTPUT.search(head):  # test runners quote whole functions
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
    fences = list(_FENCE.finditer(region.read()))
    if inside := _inside_fence(region, fences):
        named = named or _languages_named(decode(fences[0][1]))
        region, fences = inside, []
    if named:
        return _parsed_outline(region, named, most_errors=math.inf)
    outline = _parsed_outline(
        region, _languages_hinted(region.head), most_errors=_MOST_ERRORS_WITH_FENCES if fences else _MOST_ERRORS
    )
    if outline and sum(section.size for section in outline.sections) >= _LEAST_DEFINED_SHARE * region.size:
        return outline
    return None


def _parsed_outline(region: Region, languages: list[Language], *, most_errors: float) -> Outline | None:
    """By the parser that finds the fewest errors, unless even that finds too many for each line."""
    from ctxledger.tools.spill.outlines.definitions import ParsedCode  # the grammars are a library of 45 MB

    lines = RegionLines(region)
    best = None
    for language in languages:
        parsed = ParsedCode(lines, language)
        if best is None or parsed.errors < best.errors:
            best = parsed
        if best.errors <= _NEGLIGIBLE_ERRORS * len(lines.lines):
            break
    if best is None or best.errors > most_errors * len(lines.lines):
        return None
    sections = best.sections(region)
    return Outline(f"{best.language.title} code, {plural(len(sections), 'definition')}", sections)


def _inside_fence(region: Region, fences: list[re.Match[bytes]]) -> Region | None:
    """The content of the text's one fence, if that is nearly all of it. A cut-off result has no closing line."""
    if len(fences) not in (1, 2):
        return None
    end = region.start + fences[1].start() if len(fences) == 2 else region.end
    inside = replace(region, start=region.start + fences[0].end(), end=end)
    return inside if inside.size >= _FENCED_SHARE * region.size else None


CODE = OutlineKind(_may_be_code, _outline, is_slow=True)
