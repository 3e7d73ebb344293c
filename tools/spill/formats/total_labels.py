"""The words with which tables label totals, balances and signatures, in English and both scripts of Chinese."""

import re

_ANY_SPACE = "(?: |\xa0)"  # converters write a run of spaces as non-breaking ones
_JI = "(?:计|計)"  # the character that ends most Chinese labels

# These four are valid for both Python and RE2, where `?` applies to one byte, so a Chinese character needs a group.
# A line without any of the needles has none of them.
TOTAL = (
    r"(?:(?:Grand |GRAND |grand )?(?:[Tt]otals?|TOTALS?)|[Ss]ub-?[Tt]otal|SUB-?TOTAL"
    f"|(?:合|总|總|小|共)(?: |\u3000)*{_JI}|本(?:日|月|季|期|年|页|頁)(?:合|小|累){_JI}"
    "|总和|總和|汇总|彙總|总(?:金)?额|總(?:金)?額)"
).replace(" ", _ANY_SPACE)
# As in `East Total`.
AFTER_A_NAME = f"(?: (?:[Ss]ub-?)?[Tt]otal| (?:SUB-?)?TOTAL|(?:合|总|總|小){_JI}|汇总|彙總)".replace(" ", _ANY_SPACE)
BALANCE = (
    "(?:(?i:(?:opening|closing|beginning|starting|ending) balance|balance (?:brought|carried) forward)"
    "|期(?:初|末)(?:余额|餘額)|上(?:年|月|期)(?:结转|結轉))"
).replace(" ", _ANY_SPACE)
SIGNATURE = "(?:(?:制表|制单|填表)(?:人)?(?::|：)|Prepared [Bb]y)"
_ENGLISH_NEEDLES = ("otal", "OTAL", "alance", "ALANCE", "Prepared")
_NEEDLES = (*_ENGLISH_NEEDLES, "计", "計", "总", "總", "余额", "餘額", "结转", "結轉", "制表", "制单", "填表")
NEEDLES = tuple(map(str.encode, _NEEDLES))

_OTHER_SUMMARY = "Sum|sum|SUM|Average|AVERAGE|平均值?"
# One quick search of a row's text, which spares most rows the tests of single cells below.
may_have_label = re.compile("|".join([*_NEEDLES, _OTHER_SUMMARY])).search


def _as_cell(label: str) -> re.Pattern[str]:
    """It may be bold, or end in a colon."""
    return re.compile(rf"[*_ ]*(?:{label})[:：*_ ]*")


# Each tells whether a whole cell is such a label.
is_total = _as_cell(f"{TOTAL}|.+{AFTER_A_NAME}").fullmatch
is_balance = _as_cell(BALANCE).fullmatch
is_total_or_balance = _as_cell(f"{TOTAL}|.+{AFTER_A_NAME}|{BALANCE}").fullmatch
# These are labels only at the start of a row: `Average`, `Total (EUR)`; and `Total amount`.
is_summary = _as_cell(rf"(?:{TOTAL}|{_OTHER_SUMMARY})(?: ?[(（].*[)）])?").fullmatch
is_total_of_something = _as_cell(rf"{TOTAL}(?: .+|[\u4e00-\u9fff]+)").fullmatch
starts_as_signature = re.compile(SIGNATURE).match
# No company or category is called so.
is_unmistakable = re.compile(r"(?i)sub-?total|grand\stotal|total\sfor\s|小\s*[计計]").search
