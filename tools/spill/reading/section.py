"""What `section` asks for: one named section of a spill, or the list of them all."""

from collections.abc import Iterator
from functools import cached_property

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.formats.document import Document
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.outlines.find import find_outline
from ctxledger.tools.spill.outlines.names import headings_that_mention, sections_named, sections_near, unique_name
from ctxledger.tools.spill.outlines.sections import Outline, Section
from ctxledger.tools.spill.outlines.tables import rows_as_text, table_sections
from ctxledger.tools.spill.reading.pages import Excerpt
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.unicode import encode, sendable
from ctxledger.tools.text.wording import call, clip

_ALL = "*"
_MOST_CANDIDATES = 12
_MOST_NEAR = 5
_LONGEST_NAME = 80  # in a header or an error
_LONGEST_LISTED = 300


def find_excerpt(spill: Spill, name: str) -> Excerpt:
    contents = _Contents(spill)
    if name == _ALL:
        return contents.full_outline()
    return contents.section(name)


class _Contents:
    def __init__(self, spill: Spill) -> None:
        self._spill = spill

    @cached_property
    def _document(self) -> Document:
        return read_document(self._spill, is_thorough=True)

    def _outlines(self) -> Iterator[Outline]:
        """The text's own first: most names are found there, and then no table needs to be read."""
        if outline := find_outline(self._spill, is_thorough=True):
            yield outline
        if self._document.tables:
            yield Outline("Tables", table_sections(self._document, self._spill))
        for string in (string for value in self._document.values for string in value.strings):
            if outline := find_outline(string.document.text, is_thorough=True, json_path=string.path):
                outline.title += f" in {string.path}"
                for section in outline.sections:
                    section.parents.insert(0, string.path)
                yield outline

    def full_outline(self) -> Excerpt:
        lines = []
        for outline in self._outlines():
            reach = f" up to {outline.read_up_to}" if outline.read_up_to else ""
            unit = "char" if outline.sections[0].is_placed_by_chars else "line"
            lines.append(f"{outline.title}{reach}, by {unit}:")
            lines += (f"{_extent(section)} {clip(section.label, _LONGEST_LISTED)}" for section in outline.listed)
        if not lines:
            raise self._no_sections()
        text = self._spill.derive(encode(line + "\n") for line in lines)
        return Excerpt(text, 0, text.size, "the outline")

    def section(self, name: str) -> Excerpt:
        outlines: list[Outline] = []
        sections: list[Section] = []
        found: list[Section] = []
        for outline in self._outlines():
            outlines.append(outline)
            sections += outline.sections
            found += sections_named(outline.sections, name)
            # Strings are equals, so a name that two of them have is ambiguous.
            if found and not found[0].region.json_path:
                break
        found = found or headings_that_mention(sections, name)
        if not found:
            raise self._unknown(name, outlines, sections)
        if len(found) > 1:
            raise _ambiguous(name, found)
        return self._excerpt(found[0], sections, name)

    def _excerpt(self, section: Section, sections: list[Section], name: str) -> Excerpt:
        title = f"{section.noun} {_quoted(section.name)}"
        if section.parents:
            title += f" in {_quoted(section.parents[-1])}"
        if section.region.json_path:
            title += f", counted within {section.region.json_path}"
        note = _namesakes(section, sections) if name == section.name else ""
        if section.noun == "table" or section.region.json_path:
            note = self._document.caveat()
        if section.table:
            rows = self._spill.derive(rows_as_text(section.table))
            note = "; ".join(filter(None, [note, *section.table.notes()]))
            return Excerpt(rows, 0, rows.size, f"the rows of {title}", note)
        region = section.region
        if region.text is region.stored:
            return Excerpt(region.text, section.start, section.end, title, note)
        start = region.stored.line_start(region.line_of(section.start))
        end = region.stored.line_start(region.line_of(section.end - 1) + 1)
        if section.end == region.text.size:  # the text without its line numbers may stop short of the stored one
            end = region.stored.size
        return Excerpt(region.stored, start, end, title, note)

    def _unknown(self, name: str, outlines: list[Outline], sections: list[Section]) -> LedgerError:
        if not sections:
            return self._no_sections()
        message = f"No section is named {_quoted(name)}."
        if near := sections_near(sections, name, _MOST_NEAR):
            message += f" Near: {', '.join(_quoted(unique_name(sections, section)) for section in near)}."
        if reach := next((outline.read_up_to for outline in outlines if outline.read_up_to), ""):
            message += f" The outline stops at {reach}; use grep past it."
        return LedgerError(f"{message} {call('spill_read', id=self._spill.id, section=_ALL)} lists all.")

    def _no_sections(self) -> LedgerError:
        return LedgerError(f"spill://{self._spill.id} has no sections. Read it with offset, grep or search.")


def _ambiguous(name: str, found: list[Section]) -> LedgerError:
    lines = [f"{_quoted(name)} names {len(found):,} sections. Give one of these as section:"]
    for section in found[:_MOST_CANDIDATES]:
        label = clip(section.label, _LONGEST_NAME)
        if section.parents and section.parents[-1] not in label:
            label += f" in {clip(section.parents[-1], _LONGEST_NAME)}"
        lines.append(f"{to_json(unique_name(found, section))} ({_extent(section)} {label})")
    if len(found) > _MOST_CANDIDATES:
        lines.append(f'… {len(found) - _MOST_CANDIDATES:,} more; section="*" lists all.')
    return LedgerError(sendable("\n".join(lines)))


def _namesakes(section: Section, sections: list[Section]) -> str:
    """`run` means the function of that name, but the reader may have wanted a method."""
    others = [other for other in sections if other.name == section.name and other is not section]
    if not others:
        return ""
    example = _quoted(unique_name([section, *others], others[0]))
    return f"{len(others):,} more of this name, such as {example}"


def _extent(section: Section) -> str:
    last_byte = section.end if section.is_placed_by_chars else section.end - 1
    return f"{section.place()}-{section.place(last_byte)}"


def _quoted(name: str) -> str:
    return sendable(to_json(clip(name, _LONGEST_NAME)))
