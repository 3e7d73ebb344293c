"""The examples in the manual of 0.1.0 run. A local upstream stands in for each that would need the network.

Its Python and YAML examples are run beside today's, in `tests/test_docs.py`.
"""

import json
import re
import shlex

import pytest
from support.commands import CTXLEDGER, FULL, SCRIPTED, cli_here, upstream, write_policy
from support.configs import given_config, use_scratch_user
from support.release import SPILLED, recorded
from support.replies import numbered, pointer, printed_call
from support.web import WEB

from ctxledger.server.cli import build_parser

MANUAL = recorded("manual")
PASTED = json.loads(MANUAL["json"]["README"][0])["mcpServers"]  # the servers of the config to paste
# What a page's commands print between them. Those of `http` and `spills` start servers, and have tests of their own.
# The README's are `demo`, which tests/server/sdk/test_demo.py runs, and the command that runs these tests.
PRINTED = {
    "assembly": ["audit.html"],
    "hosts": ["claude-code", "Changed"],
    "memory": ["Deploys go out on Fridays."],
    "policies": ["max_chars", "$schema"],
    "queries": ["上海,62500", '"item 6"', "\n7"],
    "report": ["saved_tokens", "report.html"],
}


def commands(page):
    """The arguments of each of a page's commands."""
    return [shlex.split(line, comments=True)[1:] for line in "".join(MANUAL["sh"][page]).splitlines()]


def with_local_upstream(words):
    return [*words[: words.index("--") + 1], *SCRIPTED]


@pytest.mark.parametrize("page", PRINTED)
def test_a_pages_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(use_scratch_user(monkeypatch, tmp_path / "user"))
    given_config("claude-code", "{}")
    request = {"model": "m", "messages": [{"role": "user", "content": "Go."}]}
    (tmp_path / "user/requests.jsonl").write_text(f"{json.dumps(request)}\n" * 2)
    printed = ""
    for words in commands(page):
        if "ID" in words:
            notice = cli_here("spill", stdin=SPILLED["json" if "--path" in words else "table"])
            words[words.index("ID")] = pointer(notice)
        printed += cli_here(*words)
    assert [text for text in PRINTED[page] if text not in printed] == []


def test_wrap_guards_a_command(launch):
    host = launch(*with_local_upstream(commands("spills")[0]))
    assert host.stored(host.text("do", text=numbered(9000))) == numbered(9000)


def test_wrap_guards_a_url(launch, listening, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "secret")
    port, _ = listening(*FULL, "--http")
    words = commands("spills")[1]
    words[words.index("--url") + 1] = f"http://127.0.0.1:{port}/mcp"
    assert "spill://" in launch(*words).text("large")


@pytest.mark.parametrize("words", commands("http"), ids=" ".join)
def test_serve_listens(listening, words):
    port, _ = listening(*CTXLEDGER, *words, "--port")
    assert WEB.get(f"http://127.0.0.1:{port}/health", timeout=60).status_code == 200


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    """Its policy brings the tools that need an upstream or a skill."""
    policy = {"upstreams": {"s": upstream(SCRIPTED)}, "catalog": {"expose": "search", "skills": ["skills"]}}
    file = write_policy(tmp_path_factory.mktemp("home") / "policy.yaml", policy)
    return {"CTXLEDGER_HOME": str(file.parent)}


@pytest.fixture(scope="module")
def host(launch_shared, shared_home):
    return launch_shared(*PASTED["ctxledger"]["args"], variables=shared_home)


def test_the_config_to_paste_works(launch_shared, shared_home, host):
    files = launch_shared(*with_local_upstream(PASTED["files"]["args"]), variables=shared_home)
    page = host.text("spill_read", id=pointer(files.text("do", text=numbered(9000))), limit=1)
    assert page.endswith("\nentry number 1 of the list\n")


@pytest.fixture(scope="module")
def log_id(host):
    return pointer(host.text("tool_call", name="s/do", arguments={"text": SPILLED["log"].decode() + numbered(9000)}))


@pytest.mark.parametrize(
    ("call", "expected"),
    list(zip(MANUAL["calls"], ["200-249", "step finished", "timed out", "upload failed", "s/do"], strict=True)),
)
def test_a_documented_read_gives_what_it_promised(host, log_id, call, expected):
    arguments = printed_call(call, "spill_read") | ({"id": log_id} if "(id" in call else {})
    assert expected in host.text("spill_read", **arguments)


@pytest.mark.parametrize("tool", [tool for tool in MANUAL["tools"] if tool != "assemble_context"])
def test_a_tool_lists_every_documented_argument(host, tool):
    assert set(MANUAL["tools"][tool]) <= host.tools()[tool]["inputSchema"]["properties"].keys()


def test_assemble_context_takes_every_documented_argument(host):
    """Hosts are shown only some of them."""
    arguments = {
        "history": [{"role": "user", "content": "Port the parser."}],
        "window": 8000,
        "format": "anthropic",
        "system": "Be brief.",
        "tools": [{"name": "run", "inputSchema": {"type": "object"}}],
        "examples": [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}],
        "reserved_output": 500,
        "pins": ["Never touch vendor/."],
        "snippets": [{"text": "The parser is in C.", "source": "wiki"}],
        "memory_query": "parser",
        "status": "3 tests fail",
        "phases": [0],
        "last_usage": {"input_tokens": 100},
    }
    arguments["state"] = json.loads(host.text("assemble_context", **arguments))["state"]
    assert list(arguments) == MANUAL["tools"]["assemble_context"]
    result = json.loads(host.text("assemble_context", **arguments))
    assert {
        "stable_prefix",
        "volatile_tail",
        "tools",
        "system",
        "dropped",
        "conflicts",
        "warnings",
        "prefix_hash",
    } <= result.keys()
    assert {"input", "total", "cacheable_share", "cost_ratio", "compacted"} <= result["budget_report"].keys()


@pytest.mark.parametrize("command", MANUAL["commands"])
def test_a_command_takes_every_documented_option(command, capsys):
    words = command.split()[1:]
    for documented in MANUAL["commands"][command] or ["--home"]:
        if not documented.startswith("--"):  # the options that follow are this subcommand's
            words[1:] = [documented]
        with pytest.raises(SystemExit, match=r"^0$"):
            build_parser(words[0]).parse_args([*words, "--help"])
        assert documented in re.findall(r"[\w-]+", capsys.readouterr().out)
