import pytest
from support.replies import printed_call
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill import guard, read


def added(name, lines):
    return f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -0,0 +1,{lines} @@\n" + "+x = 1\n" * lines


def commit(digit, subject):
    return f"commit {digit * 40}\nAuthor: A <a@example.test>\n\n    {subject}\n\n"


MANY = "".join(added(f"src/f{n}.py", 5000 if n == 41 else 1) for n in range(60))
LOG = commit("a", "修复") + added("a.py", 2) + commit("b", "Start") + added("a.py", 3)


def test_a_notice_lists_the_largest_change_and_leads_to_it():
    notice = guard(MANY)
    assert "src/f41.py +5000 -0" in notice
    assert printed_call(notice, "spill_read")["section"] == "src/f41.py"


def test_a_notice_says_what_it_leaves_out():
    assert "Not listed: 30 files (none changes over 1 line)" in guard(MANY)


def test_a_file_is_found_by_its_last_name():
    assert read(put(MANY), section="f7.py").partition("\n")[2] == added("src/f7.py", 1)


@pytest.mark.parametrize(
    ("diff", "entry"),
    [
        ("--- a.sql\t2025\n+++ a.sql\t2025\n@@ -1 +1 @@\n--- old\n+++ new\n", "1-5 a.sql +1 -1\n"),
        ("diff --git a/a b/a\ndeleted file mode 100644\n--- a/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n", "a +0 -1 deleted"),
        ('diff --git "a/\\344\\270\\255" "b/\\344\\270\\255"\nBinary files a and b differ\n', "中 +0 -0 binary"),
        ("diff --git a/a b/my b\nrename from a\nrename to my b\n", "my b +0 -0 renamed"),
        (LOG, "commit aaaaaaa +2 -0 修复"),
    ],
    ids=["lines like headers", "deleted", "Chinese name", "renamed", "commit"],
)  # fmt: skip
def test_the_outline_names_and_counts_each_change(diff, entry):
    assert entry in read(put(diff), section="*")


def test_a_file_in_two_commits_is_ambiguous():
    with pytest.raises(LedgerError, match=r"bbbbbbb\.a\.py"):
        read(put(LOG), section="a.py")


def test_a_commit_is_found_by_its_whole_hash():
    assert read(put(LOG), section="b" * 40).partition("\n")[2] == commit("b", "Start") + added("a.py", 3)


@pytest.mark.parametrize(
    ("old", "new", "label"),
    [
        ("None", "a.py", "a.py +0 -0 new"),
        ("a.py", "None", "a.py +0 -0 deleted"),
        ("a.py", "b.py", "b.py +0 -0 renamed"),
    ],
)
def test_paths_alone_show_what_a_commit_did_to_a_file(old, new, label):
    assert label in read(put(commit("a", "Move") + f"--- {old}\n+++ {new}\n" + added("c.py", 2)), section="*")
