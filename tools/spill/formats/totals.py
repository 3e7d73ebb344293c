"""Tell a row that sums up others from one that only has such a name, as a company called Total does."""

import re
from functools import cached_property

from ctxledger.tools.spill.formats.groups import as_number, columns_with_subtotals, is_heading, is_total_word
from ctxledger.tools.spill.formats.header import Header, is_missing, is_value
from ctxledger.tools.text.wording import clip

# The labels are valid for both Python and RE2. A line with one of the needles may have one; no other does.
TOTAL_LABEL = (
    r"(?:(?:Grand |GRAND |grand )?(?:[Tt]otals?|TOTALS?)|[Ss]ub-?[Tt]otal|SUB-?TOTAL"
    "|(?:本(?:日|月|季|期|年|页))?(?:合|总|小|共|累)(?: |\u3000)*计|总和|汇总|总金?额)"
)
BALANCE_LABEL = (
    "(?:(?i:(?:opening|closing|beginning|starting|ending) balance|balance (?:brought|carried) forward)"
    "|期(?:初|末)余额|上(?:年|月|期)结转)"
)
LABEL_NEEDLES = (b"otal", b"OTAL", b"alance", b"ALANCE", *(word.encode() for word in ("计", "总", "余额", "结转")))

_TOTAL = re.compile(rf"[*_ ]*(?:{TOTAL_LABEL}|[Ss]um|SUM|Average|AVERAGE|平均值?)(?: ?[(（].*[)）])?[:：*_ ]*")
_TOTAL_OF_SOMETHING = re.compile(rf"[*_ ]*{TOTAL_LABEL}(?: .+|[\u4e00-\u9fff]+[:：]?)")  # as in `Total amount`
_ONLY_TOTAL = re.compile(rf"[*_ ]*{TOTAL_LABEL}[:：*_ ]*")
_BALANCE = re.compile(rf"[*_ ]*{BALANCE_LABEL}[:：*_ ]*")
_TOTAL_OR_BALANCE = re.compile(f"{_ONLY_TOTAL.pattern}|{_BALANCE.pattern}")
_DATE = re.compile(r"\d[-/年月:]\d|\.\d\d?\.")
_UNMISTAKABLE = re.compile(r"(?i)sub-?total|grand total|total for |小\s*计|本.[合累]计")
_MOST_JUDGED_LOOKALIKES = 200  # more show that the label is a category, and judging each of millions would be slow
_SHOWN_CHARS = 40


