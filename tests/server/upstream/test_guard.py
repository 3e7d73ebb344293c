"""What both doors do to an upstream's tool list, to pointer arguments and to oversized replies."""

import json
import re
from contextlib import closing
from pathlib import Path

import pytest
from support.commands import cli_here
from support.doors import DOORS, Door, wrap_only
from support.replies import numbered, pointer, pointer_argument, text_block, text_of

# Where a test has two sizes, the larger is too long for memory, and so is read through a file.
LARGE = numbered(4000)
IMAGE = {"type": "image", "data": "AA", "mimeType": "image/png"}


@pytest.fixture(params=DOORS)
def door(request, doors):
    return doors[request.param]


def tools_of_every_page(door):
    page = door.request("tools/list")["result"]
    tools = page["tools"]
    while "nextCursor" in page:
        page = door.request("tools/list", {"cursor": page["nextCursor"]})["result"]
        tools += page["tools"]
    return {tool["name"]: tool for tool in tools}


def guarded(door, *blocks, **fields):
    """What the host gets when the upstream's result has these blocks and other fields."""
    return door.call("do", result={"content": list(blocks), **fields})


class TestToolLists:
    def test_a_tool_loses_its_output_schema_and_nothing_else(self, door):
        assert tools_of_every_page(door)["do"] == {"name": "do", "inputSchema": {"type": "object"}, "x-vendor": [1]}

    def test_a_tool_on_a_later_page_loses_its_output_schema_too(self, door):
        assert "outputSchema" not in tools_of_every_page(door)["other"]

    def test_a_tool_that_is_never_spilled_keeps_its_output_schema(self, door):
        door.set_spill_policy({"rules": [{"match": "scripted/other", "spill": "never"}]})
        tools = tools_of_every_page(door)
        assert "outputSchema" in tools["other"]
        assert "outputSchema" not in tools["do"]


class TestOversizedText:
    @pytest.mark.parametrize("times", [6000, 40_000])
    def test_it_is_stored_byte_for_byte_behind_a_short_notice(self, door, times):
        text = 'a\r\n\0😀\ud800 中"\\'
        notice = door.text("do", text=text, times=times)
        assert door.stored(notice) == text * times
        assert len(notice) <= 3000

    @pytest.mark.parametrize("times", [6000, 40_000])
    def test_the_same_text_gets_the_same_notice_from_any_door_and_tool(self, doors, times):
        script = {"text": 'a\r\n\0😀\ud800 中"\\', "times": times}
        assert doors["wrap"].text("do", **script) == doors["serve"].text("other", **script)

    def test_text_within_the_limit_passes_whole(self, door):
        assert door.text("do", text=numbered(400)) == numbered(400)

    def test_chinese_is_spilled_for_its_tokens_though_its_characters_fit(self, door):
        assert "spill://" in door.text("do", text="上下文很贵。", times=5000)

    def test_an_unknown_host_is_not_told_the_files_path(self, door, tmp_path_factory):
        assert str(tmp_path_factory.getbasetemp()) not in door.text("do", text="上下文很贵。", times=5000)

    @wrap_only
    def test_a_host_with_a_lower_limit_gets_a_path_and_pages_that_fit(self, open_door):
        door = open_door(name="Visual Studio Code - Insiders")
        notice = door.text("do", text=numbered(400))
        assert Path(re.search(r"File.*?: (.*)", notice)[1]).read_text() == numbered(400)
        assert len(door.text("spill_read", id=pointer(notice), max_chars=99_999).encode()) <= 8000

    def test_an_oversized_protocol_error_is_spilled(self, door):
        error = door.reply_to(door.begin_call("do", error={"code": -1, "message": LARGE}))["error"]
        assert error["code"] == -1
        assert door.stored(error["message"]) == LARGE


class TestSeveralBlocks:
    def test_the_limit_covers_the_sum_of_the_blocks(self, door):
        resource = {"type": "resource", "resource": {"uri": "file:///b", "text": "other words " * 2500}}
        first, second = guarded(door, text_block("some words " * 2500), resource)["content"]
        assert door.stored(first["text"]) == "some words " * 2500
        assert door.stored(second["text"]) == "other words " * 2500
        assert "file:///b" in second["text"]

    def test_all_but_the_large_text_stays_as_it_was(self, door):
        image = IMAGE | {"data": "A" * 600_000}
        result = guarded(door, text_block("intro"), text_block(LARGE), image, isError=True, x=1)
        notice = result["content"][1]
        assert "spill://" in notice["text"]
        assert result == {"content": [text_block("intro"), notice, image], "isError": True, "x": 1}

    @pytest.mark.parametrize("limit", [200, 500, 2000])
    def test_many_payloads_fit_a_small_limit_and_none_is_lost(self, door, limit):
        door.set_spill_policy({"max_chars": limit})
        texts = [f"{n} " * 2000 for n in range(3)]
        blocks = guarded(door, *map(text_block, texts), structuredContent={"a": "z" * 900})["content"]
        assert sum(len(block["text"]) for block in blocks) <= limit
        everything = "".join(door.stored(block["text"]) for block in blocks)
        for part in (*texts, "z" * 900):
            assert part in everything

    def test_a_crowd_of_blocks_that_fits_stays_beside_a_spill(self, door):
        blocks = [*(text_block(json.dumps({"n": n})) for n in range(300)), IMAGE]
        *kept, notice = guarded(door, *blocks, structuredContent={"other": "x" * 60_000})["content"]
        assert kept == blocks
        assert "x" * 60_000 in door.stored(notice["text"])

    def test_a_crowd_of_blocks_that_does_not_fit_is_one_spill(self, door):
        rows = [json.dumps({"n": n}) for n in range(7000)]
        result = guarded(door, *map(text_block, rows), IMAGE, structuredContent={"other": "x" * 60_000})
        crowd, image, structured = result["content"]
        assert door.stored(crowd["text"]) == "\n".join(rows)
        assert image == IMAGE
        assert "x" * 60_000 in door.stored(structured["text"])

    @pytest.mark.parametrize(("count", "blocks_left"), [(300, 301), (20_000, 2)])
    def test_structured_content_that_repeats_a_crowd_adds_no_block(self, door, count, blocks_left):
        rows = [{"n": n} for n in range(count)]
        blocks = [text_block(json.dumps(row)) for row in rows]
        assert len(guarded(door, *blocks, IMAGE, structuredContent={"result": rows})["content"]) == blocks_left


