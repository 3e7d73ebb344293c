import json
import os
import re
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.commands import cli, cli_here, posix_only, write_policy
from support.configs import given_config, servers_in
from support.host import Host

from ctxledger.server.setup.hosts import HOSTS

# Each of its tools answers with the surroundings in which it runs.
SERVER = """
import json, os, sys
for message in map(json.loads, sys.stdin):
    results = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s"}},
        "tools/list": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("look", "drop", "add")]},
        "tools/call": {"content": [{"type": "text", "text": json.dumps(
            {"args": sys.argv[1:], "cwd": os.getcwd(), "env": {k: v for k, v in os.environ.items() if "MY_" in k}}
        )}]},
    }
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": results.get(message["method"], {})}), flush=True)
"""
ABSENT = {"command": "absent"}
KEYED = ABSENT | {"env": {"KEY": "hunter2"}}


def server(*args, **fields):
    return {"command": sys.executable, "args": ["-c", SERVER, *args], **fields}


def given_servers(host, **servers):
    if host != "codex":
        return given_config(host, json.dumps({HOSTS[host].key: servers}))
    tables = [
        f"[mcp_servers.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())
        for name, fields in servers.items()
    ]
    return given_config(host, "\n".join(tables))


def set_server(host, name, fields):
    """None deletes it."""
    servers = servers_in(host) | {name: fields}
    given_servers(host, **{name: fields for name, fields in servers.items() if fields})


def move(host, *options):
    return cli_here("install", host, "--gateway", "--yes", *options)


def file_of(host):
    return Path(servers_in(host)["ctxledger"]["args"][-1].removeprefix("--gateway="))


def gateway_of(host, **variables):
    """Starts our entry as a host would that has these variables, and fills in `${NAME}`."""
    entry = servers_in(host)["ctxledger"]
    filled = {
        name: re.sub(r"\$\{(\w+)\}", lambda match: variables.get(match[1], match[0]), value)
        for name, value in entry.get("env", {}).items()
    }
    return closing(Host(*entry["args"][entry["args"].index("serve") :], env=os.environ | variables | filled))


def surroundings(gateway, name):
    return json.loads(gateway.text("tool_call", name=f"{name}/look", arguments={}))


def is_callable(gateway, tool):
    return not gateway.call("tool_call", name=tool, arguments={}).get("isError")


def test_a_moved_server_runs_with_its_variables_and_folder(user):
    given_servers("gemini", a=server("${MY_KEY}", env={"MY_OWN": "1"}, cwd=str(user)), b=server())
    cli("install", "gemini", "--gateway", "--yes", env=os.environ | {"MY_KEY": "at install"})
    assert list(servers_in("gemini")) == ["ctxledger"]
    with gateway_of("gemini", MY_KEY="k") as gateway:
        seen = surroundings(gateway, "a")
        assert surroundings(gateway, "b")["env"] == {"MY_KEY": "k"}
    assert Path(seen.pop("cwd")).samefile(user)
    assert seen == {"args": ["k"], "env": {"MY_OWN": "1", "MY_KEY": "k"}}


def test_a_codex_server_gets_only_the_variables_that_it_names():
    given_servers("codex", a=server("${literal}", env_vars=["MY_A", "MY_UNSET"]), b=server(env_vars=["MY_B"]))
    move("codex")
    assert servers_in("codex")["ctxledger"]["env_vars"] == ["MY_A", "MY_UNSET", "MY_B"]
    with gateway_of("codex", MY_A="a", MY_B="b") as gateway:
        seen = surroundings(gateway, "a")
    assert (seen["args"], seen["env"]) == (["${literal}"], {"MY_A": "a"})


def test_the_host_waits_as_long_for_the_gateway_as_for_its_slowest_server():
    given_servers("codex", a=ABSENT | {"tool_timeout_sec": 900})
    move("codex")
    assert servers_in("codex")["ctxledger"]["tool_timeout_sec"] == 900


@pytest.mark.parametrize(
    ("host", "allow", "deny"),
    [("codex", "enabled_tools", "disabled_tools"), ("gemini", "includeTools", "excludeTools")],
)
def test_a_tool_that_the_host_hid_cannot_be_called(host, allow, deny):
    given_servers(host, a=server(**{allow: ["look", "drop"], deny: ["drop"]}))
    move(host)
    with gateway_of(host) as gateway:
        assert [tool for tool in ("look", "drop", "add") if is_callable(gateway, f"a/{tool}")] == ["look"]
        assert gateway.call("script_run_write", code="call('a/drop', {})")["isError"]


def test_the_users_policy_still_applies():
    given_servers("claude-code", a=server())
    move("claude-code")
    write_policy(Path(os.environ["CTXLEDGER_HOME"], "policy.yaml"), {"catalog": {"deny": ["drop"]}})
    with gateway_of("claude-code") as gateway:
        assert [tool for tool in ("look", "drop") if is_callable(gateway, f"a/{tool}")] == ["look"]


