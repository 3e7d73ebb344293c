"""Resources and lists of links are guarded in both doors. Prompts and widgets' pages are not."""

import base64
import json

import pytest
from support.doors import DOORS
from support.replies import numbered, pointer, text_block, text_of

LARGE = numbered(4000)


@pytest.fixture(params=DOORS)
def door(request, doors):
    return doors[request.param]


def read(door, *contents, scheme="file"):
    uri = f"{scheme}://a?" + json.dumps({"result": {"contents": contents}})
    return door.request("resources/read", {"uri": uri})["result"]["contents"]


def links(count, description):
    return [
        {"type": "resource_link", "uri": f"file:///{n}", "name": "n", "description": description} for n in range(count)
    ]


def test_a_large_resource_is_spilled_and_the_others_beside_it_stay(door):
    small, image = {"uri": "file:///s", "text": "short"}, {"uri": "file:///i", "mimeType": "image/png", "blob": "AA"}
    notice, *others = read(door, {"uri": "file:///l", "mimeType": "text/csv", "text": LARGE}, small, image)
    assert (notice["uri"], notice["mimeType"]) == ("file:///l", "text/plain")
    assert door.stored(notice["text"]) == LARGE
    assert others == [small, image]


def test_a_resource_that_is_text_in_a_blob_is_spilled_as_text(door):
    (notice,) = read(
        door, {"uri": "file:///l", "mimeType": "text/csv", "blob": base64.b64encode(LARGE.encode()).decode()}
    )
    assert "blob" not in notice
    assert door.stored(notice["text"]) == LARGE


@pytest.mark.parametrize("count", [20, 300])
def test_many_resources_become_one_spill_that_names_each(door, count):
    (notice,) = read(door, *({"uri": f"file:///{n}.txt", "text": numbered(4000 // count)} for n in range(count)))
    stored = door.stored(notice["text"])
    assert all(f"file:///{n}.txt" in stored for n in range(count))


def test_a_widgets_page_passes_whole(door):
    page = {"uri": "ui://a", "text": LARGE}
    assert read(door, page, scheme="ui") == [page]


def test_a_prompt_passes_whole(door):
    result = {"messages": [{"role": "user", "content": text_block(LARGE)}]}
    params = {"name": "do", "arguments": {"script": json.dumps({"result": result})}}
    assert door.request("prompts/get", params)["result"] == result


def test_a_long_list_of_links_becomes_a_table(door):
    sent = links(200, "word " * 100)
    result = door.call("do", result={"content": sent})
    assert len(json.dumps(result)) < 4000
    assert [json.loads(line) for line in door.stored(text_of(result)).splitlines()] == sent
    assert door.text("spill_query", id=pointer(text_of(result)), sql="SELECT count(uri) AS n FROM t") == "n\n200"


def test_one_huge_link_leaves_only_its_notice(door):
    (notice,) = door.call("do", result={"content": links(1, LARGE)})["content"]
    assert notice.keys() == {"type", "text"}


def test_a_few_links_stay_beside_a_spill(door):
    few = links(3, "a file")
    assert door.call("do", result={"content": [text_block(LARGE), *few]})["content"][1:] == few
