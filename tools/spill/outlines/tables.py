"""A document's tables and sheets as sections, under the names that SQL gives them and under their titles."""

from collections.abc import Iterator

from ctxledger.tools.spill.formats.document import Document
from ctxledger.tools.spill.formats.json_value import JsonTable
from ctxledger.tools.spill.formats.tables import Table, TextTable
from ctxledger.tools.spill.outlines.sections import Region, Section
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.unicode import encode


def table_sections(document: Document, stored: Text) -> list[Section]:
    if document.text.lines != stored.lines:  # old Mac line ends
        stored = document.text
    region = Region(document.text, stored, 0, document.text.size)
    sections: list[Section] = []
    for part in document.parts:
        is_shared = len(part.tables) > 1 or part.value is not None
        for table in part.tables:
            number = f"t{len(sections) + 1}"
            name = "t" if len(document.tables) == 1 else number
            title = f" ({table.title})" if table.title else ""
            sections.append(
                Section(
                    region=region,
                    start=part.start,
                    end=part.end,
                    noun="table",
                    name=name,
                    label=f"{name}{title}: {table.count}",
                    aliases=[number, *_titles(table)],
                    table=table if is_shared else None,
                )
            )
    return sections


def _titles(table: Table) -> list[str]:
    """A title may be a heading and a JSONPath, such as `Result $.data.orders`. Either names it, as does `orders`."""
    heading, dollar, path = table.title.partition("$")
    titles = [table.title, heading.strip(), dollar + path, path.rpartition(".")[2]]
    return [title for title in titles if title]


def rows_as_text(table: Table) -> Iterator[bytes]:
    """JSON records as they were written; other rows with tabs between their cells."""
    if isinstance(table, TextTable):
        yield encode("\t".join(table.columns) + "\n")
        delimiter, quote = encode(table.dialect.delimiter), encode(table.dialect.quote)
        yield from (chunk.replace(delimiter, b"\t").replace(quote, b'"') for chunk in table.export())
        return
    if isinstance(table, JsonTable) and table.by_position:
        yield encode(f"Columns: {to_json(table.columns)}\n")
    yield from table.export()
