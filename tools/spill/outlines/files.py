"""Several files in one result, each with the outline of its own kind inside it."""

from collections.abc import Callable
from dataclasses import replace

from ctxledger.tools.spill.formats.files import find_files
from ctxledger.tools.spill.outlines.sections import Outline, Region, Section, path_endings
from ctxledger.tools.text.wording import plural


def outline_files(region: Region, outline_file: Callable[[Region], Outline | None], reach: int) -> Outline | None:
    """Every file is listed, but only those that end in the first `reach` bytes are looked into."""
    files = find_files(region.text)
    if not files:
        return None
    outline = Outline(plural(len(files), "file"), [])
    for file in files:
        outline.sections.append(
            Section(
                region=region,
                start=file.heading_start,
                end=file.end,
                noun="file",
                name=file.name,
                label=file.name,
                aliases=path_endings(file.name),
            )
        )
        if file.end > reach:
            continue
        if inner := outline_file(replace(region, start=file.start, end=file.end, file=file.name)):
            for section in inner.sections:
                section.parents.insert(0, file.name)
                section.rank += 1
            outline.sections += inner.sections
    if files[-1].end > reach:
        outline.title += " (not all are outlined inside)"
    return outline
