import pytest
from support.spills import put

from ctxledger.tools.spill import read


def change(name, word):
    return f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-old\n+{word}\n"


def commit(digit, subject):
    return f"commit {digit * 40}\nAuthor: Ada\n\n    {subject}\n\n"


def rows(text, pattern, **options):
    return read(put(text), grep=pattern, **options).splitlines()[1:]


DIFF = change("a.py", "apple") + change("b.py", "pear")


def test_context_stops_at_the_end_of_the_hits_file():
    assert rows(DIFF, "apple") == ["[in a.py]", "4-@@ -1 +1 @@", "5--old", "6:+apple"]


def test_a_file_is_named_once_for_each_run_of_hits():
    assert rows(DIFF, "old|apple", context=0) == ["[in a.py]", "5:-old", "6:+apple", "[in b.py]", "11:-old"]


def test_a_hit_that_is_the_heading_is_not_named_again():
    assert rows(DIFF, "^diff.*b.py", context=0) == ["7:diff --git a/b.py b/b.py"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (DIFF.replace("diff --git", "\x1b[1mdiff --git\x1b[m"), "b.py"),
        (commit("1", "apple") + commit("2", "pear"), "commit 2222222"),
        (commit("1", "One") + commit("2", "Two") + DIFF, "b.py, commit 2222222"),
        ("==> a.txt <==\napple\n==> b.txt <==\npear\n", "b.txt"),
        ("## Stock\n| a |\n| --- |\n| apple |\n\n## 订单\n| a |\n| --- |\n| pear |\n", "订单"),
        ("Sheet: Stock\napple\nSheet: Orders\npear\n", "Orders"),
    ],
)
def test_a_hit_says_where_it_is(text, name):
    assert rows(text, "pear", context=0)[0] == f"[in {name}]"
