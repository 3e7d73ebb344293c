"""Limits on scripts."""

from limit_rig import UPSTREAM_ENTRY, Failure, expect, pointer

from .common import GB, MB, near, trial

_QUARTER = 125 * MB  # of script.max_memory


def _run(rig, code):
    """The script follows one call, so an error has a call to name."""
    rig.serve(upstreams={"a": UPSTREAM_ENTRY})
    return rig.call("script_run_write", code=f"call('a/do')\n{code}")


def _expect_stop(over, cause, whole, reply):
    """Past the limit, the reply gives the cause and the call that had run. Within it, the reply has `whole`."""
    for wanted in [cause, "a/do {}: ran"] if over else [whole]:
        expect(wanted, reply)


@trial()
def script_memory(rig, over):
    megabytes = 510 if over else 490
    reply = _run(rig, f"kept = [str(n % 10) * {MB} for n in range({megabytes})]\nsum(len(text) for text in kept)")
    _expect_stop(over, "MemoryError", str(megabytes * MB), reply)


def _try_output(rig, over, code):
    _expect_stop(over, "output limit of 10,000,000", "10,000,000 chars", _run(rig, code))


@trial()
def script_output(rig, over):
    _try_output(rig, over, f"for _ in range({10 * MB // 100}): print('x' * 99)\nprint(end='x' * {int(over)})")


@trial()
def script_value(rig, over):
    """The last expression is output too."""
    _try_output(rig, over, f"'x' * {10 * MB + over}")


@trial()
def script_text(rig, over):
    rig.serve()
    code = ("n = 0\n" + "n += 1\n" * 14_000 + "n #").ljust(100_000 + over, "x")
    expect("over 100,000 characters" if over else "14000", rig.call("script_run", code=code))


@trial()
def script_calls(rig, over):
    log = rig.folder / "calls.log"
    arguments = {"log": str(log), "text": "x"}
    reply = _run(rig, f"len([call('a/do', {arguments}) for _ in range({199 + over})])")
    expect("may make 200 calls" if over else "199", reply)
    if (count := 1 + log.read_text().count("ran")) != 200:
        raise Failure(f"{count} calls ran")


@trial()
def script_saves(rig, over):
    reply = _run(rig, f"for n in range(10): last = save(str(n) * {50 * MB})\nsave('x') if {over} else last")
    if over:
        expect("may save 500", reply)
    else:
        expect("9" * 10, rig.call("spill_read", id=pointer(reply), char_offset=50 * MB - 10))


@trial()
def script_read(rig, over):
    spill = rig.spill(("x" * 99 + "\n") * (_QUARTER // 100) + "x" * over)
    expect("a quarter of" if over else str(_QUARTER), _run(rig, f"len(read('{spill}'))"))


@trial()
def script_rows(rig, over):
    count = _QUARTER // 10_000 + (1 if over else -1)
    sql = f"SELECT repeat('x', 9990) AS x FROM range({count})"  # 10,000 bytes a row, with its JSON
    reply = _run(rig, f"sum(len(row['x']) for row in rows(save('x'), {sql!r}))")
    expect("Ask for less" if over else str(count * 9990), reply)


@trial(cap=2 * GB)
def script_arguments(rig, over):
    """The sandbox, the server and the upstream each hold the text, and copy it as they encode or parse it."""
    reply = _run(rig, f"call('a/do', {{'text': 'It came.', 'padding': 'x' * {near(_QUARTER, over)}}})")
    expect("a quarter of" if over else "It came.", reply)


@trial()
def script_reply(rig, over):
    size = near(_QUARTER, over)
    reply = _run(rig, f"len(call('a/do', {{'text': 'x' * 100, 'times': {size // 100}}}))")
    expect("The call ran, but" if over else str(size), reply)


@trial()
def script_replies(rig, over):
    """Calls that are made at once share the limit."""
    size = near(_QUARTER, over)
    calls = f"call('a/do', [{{'text': 'x' * 100, 'times': {size // 1000}}}] * 10)"
    expect("a quarter of" if over else str(size), _run(rig, f"sum(len(text) for text in {calls})"))
