"""Pages, caveats, blobs and repeated calls, through both doors."""

import base64
import json

import pytest
from support.commands import cli
from support.doors import DOORS
from support.replies import numbered, pointer, printed_call, text_block


@pytest.fixture
def wrap(doors):
    return doors["wrap"]


def texts_for(door, *blocks, **fields):
    """What the host gets when the upstream's result has these blocks and other fields."""
    content = [text_block(block) if isinstance(block, str) else block for block in blocks]
    return [block.get("text") for block in door.call("do", result={"content": content, **fields})["content"]]


def as_csv(ids, name="name"):
    return f"id,{name}\n" + "".join(f"{n},customer number {n}\n" for n in ids)


def as_markdown(ids):
    return "| id | name |\n|---|---|\n" + "".join(f"| {n} | customer number {n} |\n" for n in ids)


def as_array(ids):
    return json.dumps([{"id": n, "name": f"customer number {n}"} for n in ids])


def as_wrapped(ids):
    return json.dumps({"page": ids[0], "items": json.loads(as_array(ids))}, indent=1)


def resource(**fields):
    return {"type": "resource", "resource": {"uri": "repo://a", **fields}}


def count_reply(door, notice):
    return door.text("spill_query", id=pointer(notice), sql="SELECT count(*) AS n FROM t")


class TestPages:
    @pytest.mark.parametrize("form", [as_csv, as_markdown, as_array, as_wrapped])
    def test_pages_are_one_table_with_the_short_last_one(self, wrap, form):
        (notice,) = texts_for(wrap, form(range(3000)), form(range(3000, 6000)), form(range(6000, 6002)))
        assert count_reply(wrap, notice).split("\n")[:2] == ["n", "6002"]

    def test_tables_with_other_columns_stay_apart(self, wrap):
        tables = [as_csv(range(3000)), as_csv(range(3000), "buyer")]
        assert [wrap.stored(notice) for notice in texts_for(wrap, *tables)] == tables

    def test_resources_with_the_same_columns_stay_apart(self, wrap):
        files = [as_csv(range(3000)), as_csv(range(3001))]
        notices = texts_for(wrap, *(resource(text=file) for file in files))
        assert [wrap.stored(notice) for notice in notices] == files


class TestCaveats:
    """Each test has rows of its own, since a caveat stays with its content."""

    @pytest.mark.parametrize(
        ("rows", "remark"), [(3010, "Results truncated."), (3011, "仅显示部分结果"), (3012, "Found 9,000 rows")]
    )
    def test_a_remark_stays_and_is_repeated_by_queries(self, wrap, rows, remark):
        notice, kept = texts_for(wrap, as_csv(range(rows)), remark)
        assert kept == remark
        assert remark in count_reply(wrap, notice)

    def test_a_total_that_the_rows_reach_is_no_caveat(self, wrap):
        _, notice = texts_for(wrap, "Found 3,013 rows", as_csv(range(3013)))
        assert count_reply(wrap, notice) == "n\n3013"

    def test_structured_content_is_repeated_by_an_empty_grep(self, wrap):
        notice, _ = texts_for(wrap, as_csv(range(3014)), structuredContent={"truncated": True})
        assert "truncated: true" in wrap.text("spill_read", id=pointer(notice), grep="absent")

    def test_a_flag_in_large_structured_content_counts_too(self, wrap):
        structured = {"rows": list(range(9000)), "has_more": True}
        notice, _ = texts_for(wrap, as_csv(range(3015)), structuredContent=structured)
        assert "has_more: true" in count_reply(wrap, notice)

    def test_the_spill_holds_the_data_alone(self, wrap):
        notice, _ = texts_for(wrap, as_csv(range(3016)), "Results truncated.")
        assert wrap.stored(notice) == as_csv(range(3016))

    @pytest.mark.parametrize(
        "blocks",
        [[as_csv(range(3017)), "Results truncated."], [as_csv(range(3018)) + "\nResults truncated."]],
        ids=["beside", "inside"],
    )
    def test_the_spill_of_a_querys_result_keeps_the_caveat(self, wrap, blocks):
        notice = texts_for(wrap, *blocks)[0]
        derived = wrap.text("spill_query", id=pointer(notice), sql="SELECT name, id FROM t")
        assert count_reply(wrap, derived).count("Results truncated.") == 1