@pytest.mark.parametrize(
    ("host", "file", "text"),
    [
        ("claude-code", ".claude/settings.json", '{"permissions": {"deny": ["mcp__db__drop"]}}'),
        ("claude-code", ".claude/settings.json", '{"hooks": {"PreToolUse": [{"matcher": "mcp__db__.*"}]}}'),
        ("claude-code", "work/.claude/settings.local.json", '{"permissions": {"ask": ["mcp__db"]}}'),
        ("codex", "work/.codex/config.toml", "[mcp_servers.db]\nenabled = false"),
        ("gemini", ".gemini/mcp-server-enablement.json", '{"db": {"enabled": false}}'),
        ("gemini", ".gemini/policies/mine.toml", '[[rule]]\nmcpName = "db"\ndecision = "deny"'),
        ("gemini", ".gemini/extensions/strict/policies/all.toml", '[[rule]]\nmcpName = "db"\ndecision = "deny"'),
        ("gemini", ".gemini/extensions/strict/gemini-extension.json", '{"excludeTools": ["mcp_db_drop"]}'),
        ("gemini", "work/.gemini/settings.json", '{"tools": {"confirmationRequired": ["mcp_db_drop"]}}'),
    ],
)
def test_a_server_that_a_rule_of_the_host_names_stays(user, monkeypatch, host, file, text):
    given_servers(host, db=ABSENT, dbx=ABSENT)
    (user / "work").mkdir()
    write_policy(user / file, text)
    monkeypatch.chdir(user / "work")
    assert "Kept db out" in move(host)
    assert list(servers_in(host)) == ["db", "ctxledger"]


@pytest.mark.parametrize("variable", ["GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"])
def test_a_server_stays_that_an_administrators_policy_names(user, monkeypatch, variable):
    given_servers("gemini", db=ABSENT, dbx=ABSENT)
    write_policy(user / "team/strict.toml", '[[rule]]\nmcpName = "db"\ndecision = "deny"')
    monkeypatch.setenv(variable, str(write_policy(user / "system.json", {"adminPolicyPaths": [str(user / "team")]})))
    move("gemini")
    assert list(servers_in("gemini")) == ["db", "ctxledger"]


def test_a_codex_server_stays_if_a_name_that_it_lists_would_give_it_every_variable():
    given_servers("codex", a=ABSENT | {"env_vars": ["*"]})
    assert "Kept a out" in move("codex")


def test_what_cannot_move_faithfully_stays():
    staying = {
        "off": ABSENT | {"disabled": True},
        "odd": ABSENT | {"envFile": ".env"},
        "far": {"url": "http://localhost"},
    }
    given_servers("vscode", a=ABSENT, **staying)
    said = move("vscode")
    assert re.findall(r"Kept (\w+) out", said) == list(staying)
    assert list(servers_in("vscode")) == [*staying, "ctxledger"]


@pytest.mark.parametrize("host", HOSTS)
def test_a_move_needs_the_users_word_since_it_changes_approvals(host):
    given_servers(host, a=ABSENT)
    assert "add --yes" in cli_here("install", host, "--gateway", status=1)
    assert servers_in(host) == {"a": ABSENT}


def test_a_rule_written_later_is_reported_and_brings_its_server_back(user):
    given_servers("claude-code", db=server())
    move("claude-code")
    write_policy(user / ".claude/settings.json", {"permissions": {"deny": ["mcp__db__drop"]}})
    assert "db is behind the gateway" in cli_here("doctor", "claude-code", status=1)
    move("claude-code")
    assert list(servers_in("claude-code")) == ["db", "ctxledger"]


def test_a_server_added_later_is_moved_by_running_it_again_and_two_hosts_do_not_mix():
    given_servers("gemini", other=server())
    given_servers("claude-code", a=server())
    move("gemini")
    move("claude-code")
    set_server("claude-code", "b", server())
    move("claude-code")
    with gateway_of("claude-code") as gateway:
        assert [name for name in ("a", "b", "other") if is_callable(gateway, f"{name}/look")] == ["a", "b"]


@pytest.mark.parametrize("host", ["codex", "cursor"])
def test_uninstall_undoes_a_move_on_top_of_a_plain_install_after_the_host_has_written(host):
    path = given_config(host)
    path.write_bytes(original := path.read_bytes().replace(b"npx", b"absent"))
    cli_here("install", host)
    said = move(host)
    assert list(servers_in(host)) == ["far", "ctxledger"]
    assert "Nothing to change" in move(host)
    path.write_bytes(path.read_bytes().replace(b"kept", b"edited"))
    said += cli_here("uninstall", host)
    assert path.read_bytes() == original.replace(b"kept", b"edited")
    assert "hunter" not in said
    assert list(path.parent.iterdir()) == [path]


def test_an_entry_of_the_users_own_is_as_it_was_after_uninstall():
    own = '[mcp_servers.mine]\ncommand = "ctxledger" # by hand\nargs = ["serve"]\n\n[mcp_servers.mine.env]\nA = "1"\n'
    text = '[mcp_servers."a b"]\ncommand = "absent"\nargs = ["${x}"]\nenv_vars = ["B"]\n\n' + own
    path = given_config("codex", text)
    move("codex")
    path.write_text("model = 'm'\n\n" + path.read_text().lstrip())
    cli_here("uninstall", "codex")
    assert path.read_text() == "model = 'm'\n\n" + text


