import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory import forget, read, search, write
from ctxledger.tools.memory.store import memory_in
from ctxledger.tools.memory.tools import MEMORY_FORGET


def test_writing_a_key_again_replaces_its_entry():
    first = write("Deploys go out on Monday.", key="day").entry
    assert write("Deploys go out on Friday.", key="day").replaced == first
    assert [entry.text for entry in search("deploy monday").entries] == ["Deploys go out on Friday."]


def test_a_superseded_value_can_still_be_read():
    first = write("Monday", key="day").entry
    write("Friday", key="day")
    assert [entry.id for entry in read("day").others] == [first.id]
    assert not read(first.id).entry.current


def test_only_an_exact_repeat_changes_nothing():
    outcomes = [write("Use tabs."), write("Use tabs."), write("Use tabs.", tags=["go"]), write("Use tabs!")]
    assert [outcome.changed for outcome in outcomes] == [True, False, True, True]


def test_in_a_thread_only_the_last_entry_can_be_repeated():
    assert [write(text, thread="chat").changed for text in ("ok", "ok", "and?", "ok")] == [True, False, True, True]


def test_the_projects_key_comes_before_the_global_one():
    write("ours", key="port")
    write("everyone's", key="port", scope="global")
    assert read("port").entry.text == "ours"


def test_forgetting_a_key_takes_its_history():
    first = write("Monday", key="day").entry
    write("Friday", key="day")
    assert [entry.id for entry in forget("day").others] == [first.id]
    with pytest.raises(LedgerError, match="No memory"):
        read(first.id)


def test_forgetting_a_superseded_value_leaves_the_current_one():
    first = write("Monday", key="day").entry
    write("Friday", key="day")
    assert forget(first.id).others == []
    assert read("day").entry.text == "Friday"


def test_forgetting_removes_the_text_from_the_files_that_another_process_has_open(launch, home):
    other = launch("serve")
    for number in range(300):
        write(f"xyzzyplugh {number}" if number % 100 == 5 else f"note {number}", key=f"k{number % 100}")
    assert "xyzzyplugh" in other.text("memory_search", query="xyzzyplugh")
    assert "2 earlier" in MEMORY_FORGET({"id": "k5"}, Caller())
    assert "No match in 99" in other.text("memory_search", query="xyzzyplugh")
    assert not any(b"zzyplugh" in path.read_bytes() for path in home.glob("memory.db*"))


def test_no_acknowledged_write_is_lost_when_three_writers_are_killed(launch, home):
    def write_until_killed(writer):
        host = launch("serve")
        host.text("memory_write", text="first", key=f"{writer}-first")
        for number in range(150):
            key = f"{writer}-{number}"
            params = {"name": "memory_write", "arguments": {"text": "x", "key": key}}
            host.send({"id": key, "method": "tools/call", "params": params})
        replies = [host.receive() for _ in range(random.Random(writer).randrange(20, 100))]
        host.process.kill()
        assert not any(reply["result"]["isError"] for reply in replies)
        return {reply["id"] for reply in replies}

    with ThreadPoolExecutor(3) as pool:
        acknowledged = set().union(*pool.map(write_until_killed, range(3)))
    assert acknowledged <= {entry.key for entry in memory_in("", home, "").entries()}
