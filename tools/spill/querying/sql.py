"""Answer one SELECT: load what it names, unless the last query left that loaded, and run it."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import duckdb

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.querying.database import (
    DESCRIBED_COLUMNS,
    DatabaseContents,
    QueryDatabase,
    connect,
    duckdb_message,
)
from ctxledger.tools.spill.querying.jobs import QueryJob, QueryReply, SqlQuestion, StoredSpill
from ctxledger.tools.spill.querying.precision import AdjustedQuery
from ctxledger.tools.spill.querying.raw import ColumnChoice
from ctxledger.tools.spill.querying.results import csv_lines, json_lines
from ctxledger.tools.spill.querying.statement import SqlStatement, read_sql
from ctxledger.tools.spill.querying.to_number import provide_to_number
from ctxledger.tools.storage.blocks import last_mark

_MARKDOWN_ESCAPE = re.compile(r"\\[_*|]")  # as a model copies it from the text that it was shown
_WORD_ESCAPE = re.compile(r"(?<!\\)\\[bBwW]")
_OTHER_LETTER = r"[^\W\0-\x7f]"
# Between such a letter and an ASCII one, as in 码\b404, the boundary is what its writer meant.
_MISPLACED_BOUNDARY = re.compile(rf"(?<![A-Za-z0-9_\\])\\b{_OTHER_LETTER}|{_OTHER_LETTER}\\b(?![A-Za-z0-9_]|\\[dw])")
_ASCII_WORDS = r"In SQL, \b and \w know only ASCII. Write (^|\PL)word($|\PL) and \pL, or use spill_read's grep."
_NAMES_JSON = re.compile("->|json", re.I)
_Deliver = Callable[[Iterator[str], list[str]], QueryReply]
_kept: list[QueryDatabase] = []  # the last one, for the next question about the same tables


def run_sql(job: QueryJob, question: SqlQuestion, deliver: _Deliver) -> QueryReply:
    """`deliver` gets the lines of CSV or JSON, and the notes. It is called again if a number overflows on the way."""
    try:
        return _answer(job, question, deliver)
    except duckdb.ParserException as error:
        raise LedgerError(duckdb_message(error)) from None
    except (RecursionError, duckdb.SerializationException):
        raise LedgerError("sql is nested too deeply. Split its longest expression into steps, using WITH.") from None


def _answer(job: QueryJob, question: SqlQuestion, deliver: _Deliver) -> QueryReply:
    statement = read_sql(_parser(), question.sql)
    others = _other_spills(statement, question)
    contents = DatabaseContents(job.spill, question.path, statement.tables, others, job.max_memory)
    scratch = Path(job.scratch_file)
    database = _database_with(contents, statement.columns, scratch)
    provide_to_number(database.db, question.sql)
    notes = database.notes(statement.columns)
    if _MARKDOWN_ESCAPE.search(question.sql) and database.has_markdown:
        notes.append(r"Markdown's escapes are not part of a cell's value: write a_b for a\_b.")
    notes += _notes_on_word_patterns(statement.patterns, job.spill)
    spellings = database.spellings(statement.columns)
    reply_size = min(job.reply_limits.bytes, job.reply_limits.chars)
    query = AdjustedQuery(_parser(), question.sql, database.doubles(statement.columns))
    may_read_json = _NAMES_JSON.search(question.sql) or database.has_json(statement.columns)
    if may_read_json and database.has_long_fraction(statement.columns):
        query.keep_json_digits(database.db)
    while True:
        query.keep_places(database.db)  # a remedy may have changed them
        if question.as_json:
            lines = json_lines(database.db, query.sql)
        else:
            lines = csv_lines(database.db, query.sql, statement.shown, spellings, reply_size)
        try:
            return deliver(lines, [*notes, *query.notes])
        except duckdb.OutOfMemoryException as error:
            raise LedgerError(duckdb_message(error)) from None
        except duckdb.Error as error:
            if not query.remedy(error):
                described = _load(contents, ColumnChoice(frozenset(), leading=DESCRIBED_COLUMNS), scratch)
                raise LedgerError("\n".join([duckdb_message(error), *notes, *described.description()])) from None


def _notes_on_word_patterns(patterns: list[str], spill: StoredSpill) -> list[str]:
    r"""DuckDB's `\bcafé\b` matches cafés and not café, which nobody means."""
    if any(map(_MISPLACED_BOUNDARY.search, patterns)):
        raise LedgerError(_ASCII_WORDS)
    size = last_mark(spill.index)
    return [_ASCII_WORDS] if any(map(_WORD_ESCAPE.search, patterns)) and size.chars < size.bytes else []


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return connect(threads=1)


def _other_spills(statement: SqlStatement, question: SqlQuestion) -> tuple[StoredSpill, ...]:
    """Those that the statement uses as tables. The worker opens none that the server has not opened for the caller."""
    opened = {spill.pointer: spill for spill in question.others}
    for pointer in statement.pointers:
        if pointer not in opened:
            advice = "Write another spill as 'spill://ID', with the id from its notice."
            raise LedgerError(question.refusals.get(pointer, advice))
    return tuple(opened[pointer] for pointer in statement.pointers)


def _database_with(contents: DatabaseContents, choice: ColumnChoice, scratch: Path) -> QueryDatabase:
    """The last one is used again only where that cannot change the reply.

    Columns that the query does not use can change it in one way: by their times' offsets, which set the time zone.
    """
    if not _kept or _kept[0].contents != contents:
        return _load(contents, choice, scratch)
    last = _kept[0]
    if last.choice == choice or (last.choice.covers(choice) and not last.offsets):
        return last
    if not last.offsets and not choice.leading:
        # The earlier columns are kept, since queries tend to come back to them.
        widened = _load(contents, ColumnChoice(choice.names | last.choice.names), scratch)
        if not widened.offsets or widened.choice == choice:
            return widened
    return _load(contents, choice, scratch)


def _load(contents: DatabaseContents, choice: ColumnChoice, scratch: Path) -> QueryDatabase:
    if _kept:
        _kept.pop().db.close()
    _kept.append(QueryDatabase(contents, choice, scratch))
    return _kept[0]
