"""The signs of slack in a text, which are what repacking looks for.

They are apart from tools/spill/repack because a hook asks after every call, and has no time to import that.
"""

import re

DATA_START = r"""[\[{]\s*+[\[{"']|\[\s*+-?\d[\d.]*+,"""  # of JSON or a Python repr
# Before a value that starts a line, or follows a label or a tag. An indented one is inside something, such as code.
BEFORE_DATA = rf"""(?m)^(?:[^\s\[{{"'][^\n\[{{"']{{0,80}}?(?:: |>))?(?={DATA_START})"""
TABLE_RULE = r"[ |+:]*---[-|+: ]*\r?"  # the whole line under a table's header
SNAPSHOT_MARK = "[ref="  # on a node of a page snapshot


def may_have_slack(text: str) -> bool:
    """If not, repacking leaves the text as it is."""
    if SNAPSHOT_MARK in text or re.search(BEFORE_DATA, text):
        return True
    return "|" in text and bool(re.search(rf"(?m)^(?={TABLE_RULE}$).*[|+]", text))
