"""The worker process that finds a spill's best rows and passages, under the same limits as a query."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.brief.pieces import LEAST_RELEVANCE, Findings, Piece
from ctxledger.tools.assemble.brief.relevance import query_words
from ctxledger.tools.assemble.brief.rows import extent_of, header_of, row_lines, tables_of_rows, written_at
from ctxledger.tools.assemble.brief.spills import SearchJob, SearchReply
from ctxledger.tools.core.worker_loop import answer_jobs
from ctxledger.tools.search.analyser import terms
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.spill.formats.tables import Table
from ctxledger.tools.spill.querying.heading_paths import HeadingPaths
from ctxledger.tools.spill.querying.paragraphs import ByteRange
from ctxledger.tools.spill.querying.passages import Passage, completed, place_of, ranked_passages, readable
from ctxledger.tools.storage.blocks import Spill, write_blocks
from ctxledger.tools.text.files import private_opener
from ctxledger.tools.text.unicode import encode
from ctxledger.tools.text.wording import call, clip

# What is left of a score for each identifier that the best match has and it lacks. A row with another id is about
# another thing, while a passage may explain what the identifier names.
_ROW_WITHOUT_IDENTIFIER = 0.25
_PASSAGE_WITHOUT_IDENTIFIER = 0.5
_MOST_ROWS = 10  # of one table; more would crowd out other sources, and look like all that match
_LONGEST_TITLE = 60
_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


class _Search:
    def __init__(self, job: SearchJob, spill: Spill) -> None:
        self._job = job
        self._spill = spill
        self._document = read_document(spill, is_thorough=True)
        self._tables = [table for part in self._document.parts for table in tables_of_rows(part)]
        self._first_lines: list[int] = []  # of each table, among the rows
        self._keyed: set[Table] = set()  # those whose first column tells their rows apart
        self._sampled: dict[Table, int] = defaultdict(int)  # how many rows each has given
        self._found = Findings()

    def findings(self) -> Findings:
        found, document, pointer = self._found, self._document, self._job.spill.pointer
        found.more = call("spill_read", id=pointer, grep="WORD")
        if self._tables:
            found.rankings.append(self._rows())
            found.rankings.append(self._matching_columns())
            found.more += f"; count or sum with {call('spill_query', id=pointer, sql='SELECT …')}"
        found.rankings.append(self._passages())
        notes = [document.caveat(), *document.problems, *document.table_notes(self._tables)]
        found.notes[:0] = filter(None, notes)
        return found

    def _rows(self) -> list[Piece]:
        with self._scratch(self._numbered_rows()) as rows:
            question, passages = ranked_passages(rows, self._job.query)
            numbers: set[int] = set()
            for start, end in (passage.extent for passage in passages):
                numbers.update(range(rows.position(start).line, rows.position(end - 1).line + 1))
            lines = dict(_lines(rows, sorted(numbers)))
        # A row's number stands in for its first byte.
        judged = [question.judge(line, number) for number, line in lines.items()]
        matching = sorted((row for row in judged if row.score), key=lambda row: row.merit, reverse=True)
        self._found.matches += len(matching)
        pieces = []
        for row, score in _strong(matching, _ROW_WITHOUT_IDENTIFIER):
            line = row.extent.start
            index = bisect_right(self._first_lines, line) - 1
            if self._sampled[self._tables[index]] < _MOST_ROWS:
                self._sampled[self._tables[index]] += 1
                pieces.append(self._row(index, line, lines[line], score))
        return pieces

    def _matching_columns(self) -> list[Piece]:
        """A table that gave no row may still answer "Which order has the largest amount?", through a query."""
        words = query_words(self._job.query)
        pieces = []
        for table in self._tables:
            held = words.intersection(terms(_columns(table), keep_common=True))
            if held and not self._sampled[table]:
                heading = f"{self._label(table)}. {self._how_to_query(table)}"
                about = f"{self._spill.id} {self._document.name_of(table)}"  # two tables may have the same columns
                pieces.append(
                    Piece(text=_columns(table), place="columns", score=len(held), heading=heading, about=about)
                )
        self._found.matches += len(pieces)
        return sorted(pieces, key=lambda piece: piece.score, reverse=True)

    def _label(self, table: Table) -> str:
        title = f" ({clip(table.title, _LONGEST_TITLE)})" if table.title else ""
        return f"table {self._document.name_of(table)}{title}, {table.count}"

    def _how_to_query(self, table: Table) -> str:
        sql = f"SELECT … FROM {self._document.name_of(table)}"
        return f"Count, sum or sort with {call('spill_query', id=self._job.spill.pointer, sql=sql)}"

    def _numbered_rows(self) -> Iterator[bytes]:
        line = 1
        for table in self._tables:
            self._first_lines.append(line)
            keys = set()
            for row in row_lines(table):
                keys.add(hash(_first_cell(row)))
                line += 1
                yield encode(row + "\n")
            if len(keys) == line - self._first_lines[-1]:
                self._keyed.add(table)

    def _row(self, index: int, line: int, data: bytes, score: float) -> Piece:
        table, text = self._tables[index], readable(data).rstrip("\n")
        # Said of any rows, since the shortlist, the cut-off and the window may each leave out some that match.
        sample = f"The rows below are only a sample. {self._how_to_query(table)}"
        more = f'From row N on: sql="FROM {self._document.name_of(table)} LIMIT 9 OFFSET N"'
        return Piece(
            text=text,
            place=f"row {line - self._first_lines[index]}",
            score=score,
            heading=f"{self._label(table)}. {sample}. {more}\n{header_of(table)}".rstrip(),
            order=line,
            about=_columns(table),
            is_row=True,
            row_key=_first_cell(text) if table in self._keyed else "",
        )

    def _passages(self) -> list[Piece]:
        spill, taken = self._spill, self._ranges_of_rows()
        if not taken:
            return self._passages_in(spill, [])
        if not _outside(ByteRange(0, spill.size), taken):
            return []
        with self._scratch(_blanked(spill, taken)) as prose:
            return self._passages_in(prose, taken)

    def _passages_in(self, prose: Spill, taken: list[ByteRange]) -> list[Piece]:
        """`prose` has each byte in the place that it has in the spill. No byte is given twice."""
        spill = self._spill
        headings = HeadingPaths(spill)
        question, passages = ranked_passages(prose, self._job.query, headings)
        strong = _strong(passages, _PASSAGE_WITHOUT_IDENTIFIER)
        more = call("spill_read", id=self._job.spill.pointer).removesuffix(")")
        heading = f"read on: {more}, char_offset=CHAR)" if spill.long_lines else f"read on: {more}, offset=LINE)"
        pieces = []
        for passage, score in strong:
            whole = completed(prose, passage, question)
            for extent in _outside(whole.extent, taken):
                data = spill.read(extent.start, extent.end - extent.start)
                if question.weight_in(data):
                    taken.append(extent)
                    text = readable(data).rstrip()
                    place = place_of(spill, whole._replace(extent=extent), text, headings)
                    pieces.append(Piece(text=text, place=place, score=score, heading=heading, order=extent.start))
        self._found.matches += len(pieces) + len(passages) - len(strong)
        return pieces

    def _ranges_of_rows(self) -> list[ByteRange]:
        ranges: list[ByteRange] = []
        hides_text = False
        for part in self._document.parts:
            tables = tables_of_rows(part)
            exact = [extent for table in tables if (extent := written_at(table, part, self._spill))]
            if len(exact) == len(tables):
                ranges += exact
            elif len(tables) == len(part.tables) and not (part.value and part.value.strings):
                ranges.append(extent_of(part, self._document, self._spill))
                hides_text |= bool(part.value and part.value.facts) or any(table.remarks() for table in tables)
        if hides_text:
            self._found.notes.append("Fields or remarks beside its rows were not searched")
        return sorted(ranges)

    def _scratch(self, chunks: Iterable[bytes]) -> Spill:
        with open(self._job.scratch_file, "wb", opener=private_opener) as file:
            written = write_blocks(chunks, file)
        return Spill(self._spill.id, Path(self._job.scratch_file), written.block_index)


def _columns(table: Table) -> str:
    return ",".join(table.columns)


def _first_cell(row: str) -> str:
    return row.partition(",")[0].lstrip("[{")


def _lines(text: Spill, numbers: list[int]) -> Iterator[tuple[int, bytes]]:
    """The lines with these numbers, which are in order. Each block is split once."""
    wanted = set(numbers)
    first, rest = 1, b""
    for _, block in text.blocks():
        *lines, rest = (rest + block).split(b"\n")
        for number in sorted(wanted.intersection(range(first, first + len(lines)))):
            yield number, lines[number - first]
        first += len(lines)


def _strong(ranked: list[Passage], penalty: float) -> list[tuple[Passage, float]]:
    """Those that are not noise beside the first, each with one score for its words and its identifiers."""
    scored = [(each, each.score * penalty ** (ranked[0].identifiers - each.identifiers)) for each in ranked]
    return [(each, min(score, ranked[0].score)) for each, score in scored if score >= LEAST_RELEVANCE * ranked[0].score]


def _outside(extent: ByteRange, taken: list[ByteRange]) -> list[ByteRange]:
    """What is left of an extent."""
    left, position = [], extent.start
    for start, end in sorted(each for each in taken if each.start < extent.end and each.end > extent.start):
        if start > position:
            left.append(ByteRange(position, start))
        position = max(position, end)
    if position < extent.end:
        left.append(ByteRange(position, extent.end))
    return left


def _blanked(spill: Spill, ranges: list[ByteRange]) -> Iterator[bytes]:
    """The spill with spaces in these ranges."""
    position = 0
    for start, end in [*_outside(ByteRange(0, spill.size), ranges), ByteRange(spill.size, spill.size)]:
        yield from (chunk.translate(_BLANKS) for chunk in spill.chunks(position, start))
        yield from spill.chunks(start, end)
        position = end


def _answer(job: SearchJob) -> SearchReply:
    try:
        with job.spill.open() as spill:
            return SearchReply(findings=_Search(job, spill).findings())
    except LedgerError as error:
        return SearchReply(error=str(error))
    except Exception as error:
        return SearchReply(error=f"The search failed: {error!r}. Use spill_read.")


if __name__ == "__main__":
    answer_jobs(SearchJob, _answer)
