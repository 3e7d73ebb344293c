"""A result must not depend on what the process did earlier, so these compare a warm process with a fresh one."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.commands import cli
from support.conversations import assistant, step, stored, user, work

from ctxledger.tools.assemble import assemble_context
from ctxledger.tools.assemble.tool import ASSEMBLE_CONTEXT
from ctxledger.tools.core.caller import Caller


def prose(seed):
    return "".join(f"Sentence {seed}-{n} goes on for a little while. " for n in range(900))


def conversation(seed):
    """Notices whose sizes decide where the cut falls, a compaction, and a message that must be shortened."""
    history = [user("Go."), *step(0, [prose(seed)]), *work(3, 1), assistant("Next?"), user(prose(seed + 1))]
    for number in range(4, 16):
        history += step(number, [prose(seed + number)])
    return {"history": history, "window": 4000}


def in_a_fresh_process(arguments, *options):
    return json.loads(cli("assemble", "-", *options, stdin=json.dumps(arguments).encode()))


def without_warnings(result):
    return result | {"warnings": []}


@pytest.fixture
def broken_home(tmp_path):
    folder = tmp_path / "broken"
    folder.mkdir()
    (folder / "spills").write_text("a file where the store's folder should be")
    return folder


@pytest.mark.parametrize(
    "edit",
    [
        "spill: {sample_chars: 40}",
        "spill: {rules: [{match: assemble_context, sample_chars: 40}]}",
        "spill: {max_tokens: 120}",
        "assemble: {digest: 0.02}",
    ],
)
def test_a_policy_edit_takes_effect_as_in_a_fresh_process(policy, edit):
    arguments = conversation(100)
    before = assemble_context(**arguments)
    policy(edit)
    after = assemble_context(**arguments)
    assert after["stable_prefix"] != before["stable_prefix"]
    assert after == in_a_fresh_process(arguments)


def test_a_store_that_fails_later_gives_what_a_fresh_process_gives(broken_home):
    arguments = conversation(200)
    assemble_context(**arguments)
    warm = assemble_context(**arguments, home=broken_home)
    assert without_warnings(warm) == without_warnings(in_a_fresh_process(arguments, "--home", broken_home))


def test_a_store_that_failed_earlier_leaves_no_trace(broken_home):
    arguments = conversation(300)
    assemble_context(**arguments, home=broken_home)
    assert assemble_context(**arguments) == in_a_fresh_process(arguments)


def test_a_store_that_cannot_be_written_gives_a_warning_and_no_pointers(broken_home):
    result = assemble_context(**conversation(400), home=broken_home)
    assert "the spill store cannot be written" in result["warnings"][-1]
    assert {item["pointer"] for item in result["dropped"]} == {None}
    assert result["budget_report"]["total"] <= 4000


def test_each_home_gets_its_own_copy_of_what_was_cut(tmp_path):
    arguments = conversation(500)
    first = assemble_context(**arguments)
    second = assemble_context(**arguments, home=tmp_path / "other")
    assert second == first
    for pointer in {item["pointer"] for item in second["dropped"]}:
        assert stored(pointer, home=tmp_path / "other") == stored(pointer)


def test_each_host_is_recorded_as_a_maker_of_the_same_spill():
    for host in ("one", "two"):
        result = ASSEMBLE_CONTEXT(conversation(600), Caller(host=host))
    origins = Caller().store.origins(result["dropped"][-1]["pointer"].removeprefix("spill://"))
    assert {origin.host for origin in origins} == {"one", "two"}


def test_what_was_purged_is_stored_again():
    arguments = conversation(700)
    assemble_context(**arguments)
    cli("purge", "--all")
    assert prose(700) in stored(assemble_context(**arguments)["dropped"][0]["pointer"])


def test_editing_a_result_does_not_change_the_next():
    arguments = conversation(800)
    first = assemble_context(**arguments)
    expected = json.dumps(first)
    for item in (*first["dropped"], *first["stable_prefix"]):
        item.clear()
    first["warnings"].append("mine")
    assert json.dumps(assemble_context(**arguments)) == expected


def test_calls_from_several_threads_agree():
    arguments = conversation(900)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: assemble_context(**arguments), range(8)))
    assert results == [assemble_context(**arguments)] * 8
