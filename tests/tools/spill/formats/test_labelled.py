"""Records printed as blocks of `Key: value` lines."""

import re

import pytest
from support.spills import query_text

from ctxledger.tools.spill import guard, read

GIT_LOG = "Commit history:\n" + "\n\n".join(
    f"Commit: {number:07}{'a' * 33}\nAuthor: Ann\nDate: 2025-07-27\nMessage: fix {number}\n\nAuthor: Bo\nMore.\n"
    for number in range(600)
)


def test_lines_with_no_new_key_continue_the_last_value():
    sql = "SELECT count(*) FROM t WHERE Author = 'Ann' AND Message LIKE 'fix%Author: Bo%More.'"
    assert query_text(GIT_LOG, sql) == "count\n600"


def test_a_git_log_keeps_its_outline_and_sections():
    notice = guard(GIT_LOG)
    assert "Git log, 600 commits" in notice
    assert "fix 77\n" in read(re.search(r"spill://\w+", notice)[0], section="0000077")


@pytest.mark.parametrize(
    "block",
    [
        pytest.param("From: a@example.com\nTo: b@example.com\nSubject: Hello\n\nDear Bo\n", id="mail"),
        pytest.param("INFO: started\nDEBUG: step\nERROR: stopped\n", id="log"),
        pytest.param("User: hello\nAssistant: hi\n", id="dialogue"),
        pytest.param("## Part\n\nOwner: Ann\nState: open\nDue: May\n\nSome words.\n", id="document"),
    ],
)
def test_other_text_with_labels_is_not_a_table(block):
    assert query_text("\n".join([block] * 12), "SELECT * FROM t LIMIT 1").startswith("line,text")
