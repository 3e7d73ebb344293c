"""The catalog, calls to upstreams, and what `serve`, `wrap` and the hook do to a result."""

import json
from functools import cache

import inputs
from harness import SCRIPTED, as_entry, pointer_in, serving_http

from ctxledger.tools.spill import guard
from features.feature import Feature, answer, cli, of_tool

_MID_SIZED_ROWS = 22  # about 3,000 characters
_MARK_CHARS = 20


def features(setting):
    yield of_tool(setting, "time", "current_time", lambda _: {"timezone": "Asia/Shanghai"})
    yield of_tool(setting, "skill read", "skill_read", lambda n: {"name": f"s{n}"})
    yield from _calls(setting)
    yield from _results(setting)


def _calls(setting):
    def feature(name, tool, arguments, sign=""):
        return Feature(name, arguments, {"MCP": lambda given: answer(setting.serve, tool, **given)}, sign)

    def with_pointer(n):
        large = {"text": f"{n}{setting.log_text}"}  # from the same upstream, or the pointer would be refused
        padding = "{{" + pointer_in(answer(setting.serve, "tool_call", name="u/do", arguments=large)) + "}}"
        return {"name": "u/do", "arguments": {"text": "It came.", "padding": padding}}

    def script_of_calls(n):
        calls = [{"text": f"{n} {number}"} for number in range(5 * setting.scale)]
        return {"code": f"len(call('u/do', {calls}))"}

    yield feature("tool search", "tool_search", lambda n: {"query": f"cache worker {n}"})
    yield feature("list of a server's tools", "tool_search", lambda n: {"query": "many/*", "offset": n}, "in all")
    yield feature(
        "tool call", "tool_call", lambda n: {"name": "u/do", "arguments": {"text": f"{n}" * 100 * setting.scale}}
    )
    yield feature("pointer as an argument", "tool_call", with_pointer, "It came.")
    yield feature("script of calls", "script_run_write", script_of_calls)


def _results(setting):
    wrap = cache(lambda: setting.session("wrap", "--", *SCRIPTED))
    remote = cache(lambda: _remote(setting))

    def mid_sized(n):
        return json.dumps(json.loads("".join(inputs.json_rows(10**5, n)))[: _MID_SIZED_ROWS * setting.scale], indent=2)

    def large(name):
        """In a file for the upstream to read. Each has its own path, so that no call repeats another."""
        return lambda n: setting.write(f"{name}/{n}", f"{name} {n}\n{setting.log_text}")

    def served(file):
        return answer(setting.serve, "tool_call", name="u/do", arguments={"file": str(file)})

    def served_text(text):
        """The result of a call that names a file is never repacked."""
        return answer(setting.serve, "tool_call", name="u/do", arguments={"text": text})

    def hooked(text):
        event = {"hook_event_name": "PostToolUse", "tool_name": "mcp__shop__orders", "tool_input": {}}
        event["tool_response"] = [{"type": "text", "text": text}]
        return cli("hook", "claude-code", stdin=json.dumps(event))

    def changed_since_a_call(n):
        """Only results of up to 1 MB are compared, so these are a tenth of the size of the others."""
        text = setting.log_text[: setting.size // 10 - _MARK_CHARS]
        served(setting.write(f"repeated/{n}", f"before {n}\n{text}"))
        return setting.write(f"repeated/{n}", f"after {n}\n{text}")

    def through(session):
        return {"MCP": lambda file: answer(session(), "do", file=str(file))}

    spilling = {"MCP": served, "CLI": lambda file: cli("spill", file), "Python": lambda file: guard(file.read_text())}
    yield Feature("repacking", mid_sized, {"MCP": served_text, "CLI": hooked}, "Repacked without loss")
    yield Feature("spill", large("serve"), spilling, "spill://")
    yield Feature("spill in wrap", large("wrap"), through(wrap), "spill://")
    yield Feature("spill from a remote upstream", large("bridge"), through(remote), "spill://")
    yield Feature("spill in a hook", lambda n: f"hook {n}\n{setting.log_text}", {"CLI": hooked}, "spill://")
    yield Feature("spill of a repeated call", changed_since_a_call, {"MCP": served}, "Since this call")


def _remote(setting):
    """`wrap`, in front of a `serve` on HTTP that passes results whole."""
    policy = {
        "upstreams": {"u": as_entry(SCRIPTED, prefix="")},
        "catalog": {"expose": "all"},
        "spill": {"rules": [{"match": "u/do", "spill": "never"}]},
        "memory": {"model": "none"},
    }
    home = setting.write("remote/policy.yaml", json.dumps(policy)).parent
    _, port = setting.enter_context(serving_http(home, CTXLEDGER_TOKEN="bench"))
    return setting.session("wrap", "--url", f"http://127.0.0.1:{port}/mcp", "--header", "Authorization: Bearer bench")