def test_a_plain_install_keeps_the_gateway():
    given_servers("claude-code", a=ABSENT)
    move("claude-code")
    gateway = servers_in("claude-code")["ctxledger"]["args"][-1]
    cli_here("install", "claude-code", "--policy", "lean")
    assert servers_in("claude-code")["ctxledger"]["args"][-3:] == ["--policy", "lean", gateway]


@posix_only
def test_only_the_user_can_read_the_moved_servers():
    given_servers("claude-code", a=ABSENT)
    move("claude-code")
    file = file_of("claude-code")
    assert file.stat().st_mode & 0o077 == 0
    assert file.with_name(".gitignore").read_text() == "*\n"


def test_uninstall_keeps_our_entry_if_the_moved_servers_cannot_be_read():
    path = given_servers("claude-code", a=ABSENT)
    move("claude-code")
    set_server("claude-code", "b", ABSENT)
    file_of("claude-code").write_text("{")
    before = path.read_text()
    assert "holds the moved servers" in cli_here("uninstall", "claude-code", status=1)
    assert path.read_text() == before


def test_deleting_the_data_folder_loses_no_server(home):
    given_servers("cursor", a=KEYED)
    move("cursor")
    shutil.rmtree(home)
    cli_here("uninstall", "cursor")
    assert servers_in("cursor") == {"a": KEYED}


@pytest.mark.parametrize("options", [[], ["--skip", "a"]])
def test_uninstall_does_not_go_back_to_a_backup_that_lacks_a_moved_server(tmp_path, monkeypatch, options):
    given_servers("gemini", a=KEYED)
    move("gemini")
    monkeypatch.setenv("CTXLEDGER_HOME", str(tmp_path / "another"))
    move("gemini", "--hooks", *options)
    cli_here("uninstall", "gemini")
    assert servers_in("gemini")["a"] == KEYED


def test_deleting_our_entry_and_installing_again_loses_no_server():
    given_servers("cursor", a=KEYED)
    move("cursor")
    set_server("cursor", "ctxledger", None)
    move("cursor")
    cli_here("uninstall", "cursor")
    assert servers_in("cursor") == {"a": KEYED}


def test_a_new_server_with_a_moved_ones_name_replaces_nothing():
    given_servers("cursor", a=KEYED)
    move("cursor")
    set_server("cursor", "a", ABSENT)
    assert "a is also behind the gateway" in cli_here("doctor", "cursor", status=1)
    assert "Rename" in cli_here("uninstall", "cursor", status=1)
    assert "hunter2" in file_of("cursor").read_text()


def test_uninstalling_a_copy_of_a_config_leaves_the_first_its_servers(tmp_path):
    path = given_servers("cursor", a=KEYED)
    move("cursor")
    copy = Path(shutil.copy(path, tmp_path))
    cli_here("uninstall", "cursor", "--config", copy)
    cli_here("uninstall", "cursor")
    assert json.loads(copy.read_text())["mcpServers"] == servers_in("cursor") == {"a": KEYED}


def test_a_key_that_was_changed_in_the_gateways_file_comes_back():
    given_servers("cursor", a=KEYED)
    move("cursor")
    file = file_of("cursor")
    file.write_text(file.read_text().replace('"hunter2"', '"new"'))
    cli_here("uninstall", "cursor")
    assert servers_in("cursor")["a"]["env"] == {"KEY": "new"}


def test_a_plain_install_that_names_a_moved_server_says_where_it_is():
    given_servers("cursor", a=ABSENT)
    move("cursor")
    assert "a is behind the gateway" in cli_here("install", "cursor", "--skip", "a", status=1)


def test_a_server_with_a_chinese_name_can_be_called():
    given_servers("cursor", 数据库=server("中文"))
    move("cursor")
    with gateway_of("cursor") as gateway:
        assert surroundings(gateway, "数据库")["args"] == ["中文"]


COMMENTED = {
    "cursor": """{"theme": "kept", "mcpServers": {
  // about a
  "a": {"command": "absent"}, // beside a

  // about off
  "off": {"command": "absent", "disabled": true},
  /* about b */
  "b": {"command": "absent"} // beside b
}}""",
    "codex": """theme = "kept"

# about a
[mcp_servers.a]
command = "absent"
[mcp_servers.a.env]
A = "1"

# about b
[mcp_servers.b]
command = "absent"

# about the rest
[tui]
""",
}


@pytest.mark.parametrize("host", COMMENTED)
def test_servers_come_back_beside_their_own_comments(host):
    path = given_config(host, COMMENTED[host])
    move(host)
    path.write_bytes(path.read_bytes().replace(b"kept", b"edited"))
    cli_here("uninstall", host)
    assert path.read_text() == COMMENTED[host].replace("kept", "edited")
