"""The events have the shapes that Claude Code 2.1.358 sends."""

import json

import pytest
from support.commands import cli, cli_here
from support.replies import numbered
from support.stored import stored

LARGE = numbered(9000)
RECORDS = json.dumps([{"id": number, "state": "open"} for number in range(200)], indent=2)
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}


def text(value):
    return {"type": "text", "text": value}


def hook(tool, output, arguments=None, run=cli_here, **fields):
    event = {"hook_event_name": "PostToolUse", "tool_name": tool, "tool_input": arguments or {}}
    printed = run("hook", "claude-code", stdin=json.dumps(event | {"tool_response": output} | fields).encode())
    return json.loads(printed)["hookSpecificOutput"]["updatedToolOutput"] if printed else None


def saved(tmp_path, content, form, folder="session/tool-results"):
    file = tmp_path / folder / "result.txt"
    file.parent.mkdir(parents=True)
    file.write_bytes(content.encode())
    news = (
        f"Error: result (9 characters) exceeds maximum allowed tokens. Output has been saved to {file}.\nFormat: {form}"
    )
    return hook("mcp__shop__export", news, transcript_path=str(tmp_path / "session.jsonl"))


def test_a_large_block_spills_and_the_image_beside_it_stays():
    notice, image = hook("mcp__shop__export", [text(LARGE), IMAGE], run=cli)
    assert (stored(notice["text"]), image) == (LARGE, IMAGE)


def test_a_result_that_the_host_saved_is_spilled_whole(tmp_path):
    assert stored(saved(tmp_path, LARGE, "Plain text")) == LARGE


def test_saved_blocks_are_guarded_as_blocks(tmp_path):
    notice, caveat = saved(tmp_path, json.dumps([text(LARGE), text("Page 1 of 3")]), "JSON array with schema")
    assert (stored(notice["text"]), caveat) == (LARGE, text("Page 1 of 3"))


def test_a_server_cannot_name_another_file_as_its_saved_result(tmp_path):
    assert saved(tmp_path, LARGE, "Plain text", folder="private") is None


def test_structured_content_is_repacked_and_its_original_kept():
    shown = hook("mcp__shop__orders", RECORDS, run=cli)
    assert len(shown) < len(RECORDS) / 2
    assert stored(shown) == RECORDS


def test_mid_sized_text_that_cannot_be_repacked_is_left_alone():
    assert hook("mcp__shop__notes", [text('{"a":1}\n' + numbered(300))]) is None


def test_a_fetched_page_spills_and_its_other_fields_stay():
    output = hook("WebFetch", {"code": 200, "result": LARGE})
    assert (stored(output["result"]), output["code"]) == (LARGE, 200)


def test_a_search_keeps_its_links():
    links = {"tool_use_id": "a", "content": [{"title": "A", "url": "https://example.com"}]}
    kept, notice = hook("WebSearch", {"query": "a", "results": [links, LARGE]})["results"]
    assert (kept, stored(notice)) == (links, LARGE)


@pytest.mark.parametrize("shell", ["Bash", "PowerShell"])
def test_data_that_a_command_prints_is_repacked(shell):
    assert stored(hook(shell, {"stdout": RECORDS}, {"command": "gh api issues"})["stdout"]) == RECORDS


@pytest.mark.parametrize(
    ("tool", "output", "arguments"),
    [
        ("Read", {"file": {"content": LARGE}}, {"file_path": "a.txt"}),
        ("Bash", {"stdout": RECORDS}, {"command": "cat data"}),
        ("PowerShell", {"stdout": RECORDS}, {"command": "Get-Content data"}),
        ("mcp__github__get_file_contents", [text(RECORDS)], {"path": "data"}),
    ],
    ids=["Read", "cat", "Get-Content", "MCP"],
)
def test_a_file_read_stays_exact(tool, output, arguments):
    assert hook(tool, output, arguments) is None


@pytest.mark.parametrize(
    ("tool", "output", "arguments"),
    [
        ("mcp__ctxledger__call_tool", [text(RECORDS)], {}),
        ("mcp__shop__spill_read", [text(RECORDS)], {}),
        ("mcp__team__orders", [text(RECORDS), text("[Stored as spill://0123456789ab]")], {}),
        ("Bash", {"stdout": RECORDS}, {"command": "ctxledger query 0123456789ab --path $"}),
    ],
    ids=["our server", "our tool", "our label", "our command"],
)
def test_nothing_is_guarded_twice(tool, output, arguments):
    assert hook(tool, output, arguments) is None


def test_a_wrapped_server_is_left_to_its_own_policy(tmp_path):
    entry = {"command": "/bin/ctxledger", "args": ["wrap", "--policy=roomy.yaml", "--", "shop"]}
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"shop": entry}}))
    assert hook("mcp__shop__export", [text(LARGE)], mcp_server={"name": "shop"}, cwd=str(tmp_path)) is None


def test_a_rule_names_the_server_as_the_user_wrote_it(policy, tmp_path):
    policy("spill: {rules: [{match: my.shop/export, spill: never}]}")
    assert hook("mcp__my_shop__export", [text(LARGE)], mcp_server={"name": "my.shop"}, cwd=str(tmp_path)) is None


def test_a_result_that_claims_to_be_saved_at_an_impossible_path_is_guarded_as_text(tmp_path):
    result = f"Error: result (9) exceeds maximum allowed tokens. Output has been saved to a\0b.\n{LARGE}"
    assert stored(hook("mcp__shop__export", result, transcript_path=str(tmp_path / "session.jsonl"))) == result