def table(count):
    return {"rows": [{"n": n, "s": '中 "q" \\'} for n in range(count)]}


class TestStructuredContent:
    @pytest.mark.parametrize("count", [2000, 10_000])
    @pytest.mark.parametrize("form", ["the value", "the value in a field", "the text in a field"])
    def test_a_repeat_of_the_text_is_stored_once(self, door, count, form):
        value = table(count)
        text = json.dumps(value, indent=1)
        forms = {
            "the value": value,
            "the value in a field": {"result": value},
            "the text in a field": {"content": text},
        }
        result = guarded(door, text_block(text), structuredContent=forms[form])
        assert list(result) == ["content"]
        assert len(result["content"]) == 1
        assert door.stored(text_of(result)) == text

    @pytest.mark.parametrize("count", [2000, 10_000])
    def test_a_value_that_differs_from_the_text_by_one_space_is_stored_too(self, door, count):
        value = table(count)
        text = json.dumps(value, indent=1)
        value["rows"][-1]["s"] = '中"q" \\'
        _, notice = guarded(door, text_block(text), structuredContent=value)["content"]
        assert json.loads(door.stored(notice["text"])) == value

    def test_a_repeat_is_dropped_when_only_one_copy_fits(self, door):
        text = "some words " * 3000
        assert guarded(door, text_block(text), structuredContent={"content": text}) == {"content": [text_block(text)]}

    def test_a_small_value_becomes_text_so_that_it_cannot_hide_the_notice(self, door):
        result = guarded(door, text_block(LARGE), structuredContent={"n": 1})
        assert "structuredContent" not in result
        assert json.loads(result["content"][1]["text"]) == {"n": 1}

    def test_a_short_summary_stays_beside_a_large_value(self, door):
        result = guarded(door, text_block("Found 50,000."), structuredContent={"n": list(range(50_000))})
        summary, notice = result["content"]
        assert summary == text_block("Found 50,000.")
        assert "50,000 rows at $.n" in notice["text"]

    def test_a_widget_keeps_its_value_even_if_the_host_listed_the_tools_in_an_earlier_run(self, door):
        door.tools()
        data = {"points": list(range(50_000))}
        with closing(Door(door.kind, door.folder)) as later:
            result = later.call("widget", result={"content": [text_block(LARGE)], "structuredContent": data})
        assert result["structuredContent"] == data
        assert "spill://" in text_of(result)


class TestPointerArguments:
    """A spill's id comes from its content, so an echo with the same id shows that the whole text arrived."""

    def test_a_pointer_at_any_depth_carries_the_whole_spill_back_to_its_upstream(self, door):
        notice = door.text("do", text='a "b" \\ 中\ud800\r\n' * 40_000)
        echo = door.text("do", result={"content": [text_block(pointer_argument(notice))]})
        assert pointer(echo) == pointer(notice)

    def test_a_pointer_may_go_to_another_tool_of_its_upstream(self, door):
        notice = door.text("do", text=LARGE)
        assert pointer(door.text("other", text=pointer_argument(notice))) == pointer(notice)

    @wrap_only
    def test_a_pointer_goes_to_another_upstream_only_by_a_route(self, open_door, tmp_path):
        notice = open_door().text("do", text=LARGE)
        second, log = open_door(server="second"), tmp_path / "log"
        assert "spill.routes" in second.error("other", text=pointer_argument(notice), log=str(log))
        assert not log.exists()
        second.set_spill_policy({"routes": [{"from": "scripted/do", "to": "second/other"}]})
        assert pointer(second.text("other", text=pointer_argument(notice))) == pointer(notice)

    def test_a_call_with_an_expired_pointer_is_not_sent(self, door, tmp_path):
        log = tmp_path / "log"
        notice = door.text("do", text=f"to be purged\n{LARGE}")
        cli_here("purge", pointer(notice), "--home", door.home)
        assert "expired" in door.error("do", text=pointer_argument(notice), log=str(log))
        assert not log.exists()
