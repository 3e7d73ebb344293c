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


def test_a_rare_key_after_an_indented_value_is_a_column():
    blocks = [f"Package: p{n}\nVersion: {n}\nDescription: short\n and more\n .\n Note: kept\n" for n in range(20)]
    blocks[15] += "Homepage: https://example.com\n"
    sql = "SELECT Package, Homepage, Description LIKE '%Note: kept' AS whole FROM t WHERE Homepage IS NOT NULL"
    assert query_text("\n".join(blocks), sql) == "Package,Homepage,whole\np15,https://example.com,true"


def test_keys_may_be_padded_as_powershell_pads_them():
    text = "".join(f"Name    : svc-{n}\r\nStatus  : Running\r\nHandles : {n}\r\nPath    :\r\n\r\n" for n in range(10))
    assert (
        query_text(text, "SELECT sum(Handles) AS n, count(Path) AS paths FROM t WHERE Status = 'Running'")
        == "n,paths\n45,0"
    )


@pytest.mark.parametrize("content", ["Traceback\n  File a.py\nValueError: bad", "Bonjour\nAttention : fragile"])
def test_a_value_keeps_a_line_that_only_looks_like_a_field(content):
    text = "".join(f"Title: t{n}\nURL: u{n}\nContent: {content if n == 1 else 'plain'}\n\n" for n in range(4))
    assert query_text(text, "SELECT Content FROM t WHERE Title = 't1'") == f'Content\n"{content}"'
