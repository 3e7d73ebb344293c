"""What changed between two spills."""

import json
import random
import re

import pytest
from support.commands import cli_here
from support.replies import numbered, printed_call
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill import read
from ctxledger.tools.spill.reading import changes


def diff(old, new, **arguments):
    return read(put(new), diff=f"spill://{put(old)}", **arguments)


def orders(count, paid=()):
    return [{"id": n, "user": {"name": "李"}, "status": "paid" if n in paid else "open"} for n in range(count)]


def test_a_changed_line_is_shown_with_its_place_and_the_counts():
    expected = "[1 line added and 1 removed in 1 place, 2 unchanged]\n@@ line 2\n-b\n+乙"
    assert diff("a\nb\nc\n", "a\n乙\nc\n") == expected


def test_the_command_gives_the_same_reply():
    assert cli_here("read", put("a\nc\n"), "--diff", put("a\nb\n")).strip() == diff("a\nb\n", "a\nc\n")


def test_a_spill_does_not_differ_from_itself():
    assert diff("a", "a").startswith("[no change")


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_json_on_one_line_is_compared_by_whole_records(separators):
    old, new = (json.dumps(orders(20_000, paid), separators=separators) for paid in ([], [15_000]))
    header, _, removed, added = diff(old, new).split("\n")
    assert header == "[1 piece added and 1 removed in 1 place, 19,999 unchanged]"
    assert json.loads(removed.strip("-, ")) == orders(15_001)[-1]
    assert json.loads(added.strip("+, "))["status"] == "paid"


def test_a_change_in_indented_json_names_its_record():
    old, new = (json.dumps(orders(50, paid), indent=2) for paid in ([], [7]))
    assert ', in "id": 7,\n' in diff(old, new)


def test_a_change_deep_in_an_undivided_line_is_shown():
    assert "xAFTERy" in diff("x" * 9000 + "y" * 9000, "x" * 9000 + "AFTER" + "y" * 9000)


def test_a_snapshots_renumbered_refs_are_not_changes():
    def snapshot(names):
        return "- list [ref=e1]:\n" + "".join(f'  - link "{name}" [ref=e{n}]\n' for n, name in enumerate(names, 2))

    header, *rows = diff(snapshot(range(500)), snapshot(["new", *range(500)])).split("\n")
    assert "refs are not compared" in header
    assert rows == ["@@ line 2, in - list [ref=e1]:", '+  - link "new" [ref=e2]']


def test_the_next_calls_lead_through_every_change():
    old = numbered(3000)
    arguments = {"id": put(old.replace("0 of", "0 OF")), "diff": put(old)}
    replies = []
    while arguments:
        replies.append(read(**arguments))
        arguments = printed_call(replies[-1], "spill_read")
    assert re.findall(r"\+entry number (\d+)", "".join(replies)) == [str(n) for n in range(10, 3001, 10)]
    assert max(len(reply.encode()) for reply in replies) <= 8000


def test_an_insertion_longer_than_a_window_is_one_change_that_says_what_it_leaves_out():
    old = numbered(20_000)
    reply = diff(old, "".join(f"new {n}\n" for n in range(30_000)) + old)
    assert reply.startswith("[30,000 lines added and 0 removed in 1 place, 20,000 unchanged]")
    assert reply.endswith("[29,800 more + not shown; all start at line 1]")


def test_a_small_limit_is_kept():
    assert len(diff("a" * 900, "b" * 900, max_chars=200)) <= 200


def test_an_unknown_older_spill_is_an_error():
    with pytest.raises(LedgerError, match="There is no spill://abc"):
        read(put("a"), diff="spill://abc")


def test_the_changes_turn_the_old_text_into_the_new_across_windows(monkeypatch):
    monkeypatch.setattr(changes, "_WINDOW", 8)
    monkeypatch.setattr(changes, "_SETTLED", 4)
    chance = random.Random(1)
    for _ in range(60):
        old, new = ("".join(chance.choices("ab\n\n", k=chance.randrange(150))) for _ in range(2))
        with Caller().open(put(old)) as before, Caller().open(put(new)) as after:
            hunks = changes.compare(before, after).hunks
        for hunk in reversed(hunks):
            old = old[: hunk.removed.start] + new[hunk.added.start : hunk.added.end] + old[hunk.removed.end :]
        assert old == new


def test_a_change_deep_in_a_long_line_is_shown_though_lines_are_added_after_it():
    old, new = put("a" * 5000 + "X\n"), put("a" * 5000 + "Y\nmore\n")
    assert "aY\n+more" in read(new, diff=old)


def test_a_line_that_only_gains_a_line_end_shows_it():
    assert read(put("a\nb\n"), diff=put("a\nb")).splitlines()[-2:] == ["-b", "+b\\n"]


def test_a_diff_repeats_that_the_new_data_is_partial():
    rows = "id,name\n1,tea\n2,oil\n"
    reply = read(put(rows + "（结果已截断）\n"), diff=put(rows + "3,rice\n"))
    assert "Note: The data may be partial" in reply


@pytest.mark.parametrize(
    "written",
    [
        repr,
        lambda rows: json.dumps({"rows": rows, "ok": True}),
        lambda rows: "[\n" + ",\n".join(map(repr, rows)) + "\n]",
    ],
    ids=["repr", "wrapped", "one a line"],
)
def test_records_added_at_the_ends_leave_their_neighbours_unchanged(written):
    rows = orders(2000)
    assert "added and 0 removed in 2 places" in diff(written(rows[1:-1]), written(rows))
