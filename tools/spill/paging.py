"""Tell which blocks of a result are pages of one table."""

from io import BytesIO
from pathlib import Path

from ctxledger.tools.spill.formats.document import Document
from ctxledger.tools.spill.formats.parts import Part
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.formats.tables import Table
from ctxledger.tools.spill.notice.data import is_mostly_data
from ctxledger.tools.spill.parts import ResultPart
from ctxledger.tools.storage.blocks import Text, write_blocks

_SAMPLE = 64 * 1024  # bytes at a block's start, from which its columns are told


def group_pages(large: list[ResultPart], short: list[ResultPart], folder: Path) -> list[list[ResultPart]]:
    """The large parts in groups, each with the same columns. A short part, such as a last page, may join one.

    A resource is a file of its own, whatever its columns. `folder` is for temporary files.
    """
    blocks = sorted((part for part in [*large, *short] if not part.label), key=lambda part: part.place)
    groups = {part.place: [part] for part in large}
    if large and len(blocks) > 1:
        for pages in _with_same_columns(blocks, folder):
            large_pages = [page for page in pages if page.place in groups]
            for page in large_pages:
                del groups[page.place]
            if large_pages:
                groups[pages[0].place] = pages
    return [groups[place] for place in sorted(groups)]


def _with_same_columns(blocks: list[ResultPart], folder: Path) -> list[list[ResultPart]]:
    """The blocks that hold records, grouped as a document groups its tables."""
    file = BytesIO()
    with Text("a result", file, write_blocks([], file).block_index, folder) as scratch:
        found = [(block, table) for block in blocks if (table := _main_table(scratch.derive([_sample(block)])))]
        together = Document(scratch, [Part(0, 0, [table for _, table in found])])
        return [[block for block, table in found if table in group.tables] for group in together.groups]


def _sample(block: ResultPart) -> bytes:
    start = next(block.chunks(), b"")
    if len(start) <= _SAMPLE:
        return start
    line_end = start.rfind(b"\n", _SAMPLE // 2, _SAMPLE)
    return start[:line_end] if line_end > 0 else start[:_SAMPLE]


def _main_table(text: Text) -> Table | None:
    document = read_document(text, is_thorough=False)
    return document.main.tables[0] if document.main and is_mostly_data(document) else None