class TestBlobs:
    @pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
    @pytest.mark.parametrize("mime_type", ["text/csv; charset=utf-8", "application/ld+json"])
    def test_a_text_blob_is_spilled_as_its_text(self, wrap, mime_type, encode):
        text = ("名" * 100 + ",称\n") * 1400 + "x"
        (notice,) = texts_for(wrap, resource(mimeType=mime_type, blob=encode(text.encode()).decode()))
        assert wrap.stored(notice) == text

    def test_text_blobs_in_a_crowd_are_spilled_too(self, wrap):
        block = resource(mimeType="text/plain", blob=base64.b64encode(numbered(10).encode()).decode())
        (notice,) = texts_for(wrap, *[block] * 300)
        assert wrap.stored(notice).count(numbered(10)) == 300

    @pytest.mark.parametrize(("mime_type", "blob"), [("application/pdf", "AAAA"), ("text/plain", "not base64!")])
    def test_any_other_blob_stays(self, wrap, mime_type, blob):
        result = {"content": [resource(mimeType=mime_type, blob=blob * 50_000)]}
        assert wrap.call("do", result=result) == result


@pytest.mark.parametrize("kind", DOORS)
class TestRepeatedCalls:
    @pytest.fixture
    def read_file(self, doors, kind, tmp_path):
        def read_file(text, name="file"):
            (tmp_path / name).write_bytes(text.encode())
            return [block["text"] for block in doors[kind].call("do", file=str(tmp_path / name))["content"]]

        return read_file

    def test_a_changed_result_gets_a_block_whose_call_shows_the_change(self, doors, kind, read_file):
        read_file(numbered(4000))
        _, change = read_file(numbered(4001))
        assert "1 line added and 0 removed" in change
        assert "+entry number 4001" in doors[kind].text("spill_read", **printed_call(change, "spill_read"))

    def test_the_notice_is_that_of_a_first_call(self, read_file):
        read_file(numbered(4000))
        assert read_file(numbered(4001))[:1] == read_file(numbered(4001), "another")

    def test_the_same_result_gets_no_block(self, read_file):
        read_file(numbered(4000))
        assert len(read_file(numbered(4000))) == 1

    def test_a_large_result_is_not_compared(self, read_file):
        text = ("word " * 200 + "\n") * 1200
        read_file(text)
        assert "other content, +2 chars in size" in read_file(text + "a\n")[1]


class TestTheList:
    def test_it_shows_a_url_without_its_secret(self, wrap):
        wrap.text("do", text=numbered(4005), url="https://example.com/a?sig=hunter2")
        assert "scripted/do https://example.com/a?***, " in wrap.text("spill_read", limit=1)

    @pytest.mark.parametrize(
        ("url", "shown"),
        [
            ("example.com/a?sig=hunter2", "example.com/a?***"),
            ("https://example.com/a#code=hunter2", "https://example.com/a#***"),
            ("https://example.com/hooks/T01/Zk3fQ9xLm2Vb7Rt5Yw8Np4Cd", "https://example.com/hooks/T01/***"),
            ("https://example.com/what-is-new-in-python-3", "https://example.com/what-is-new-in-python-3"),
        ],
    )
    def test_a_secret_is_masked_wherever_it_stands_in_a_url(self, wrap, url, shown):
        wrap.text("do", text=numbered(4000) + url, url=url)
        assert f"scripted/do {shown}, " in wrap.text("spill_read", limit=1)

    def test_it_shows_the_file_that_the_command_spilled(self, tmp_path):
        (tmp_path / "a.log").write_text("text")
        cli("spill", "a.log", cwd=tmp_path)
        assert "cli/spill a.log, " in cli("read", cwd=tmp_path)
