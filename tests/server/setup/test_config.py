import os
import re
import tomllib
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import cli, cli_here
from support.configs import given_config

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup.config import parse_config
from ctxledger.server.setup.entries import server_entries
from ctxledger.server.setup.footprint import Footprint
from ctxledger.server.setup.hosts import HOSTS
from ctxledger.server.setup.launcher import Launcher
from ctxledger.server.setup.server_edits import add_own_entry, remove_from_servers, wrap_servers


@pytest.mark.parametrize(("host", "text"), [("cursor", '{\n"a": 1\n"b": 2}'), ("codex", "a = 1\n\nb = = 2")])
def test_a_file_that_cannot_be_parsed_is_left_with_its_line_named(host, text):
    path = given_config(host, text)
    assert f"{path.name}:3: " in cli("install", host, status=1)
    assert path.read_text() == text


def test_a_new_table_does_not_swallow_the_lines_after_dotted_toml_keys():
    path = given_config("codex", 'mcp_servers.a.command = "x"\nmodel = "m"\n')
    cli_here("install", "codex")
    assert tomllib.loads(path.read_text())["model"] == "m"


@given(
    st.lists(st.sampled_from(["", " ", "\n  ", " /* , */ ", " // ] c\n"]), min_size=14, max_size=14),
    st.sampled_from(["", ","]),
    st.integers(0, 2),
)
def test_json_edits_give_the_right_value_and_keep_comments(gaps, trailing, number):
    tokens = ["{", '"a":', "[", "1", ",", "2", ",", "3", trailing, "]", ",", '"b":0', trailing, "}"]
    text = "".join(gap + token for gap, token in zip(gaps, tokens, strict=True))
    config = parse_config(Path("x"), text.encode(), toml=False)
    config.delete(("a", number))
    config.insert_first(("a",), "x")
    config.set(("c",), {"d": []})
    config.delete(("b",))
    assert config.value == {"a": ["x", *(n for n in (1, 2, 3) if n != number + 1)], "c": {"d": []}}
    assert config.data.count(b"/") == text.count("/")


TOML_FORMS = [
    "[mcp_servers.a]\ncommand = COMMAND # c\n<args = ARGS\n>[x]\n[mcp_servers.a.env]\nA = '1'\n",
    "[ mcp_servers . 'a.]' ]\n<  args=ARGS\n>  \"command\"=COMMAND",
    "mcp_servers.a.command = COMMAND\nwhen = 1979-05-27 07:32:00\n<mcp_servers.a.args = ARGS\n>",
    "[mcp_servers]\na = { command = COMMAND<, args = ARGS> }\n\n\n",
    "mcp_servers = {a = {<args = ARGS, >command = COMMAND}}\n",
    "s = '''\n[mcp_servers.z]'''''\n[[t]]\nu = [{v = \"]\"}, [1]]\n[mcp_servers.a]\ncommand = COMMAND\n<args = ARGS\n>",
]
TOML_ARGS = [None, "[]", "[ ]", '[ "x" ]', '["x",]', "[\n # ]\n]", "[ # c\n 'x', # d\n 'y'\n]", '["x",\n  "y"]']


@pytest.mark.parametrize("form", TOML_FORMS, ids=range(len(TOML_FORMS)))
def test_toml_in_any_layout_is_wrapped_and_comes_back_byte_for_byte(form):
    host, launcher = HOSTS["codex"], Launcher(["ctxledger"], [])
    for args, command, newline in product(TOML_ARGS, ["'C:\\a'", '"\\u4e2d\\""', '"""a"""'], ["\n", "\r\n"]):
        text = re.sub("<(.*)>", r"\1" if args else "", form, flags=re.S).replace("ARGS", args or "")
        data = text.replace("COMMAND", command).replace("\n", newline).encode()
        config, footprint = parse_config(Path("x"), data, toml=True), Footprint()
        (server,) = server_entries(config.value, host)
        footprint.note(config.value, {}, host)
        add_own_entry(config, host, launcher)
        wrap_servers(config, host, launcher, ())
        assert config.value[host.key][server.name]["args"][4:] == server.words
        remove_from_servers(config, host, own_entry=True, empty_args=footprint.empty_args)
        assert config.data == data


@pytest.mark.parametrize("has_devin", [True, False])
def test_windsurfs_config_is_devin_desktops_where_there_is_one(user, has_devin):
    old = user / ".codeium/windsurf/mcp_config.json"
    new = user / ("" if os.name == "nt" else ".config") / "devin/mcp_config.json"
    for file in [old, new] if has_devin else [old]:
        file.parent.mkdir(parents=True)
        file.write_text("{}")
    cli_here("install", "windsurf")
    assert [file for file in (old, new) if file.exists() and "serve" in file.read_text()] == [new if has_devin else old]


@pytest.mark.parametrize("data", [b"{,}", b'{"a": [ /* none */ ,]}'])
def test_a_comma_that_follows_no_value_is_refused(data):
    with pytest.raises(LedgerError, match="cannot be parsed"):
        parse_config(Path("mcp.json"), data, toml=False)


def test_a_member_is_added_after_a_name_that_is_repeated():
    config = parse_config(Path("config"), b'{"a": 1, "b": 2, "a": 3}', toml=False)
    config.set(("c",), 4)
    assert config.data == b'{"a": 1, "b": 2, "a": 3, "c": 4}'


def test_deleting_a_repeated_name_is_refused_since_the_hidden_value_would_apply():
    config = parse_config(Path("config"), b'{"a": 1, "a": 3}', toml=False)
    with pytest.raises(LedgerError, match='"a" twice'):
        config.delete(("a",))