class Totals:
    """Judges the rows of one table, by what its first rows are like."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self.subtotal_columns = columns_with_subtotals(header)
        self._lookalikes = 0
        self._doubtful_label = ""

    @property
    def has_label_as_category(self) -> bool:
        """As a census has Total beside Male and Female."""
        return self._lookalikes > _MOST_JUDGED_LOOKALIKES

    def is_total(self, cells: list[str]) -> bool:
        if any(is_total_word(cells[column]) for column in self.subtotal_columns if column < len(cells)):
            return True
        return self._starts_as_total(cells) or self._is_labelled_inside(cells) or self._is_undated_balance(cells)

    def watch(self, row: list[str]) -> None:
        """For a row that was kept. If it could be a total all the same, the note names it."""
        label = _any_label(row)
        if label:
            self._lookalikes += 1
        if self._doubtful_label:
            return
        if label and (_BALANCE.fullmatch(label) or self._has_sum(self._figures(row))):
            self._doubtful_label = label
        elif self._is_footer(row):
            self._doubtful_label = row[0]

    def note(self) -> str:
        if not self._doubtful_label:
            return ""
        label = clip(self._doubtful_label, _SHOWN_CHARS)
        return f"Rows labelled {label!r} are counted as rows; leave them out if they sum up others"

    def _starts_as_total(self, cells: list[str]) -> bool:
        """As `Total,,60` does."""
        label = first_cell(cells)
        is_named = not _TOTAL.fullmatch(label)
        if is_named and not _TOTAL_OF_SOMETHING.fullmatch(label):
            return False
        figures = {column: cell.strip("*_ ") for column, cell in enumerate(cells) if cell != label}
        figures = {column: cell for column, cell in figures.items() if not is_missing(cell)}
        if not figures or not all(map(is_value, figures.values())):
            return False
        if is_named:
            return self._has_unusual_gap(cells) and (bool(_UNMISTAKABLE.search(label)) or self._has_sum(figures))
        if "" in cells or "-" in cells or cells.index(label) in self._header.typed:
            return True
        lacks_a_name = any(is_missing(cell) for column, cell in enumerate(cells) if column not in self._header.typed)
        if lacks_a_name or _UNMISTAKABLE.search(label):
            return True
        if self._first_cells_of_full_rows.count(label) > 1:
            return False
        is_bare = label.lower() in ("total", "sum")
        return not is_bare or self._has_sum(figures)

    def _is_labelled_inside(self, cells: list[str]) -> bool:
        """As `2024-01-31,,本月合计,60` is. An invoice's rows may be of the kinds Subtotal and Tax, which are data."""
        label = next(filter(_ONLY_TOTAL.fullmatch, cells), "")
        if not label or label == first_cell(cells) or not (figures := self._figures(cells)):
            return False
        if not _UNMISTAKABLE.search(label):
            return self._has_unusual_gap(cells) and self._has_sum(figures)
        return self._has_unusual_gap(cells) or (label not in self._sampled_labels and self._has_sum(figures))

    def _is_undated_balance(self, cells: list[str]) -> bool:
        """As `Closing balance,,60` is, under a column of dates."""
        return 0 in self._header.typed and bool(_BALANCE.fullmatch(cells[0]))

    def _is_footer(self, row: list[str]) -> bool:
        """Whether it has a word, in any language, where the others have a date or a number, and little else."""
        has_word = 0 in self._header.typed and not is_value(row[0]) and not is_missing(row[0])
        return has_word and bool(self._figures(row)) and self._has_unusual_gap(row)

    def _figures(self, cells: list[str]) -> dict[int, str]:
        """Its numbers, by column. Dates are not among them."""
        typed = {column: cells[column].strip("*_ ") for column in self._header.typed if column < len(cells)}
        return {column: cell for column, cell in typed.items() if is_value(cell) and not _DATE.search(cell)}

    def _has_unusual_gap(self, cells: list[str]) -> bool:
        """Whether it lacks a cell that every other row has. Otherwise `Total assets` is the name of a measure."""
        gaps = [column for column, cell in enumerate(cells[: len(self._header.names)]) if is_missing(cell)]
        others = [row for row in self._plain_rows if row != cells] if gaps else []
        return len(others) > 1 and any(not any(is_missing(row[column]) for row in others) for column in gaps)

    def _has_sum(self, figures: dict[int, str]) -> bool:
        return any(self._could_be_sum(column, cell) for column, cell in figures.items())

    def _could_be_sum(self, column: int, cell: str) -> bool:
        try:
            others = [as_number(row[column]) for row in self._plain_rows if not is_missing(row[column])]
            return min(others, default=0) < 0 or as_number(cell) >= max(others, default=0)
        except (ValueError, IndexError):
            return True

    @cached_property
    def _plain_rows(self) -> list[list[str]]:
        """The sample, without the rows that are labelled as totals or are headings."""
        rows = (row for row in self._header.sample if not _any_label(row) and not is_heading(row))
        return [row for row in rows if not _UNMISTAKABLE.search(first_cell(row))]

    @cached_property
    def _sampled_labels(self) -> set[str]:
        return set(map(_any_label, self._header.sample))

    @cached_property
    def _first_cells_of_full_rows(self) -> list[str]:
        return [first_cell(row) for row in self._header.sample if all(row)]


def first_cell(cells: list[str]) -> str:
    """The first that holds something. A total may have dashes in its other cells."""
    return next((cell for cell in cells if cell and cell != "-"), "")


def _any_label(cells: list[str]) -> str:
    if _TOTAL.fullmatch(first := first_cell(cells)):
        return first
    return next(filter(_TOTAL_OR_BALANCE.fullmatch, cells), "")
