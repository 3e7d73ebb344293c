"""Which sections a name means, and which name means just one section."""

import re
from difflib import get_close_matches

from ctxledger.tools.spill.outlines.sections import Section

_AT_PLACE = re.compile(r"(?P<name>.*)@(?P<place>\d{1,12})(?::(?P<number>[1-9]\d{0,5}))?", re.S)
_WORD = re.compile(r"\w+")
_IN_A_WORD = r"\w'’+#-"
_LEAST_LIKENESS = 0.5
_LONGEST_COMPARED = 100  # characters; comparing takes quadratic time


def sections_named(sections: list[Section], name: str) -> list[Section]:
    """The best matches. `name@12` is the one of them that starts at line 12, and `name@12:2` the second there."""
    for matches in (_is_exactly, _is_also_called, _is_loosely, _starts_as):
        if found := [section for section in sections if matches(section, name)]:
            return found
    if placed := _AT_PLACE.fullmatch(name):
        number = int(placed["number"] or 1)
        return _named_at(sections, placed["name"], int(placed["place"]))[number - 1 : number]
    return []


def headings_that_mention(sections: list[Section], name: str) -> list[Section]:
    """The last resort: `Chapter 2` is in `Chapter 2: Setting up`, but `1.2` is in neither `1.2.3` nor `1.2-rc`."""
    if not _words(name):
        return []
    whole = rf"(?<![{_IN_A_WORD}])(?<!\d\.){re.escape(name.strip())}(?![{_IN_A_WORD}]|\.\d)"
    headings = [section for section in sections if section.noun == "heading"]
    mentioning = [heading for heading in headings if re.search(whole, heading.name, re.I)]
    opening = [heading for heading in mentioning if re.match(rf"\W*{whole}", heading.name, re.I)]
    return opening or mentioning


def _named_at(sections: list[Section], name: str, place: int) -> list[Section]:
    named = [section for section in sections if _is_also_called(section, name) or _is_loosely(section, name)]
    return [section for section in named if section.place() == place]


def _is_exactly(section: Section, name: str) -> bool:
    return name == section.full_name


def _is_also_called(section: Section, name: str) -> bool:
    return name in (section.name, section.label) or name in section.aliases


def _is_loosely(section: Section, name: str) -> bool:
    """Whatever the case and punctuation, and after any of its parents: `store::get()` means `app.Store.get`."""
    wanted = _words(name)
    if not wanted or _AT_PLACE.fullmatch(name):
        return False
    if wanted[0] in ("def", "ref", section.noun) and wanted[1:] == _words(section.name):
        return True
    if any(wanted == _words(other) for other in (section.label, *section.aliases)):
        return True
    return len(wanted) >= len(_words(section.name)) and _words(section.full_name)[-len(wanted) :] == wanted


def _starts_as(section: Section, name: str) -> bool:
    """A notice cuts a long name short, with an ellipsis."""
    start = name.removesuffix("…")
    return start != name and (section.name.startswith(start) or section.label.startswith(start))


def _words(name: str) -> list[str]:
    return _WORD.findall(name.casefold())


def unique_name(sections: list[Section], section: Section) -> str:
    """A short name that means this one of the sections and no other."""
    for name in (section.name, ".".join([*section.parents[-1:], section.name])):
        if sections_named(sections, name) == [section]:
            return name
    placed = f"{section.name}@{section.place()}"
    number = _named_at(sections, section.name, section.place()).index(section) + 1
    return placed if number == 1 else f"{placed}:{number}"


def sections_near(sections: list[Section], name: str, most: int) -> list[Section]:
    """Those whose names contain this one, and then those that are spelt like it."""
    wanted = name.casefold()[:_LONGEST_COMPARED]
    near = [section for section in sections if wanted in section.label.casefold()][:most]
    spellings: dict[str, Section] = {}
    for section in sections:
        qualified = ".".join([*section.parents[-1:], section.name])
        for spelling in (section.name, qualified, *section.aliases[-1:]):
            spellings.setdefault(spelling.casefold()[:_LONGEST_COMPARED], section)
    near += (spellings[spelling] for spelling in get_close_matches(wanted, spellings, most, _LEAST_LIKENESS))
    return list(dict.fromkeys(near))[:most]
