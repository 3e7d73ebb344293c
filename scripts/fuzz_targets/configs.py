"""Files that people write: policies and hosts' configs."""

import os
import re
from pathlib import Path
from unittest.mock import patch

from ctxledger.policies.document import PolicyDocument
from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import UpstreamConfig
from ctxledger.policies.units import Count, Duration, Size
from ctxledger.policies.variables import expand_values, expand_variables
from ctxledger.server.setup.config import parse_config
from ctxledger.server.setup.editor import TakenMember
from ctxledger.server.setup.entries import ServerEntry, server_entries
from ctxledger.server.setup.gateway.dialects import DIALECTS
from ctxledger.server.setup.gateway.file import GatewayFile, decode_gateway
from ctxledger.server.setup.gateway.upstreams import upstreams_of, why_not_movable, with_gateway, without_gateway
from ctxledger.server.setup.hook_edits import add_hooks, has_hooks, remove_hooks
from ctxledger.server.setup.hosts import HOSTS
from ctxledger.server.setup.launcher import Launcher
from ctxledger.server.setup.server_edits import add_own_entry, remove_from_servers, wrap_servers
from ctxledger.server.setup.shell_lines import to_line, to_words
from ctxledger.tools.text.jsonvalues import Json
from fuzz_targets import target
from fuzz_targets.common import as_text, json_lines, json_or_not


@target(
    "extends: lean\nspill: &a {max_chars: 5k, rules: [{match: a, spill: never}]}\n",
    "upstreams:\n  a: &a {command: x, args: [1], env: {A: '${B:-c}'}}\n  b: {<<: *a}\n  c: {url: 'https://a.test'}\n",
    "assemble: {margin: 0.1}\nhttp:\n  tokens: {}\n",
)
def policies(data: bytes) -> None:
    """A policy is read, or refused with its file's name."""
    try:
        PolicyDocument(Path("policy.yaml"), data)
    except LedgerError as error:
        assert str(error).startswith("policy.yaml")


@target("1.5 gb", "2,500", "12h")
def quantities(data: bytes) -> None:
    """An amount that is read, written and read again is the same."""
    for kind in (Count, Size, Duration):
        try:
            amount = kind.parse(as_text(data))
        except ValueError:
            continue
        if amount < 2**53:  # a float holds it exactly
            assert kind.parse(str(amount.human())) == amount


def _check_install(data: bytes, host_name: str, *, toml: bool) -> None:
    """Installing leaves a file that parses, and uninstalling gives back each server and every other setting."""
    path, host, launcher = Path("config"), HOSTS[host_name], Launcher(["ctxledger"], [])
    if b"ctxledger" in data:  # uninstalling would rightly change what was there
        return
    try:
        config = parse_config(path, data, toml=toml)
        before = config.value
        servers = {server.keys: server.words for server in server_entries(before, host)}
        add_own_entry(config, host, launcher)
        wrap_servers(config, host, launcher, skipped=())
    except LedgerError:
        return
    config = parse_config(path, config.data, toml=toml)
    remove_from_servers(config, host, own_entry=True)
    after = parse_config(path, config.data, toml=toml).value
    assert repr({server.keys: server.words for server in server_entries(after, host)}) == repr(servers)
    for key in before.keys() - {"mcpServers", "mcp_servers"}:
        assert repr(after[key]) == repr(before[key])


@target(
    '{ // c\n "m": 1, "mcpServers": {"a": {"command": "x", "args": ["1", /* d */ "2",],}, "b": {"command": "y"}}\n}'
)
def json_configs(data: bytes) -> None:
    _check_install(data, "cursor", toml=False)


@target(
    'm = 1 # c\n[mcp_servers.a]\ncommand = "x"\nargs = [\n "1", # d\n]\n[mcp_servers]\nb = {command = "y"}\n',
    'mcp_servers.a.command = \'\'\'x\'\'\'\r\n[[other]]\r\n"k.k" = """\r\n[a]"""\r\n',
    "mcp_servers = {a = {command = 'x', args = []}}",
)
def toml_configs(data: bytes) -> None:
    _check_install(data, "codex", toml=True)


