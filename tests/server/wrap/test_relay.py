"""What `wrap` passes untouched, and what it adds. What it shares with `serve` is tested in ../upstream."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import SCRIPTED, WRAP
from support.replies import numbered, pointer, pointer_argument, text_block, text_of

LARGE = numbered(4000)
JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=9),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=9,
)


@pytest.fixture(scope="module")
def host(launch_shared):
    return launch_shared(*WRAP)


def mirrored(host, line):
    """The bytes that come back when the upstream echoes a line."""
    host.write(line)
    return host.lines.get(timeout=20)


@pytest.mark.parametrize("size", [1, 100_000])
def test_a_message_keeps_its_spacing_numbers_escapes_and_line_ending(host, size):
    line = b'{ "method":"x/mirror", "n":1.50, "big":123456789012345678901, "s":"\\ud800%b"}\r\n' % (b"x" * size)
    assert mirrored(host, line) == line


@given(value=JSON_VALUES, ascii=st.booleans(), separators=st.sampled_from([(",", ":"), (" , ", " : ")]))
def test_any_small_message_passes_byte_for_byte(host, value, ascii, separators):
    message = {"method": "x/mirror", "params": value}
    line = json.dumps(message, ensure_ascii=ascii, separators=separators).encode() + b"\n"
    assert mirrored(host, line) == line


def test_the_added_tools_match_their_snapshot(host, snapshot):
    added = [tool for name, tool in host.tools().items() if name not in ("do", "widget")]
    assert json.dumps(added, indent=2, ensure_ascii=False) == snapshot


def test_the_tools_are_added_to_the_first_page_only(host):
    second_page = host.request("tools/list", {"cursor": "2"})["result"]["tools"]
    assert "spill_read" in host.tools()
    assert [tool["name"] for tool in second_page] == ["other"]


def test_no_tools_are_added_with_no_tools(launch):
    assert list(launch("wrap", "--no-tools", "--", *SCRIPTED).tools()) == ["do", "widget"]


def test_a_batch_is_guarded(host):
    params = {"name": "do", "arguments": {"result": {"content": [text_block(LARGE)]}}}
    host.write(json.dumps([{"jsonrpc": "2.0", "id": "b", "method": "tools/call", "params": params}]).encode() + b"\n")
    (reply,) = host.receive()
    assert host.stored(text_of(reply["result"])) == LARGE


def test_rules_know_the_upstream_by_the_name_that_it_gives(launch, policy):
    policy("spill: {rules: [{match: scripted/other, spill: never}]}")
    assert launch(*WRAP).text("other", text=LARGE) == LARGE


def test_a_ping_before_the_handshake_does_not_hide_the_upstreams_name(launch, policy):
    policy("spill: {rules: [{match: scripted/other, spill: never}]}")
    host = launch(*WRAP, handshake=False)
    host.request("ping")
    host.request("initialize")
    assert "spill://" not in host.text("other", text=LARGE)


def test_an_upstream_that_gives_the_same_name_still_needs_a_route(launch, policy):
    notice = launch(*WRAP).text("do", text=LARGE)
    namesake = launch(*WRAP, "--another")
    assert "spill.routes" in namesake.error("other", text=pointer_argument(notice))
    policy("spill: {routes: [{from: scripted/do, to: scripted/other}]}")
    assert pointer(namesake.text("other", text=pointer_argument(notice))) == pointer(notice)


def test_a_policy_edit_applies_to_the_next_call(launch, policy):
    host = launch("wrap", "--name", "mine", "--", *SCRIPTED)
    assert host.text("do", text=numbered(100)) == numbered(100)
    policy("spill: {rules: [{match: mine/*, max_chars: 1k}]}")
    assert "spill://" in host.text("do", text=numbered(100))


def test_a_broken_policy_edit_is_reported_and_the_last_policy_stays(launch, policy):
    policy("spill: {max_chars: 1k}")
    host = launch(*WRAP)
    policy("spill: {max_char: 5}")
    assert "spill://" in host.text("do", text=numbered(100))
    assert "policy.yaml:1" in host.stderr()


def test_spills_are_listed_only_to_their_host_and_project(launch, doors, tmp_path):
    environment = doors["serve"]._environment
    id = pointer(launch(*WRAP, env=environment).text("do", text=f"to be listed\n{LARGE}"))
    assert f"{id} scripted/do" in doors["serve"].text("spill_read")
    assert id not in launch(*WRAP, env=environment, name="another").text("spill_read")
    assert id not in launch(*WRAP, env=environment, cwd=tmp_path).text("spill_read")
