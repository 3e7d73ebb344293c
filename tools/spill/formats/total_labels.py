"""The words with which tables label totals and balances, in English and Chinese."""

import re

# These three are valid for both Python and RE2. A line without any of the needles has none of them.
TOTAL = (
    r"(?:(?:Grand |GRAND |grand )?(?:[Tt]otals?|TOTALS?)|[Ss]ub-?[Tt]otal|SUB-?TOTAL"
    "|(?:合|总|小|共)(?: |\u3000)*计|本(?:日|月|季|期|年|页)(?:合|小|累)计|总和|汇总|总金?额)"
)
AFTER_A_NAME = "(?: (?:[Ss]ub-?)?[Tt]otal| (?:SUB-?)?TOTAL|(?:合|总|小)计|汇总)"  # as in `East Total`
BALANCE = (
    "(?:(?i:(?:opening|closing|beginning|starting|ending) balance|balance (?:brought|carried) forward)"
    "|期(?:初|末)余额|上(?:年|月|期)结转)"
).replace(" ", "(?: |\xa0)")
NEEDLES = (b"otal", b"OTAL", b"alance", b"ALANCE", *(word.encode() for word in ("计", "总", "余额", "结转")))


def _as_cell(label: str) -> re.Pattern[str]:
    """It may be bold, or end in a colon."""
    return re.compile(rf"[*_ ]*(?:{label})[:：*_ ]*")


# Each tells whether a whole cell is such a label.
is_total = _as_cell(f"{TOTAL}|.+{AFTER_A_NAME}").fullmatch
is_balance = _as_cell(BALANCE).fullmatch
is_total_or_balance = _as_cell(f"{TOTAL}|.+{AFTER_A_NAME}|{BALANCE}").fullmatch
# These are labels only at the start of a row: `Average`, `Total (EUR)`; and `Total amount`.
is_summary = _as_cell(rf"(?:{TOTAL}|[Ss]um|SUM|Average|AVERAGE|平均值?)(?: ?[(（].*[)）])?").fullmatch
is_total_of_something = _as_cell(rf"{TOTAL}(?: .+|[\u4e00-\u9fff]+)").fullmatch
# No company or category is called so.
is_unmistakable = re.compile(r"(?i)sub-?total|grand total|total for |小\s*计").search