@target('{"m": 1, "hooks": {"SessionStart": [{"matcher": "", "hooks": [{"command": "x"}]}]}}', takes_json=True)
def hook_configs(data: bytes) -> None:
    """Hooks that are added can be found, and can all be removed."""
    path, host = Path("settings"), "claude-code"
    try:
        config = parse_config(path, data, toml=False)
        add_hooks(config, host, Launcher(["ctxledger"], []))
    except LedgerError:
        return
    config = parse_config(path, config.data, toml=False)
    assert has_hooks(config.value, host)
    remove_hooks(config, host)
    assert not has_hooks(parse_config(path, config.data, toml=False).value, host)


@target("C:\\Program Files\\it's\0hook\0‘a’")
def hook_commands(data: bytes) -> None:
    """A command that is written as one line is read back as the same words."""
    words = as_text(data).split("\0")
    for windows in (False, True):
        assert to_words(to_line(words, windows=windows), windows=windows) == words


_OWN_ENTRY = {"command": "ctxledger", "args": ["serve"], "env": {"OWN_KEY": "for the policy's upstreams"}}
# What each host takes for a variable, written apart from the product's own table. Codex has none.
_HOST_VARIABLES = {"codex": r"(?!)", "gemini": r"\$\{[^}]+\}|\$\w+|%\w+%"}
_USUAL_VARIABLE = r"\$\{[^}]+\}"


@target(
    json_lines({"command": "${BIN}/x", "args": ["-k", "${KEY:-d}", "$HOME"], "env": {"A": "${input:a}", "B": "%B%"}}),
    json_lines({"command": "x", "cwd": "${DIR}", "env_vars": ["A"], "enabled_tools": ["a"], "tool_timeout_sec": 900}),
    json_lines({"command": "x", "includeTools": ["a(1)", "b"], "excludeTools": ["b"], "timeout": 700_500}),
    json_lines({"type": "stdio", "command": "x", "description": "d", "disabledTools": ["a"], "disabled": False}),
    takes_json=True,
)
def gateway_entries(data: bytes) -> None:
    """An entry that `install --gateway` would move gets from `serve` what it got from its host. Nothing is started."""
    fields = json_or_not(data)
    if not isinstance(fields, dict):
        return
    for host, dialect in DIALECTS.items():
        if not why_not_movable(ServerEntry((HOSTS[host].key, "moved"), fields), dialect):
            _check_move(host, fields)


def _check_move(host: str, fields: Json) -> None:
    path = Path("gateway.json")
    moved = GatewayFile(
        host, servers={"moved": TakenMember(fields, None, None)}, reader=TakenMember(_OWN_ENTRY, None, None)
    )
    gateway = decode_gateway(moved.encode())
    own = ServerEntry((HOSTS[host].key, "ctxledger"), with_gateway(_OWN_ENTRY, gateway, path))
    assert without_gateway(own, gateway, path) == _OWN_ENTRY
    upstream = upstreams_of(gateway)["moved"]

    def filled(text: str) -> str:
        """As by the host. Each value looks like a variable, so that filling it in twice shows."""
        return re.sub(_HOST_VARIABLES.get(host, _USUAL_VARIABLE), lambda match: f"<{match[0]}=${{VALUE}}>", text)

    words = [fields["command"], *(fields.get("args") or ()), fields.get("cwd", "")]
    with patch.object(os, "environ", {name: filled(value) for name, value in own.env.items()}):
        assert [*map(expand_variables, [upstream.command, *upstream.args, upstream.cwd])] == [*map(filled, words)]
        assert expand_values(upstream.env) == {name: filled(value) for name, value in (fields.get("env") or {}).items()}
    for variable in [*own.env, "A", "OTHER"]:
        is_inherited = variable in fields.get("env_vars", ()) if host == "codex" else variable not in own.env
        assert upstream.inherits(variable) == is_inherited
    _check_offers(host, fields, upstream)


def _check_offers(host: str, fields: Json, upstream: UpstreamConfig) -> None:
    allowed = fields.get("enabled_tools", fields.get("includeTools"))
    denied = [tool for key in ("disabled_tools", "excludeTools", "disabledTools") for tool in fields.get(key, ())]
    for tool in ("a", "b", "other"):
        has_arguments = host == "gemini" and any(name.startswith(f"{tool}(") for name in allowed or ())
        is_allowed = allowed is None or tool in allowed or has_arguments
        assert upstream.offers(tool) == (is_allowed and tool not in denied)
