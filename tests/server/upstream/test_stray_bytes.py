"""Bytes that are not UTF-8 reach the store as the upstream wrote them."""

import pytest
from support.doors import DOORS, wrap_only
from support.stored import stored_bytes

OPEN = '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"'


@pytest.mark.parametrize("kind", DOORS)
@pytest.mark.parametrize("lines", [4000, 20_000])
def test_a_latin_1_text_is_stored_byte_for_byte(doors, kind, lines):
    door = doors[kind]
    notice = door.text("do", raw=[[OPEN, 1], ["caf\xe9 and more words\\n", lines], ['"}]}}\n', 1]])
    assert stored_bytes(notice, door._environment) == b"caf\xe9 and more words\n" * lines


@pytest.mark.parametrize(
    "raw",
    [
        [[OPEN, 1], ['caf\xe9 and more words"},{"type":"text","text":"', 4000], ['"}]}}\n', 1]],
        [[OPEN + '"}],"structuredContent":{"a":"', 1], ["caf\xe9 and more words ", 4000], ['"}}}\n', 1]],
    ],
    ids=["a crowd of blocks", "structuredContent"],
)
def test_other_parts_of_a_result_keep_their_bytes(doors, raw):
    door = doors["wrap"]
    notice = str(door.call("do", raw=raw))
    assert stored_bytes(notice, door._environment).count(b"caf\xe9 and") == 4000


@wrap_only
def test_a_repacked_result_shows_its_stray_bytes_as_a_host_would(open_door):
    header, row = "| name | n |\\n|---|---|\\n", "| caf\xe9" + " " * 20 + "| 1          |\\n"
    text = str(open_door(name="claude-code").call("do", raw=[[OPEN + header, 1], [row, 100], ['"}]}}\n', 1]]))
    assert "Repacked" in text
    assert text.count("caf\ufffd") == 100
