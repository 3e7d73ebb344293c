"""A script's limits, and cancelling it."""

import pytest
from support.commands import not_under_wine
from support.doors import DOORS
from support.scripts import script_policy
from support.waiting import descendants, eventually, survivors

LIMITS = {"max_memory": "8MB", "max_calls": 3, "max_output": 1000, "timeout": "50s"}


@pytest.fixture(scope="module")
def host(launch_shared):
    return launch_shared("serve", policy=script_policy(script=LIMITS))


@pytest.fixture
def hasty(host):
    host.text("tool_call", name="a/look")  # so that its start takes none of a script's time
    host.set_policy(script_policy(script=LIMITS | {"timeout": "1s"}))
    yield host
    host.set_policy(script_policy(script=LIMITS))


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("'x' * 10**7", "MemoryError"),
        ("for _ in range(4): call('a/look')", "may make 3 calls"),
        ("call('a/look', [{}] * 4)", "may make 3 calls"),
        ("while True: print('x')", "output limit"),
        ("x = [1]\nfor _ in range(60): x = [x, x]\nx", "output limit"),
        ("x = [1]\nfor _ in range(60): x = [x, x]\ncall('a/look', {'x': x})", "a quarter of"),
        ("call('a/look', {'text': 'x', 'times': 2100000})", "The call ran, but"),
        ("read(save('x' * 2100000))", "a quarter of"),
        ("rows(save('x'), 'FROM range(300000)')", "Ask for less"),
        ("for n in range(9): save(str(n) * 10**6)", "may save"),
        pytest.param("#" * 100_001, "over 100,000 characters", id="a long script"),
    ],
)
def test_past_a_limit_the_error_names_it(host, code, cause):
    assert cause in host.error("script_run", code=code)


def test_a_busy_loop_is_stopped(hasty):
    assert "time limit" in hasty.error("script_run", code="while True: pass")


def test_waiting_counts_as_time(hasty):
    error = hasty.error("script_run", code="\ncall('a/look', {'hang': True})")
    assert error.startswith("Line 2")
    assert "a/look: may have run" in error


def test_the_server_answers_during_a_busy_loop(host):
    busy = host.begin_call("script_run", code="while True: pass")
    assert host.text("script_run", code="1 + 1") == "2"
    host.send({"method": "notifications/cancelled", "params": {"requestId": busy}})


def test_cancelling_a_script_cancels_its_calls(host, tmp_path):
    host.text("tool_call", name="a/look")  # by its reply, the upstream has noted any earlier cancellation
    before = host.stderr().count("a call was cancelled")
    log = tmp_path / "log"
    arguments = {"hang": True, "text": "x", "log": str(log)}
    script = host.begin_call("script_run", code=f"call('a/look', [{arguments}] * 2)")
    eventually(lambda: log.exists() and log.read_text() == "xx")
    host.send({"method": "notifications/cancelled", "params": {"requestId": script}})
    eventually(lambda: host.stderr().count("a call was cancelled") == before + 2)
    assert host.text("script_run", code="1") == "1"


@not_under_wine("it lacks the call by which psutil reads a process's name")
@pytest.mark.parametrize("kind", DOORS)
def test_in_either_door_cancelling_a_busy_loop_ends_its_worker(doors, kind):
    door = doors[kind]
    door.text("script_run", code="1")
    workers = [process for process in descendants(door.process) if process.name().startswith("monty")]
    assert workers
    idle = {worker: worker.cpu_times().user for worker in workers}
    script = door.begin_call("script_run", code="while True: pass")
    busy = eventually(lambda: [worker for worker in workers if worker.cpu_times().user > idle[worker] + 0.05])
    door.send({"method": "notifications/cancelled", "params": {"requestId": script}})
    assert not survivors(busy)
