"""A pointer that we issued is expanded or refused wherever it stands, in both doors."""

import json

import pytest
from support.commands import cli_here
from support.doors import DOORS
from support.replies import pointer, pointer_argument

CONTENT = 'a "b" \\ 中\ud800\r\n' * 5000
UNKNOWN = "{{spill://0123456789ab}}"


@pytest.fixture(params=DOORS)
def door(request, doors):
    door = doors[request.param]
    door.set_spill_policy({"rules": [{"match": "other", "spill": "never"}]})
    return door


@pytest.fixture(scope="module")
def issued_by_each(running_doors):
    for door in running_doors.values():
        door.set_spill_policy({})
    return {kind: pointer_argument(door.text("do", text=CONTENT)) for kind, door in running_doors.items()}


@pytest.fixture
def issued(door, issued_by_each):
    return issued_by_each[door.kind]


def received(door, text):
    """What the upstream gets for this argument. Its tool `other` repeats it, and is never spilled."""
    return door.text("other", text=text)


def test_a_pointer_inside_text_is_expanded(door, issued):
    assert received(door, f"# It's a title\n\n{issued}\nThat's all") == f"# It's a title\n\n{CONTENT}\nThat's all"


def test_several_pointers_in_one_string_are_expanded_and_an_unknown_one_stays(door, issued):
    assert received(door, f"{issued}{UNKNOWN} and {issued}") == f"{CONTENT}{UNKNOWN} and {CONTENT}"


def test_json_in_an_argument_stays_valid_at_every_level(door, issued):
    sent = json.dumps({"a": [f"é\n{issued}"], "inner": json.dumps({"b": issued}), "c": UNKNOWN})
    value = json.loads(received(door, sent))
    assert value["a"] == [f"é\n{CONTENT}"]
    assert json.loads(value["inner"]) == {"b": CONTENT}
    assert value["c"] == UNKNOWN


def test_json_lines_in_an_argument_stay_valid(door, issued):
    lines = received(door, f'{{"a": "{issued}"}}\r\n\n["b\u2028", "> {issued}"]\n').split("\n")
    assert [json.loads(line) for line in lines if line] == [{"a": CONTENT}, ["b\u2028", f"> {CONTENT}"]]


def test_content_is_not_expanded_a_second_time(door, issued):
    outer = cli_here("spill", "--home", door.home, stdin=(issued + "\n").encode() * 3000)
    door.set_spill_policy({"rules": [{"match": "other", "spill": "never"}], "routes": [{"from": "*/*", "to": "*/*"}]})
    assert received(door, "> " + pointer_argument(outer)) == "> " + (issued + "\n") * 3000


@pytest.mark.parametrize(
    "text",
    [f"See {UNKNOWN}.", "Write `{{spill://ID}}`.", "Read spill://$ID", "spill://abc", "a {{spill://" + "f" * 40 + "}}"],
)
def test_text_that_only_mentions_a_pointer_passes(door, issued, text):
    text = text.replace("$ID", pointer(issued))
    assert received(door, text) == text


@pytest.mark.parametrize("text", ["spill://$ID", "a {spill://$ID}", "a {{spill://$ID} b", "a {{spill://$ID#top}}"])
def test_a_misspelt_pointer_is_refused_with_the_right_spelling(door, issued, text):
    assert issued in door.error("do", text=text.replace("$ID", pointer(issued)))


@pytest.mark.parametrize("text", ["INSERT INTO t VALUES ('$P')", 'echo "x $P" > f', '{"a": "$P",}'])
def test_a_pointer_inside_quotes_that_are_not_json_is_refused(door, issued, text):
    assert "inside quotes" in door.error("do", text=text.replace("$P", issued))


@pytest.mark.parametrize("text", ["INSERT INTO t VALUES ('\n$P\n')", 'x = """\n$P\n"""', "let x = `\n$P\n`"])
def test_a_pointer_inside_quotes_that_span_lines_is_refused(door, issued, text):
    assert "inside quotes" in door.error("do", text=text.replace("$P", issued))


@pytest.mark.parametrize("text", ["VALUES (N'$P')", "print(f'a $P')", "x = rb'$P'", "-- 5\" disks\nVALUES ('$P')"])
def test_neither_a_prefix_nor_a_stray_quote_hides_the_quotes_around_a_pointer(door, issued, text):
    assert "inside quotes" in door.error("do", text=text.replace("$P", issued))


def test_a_pointer_in_a_yaml_block_is_refused(door, issued):
    assert "YAML block" in door.error("do", text=f"log: |\n  {issued}\nb: 1")


def test_a_pointer_in_a_key_is_refused(door, issued):
    assert "in a key" in door.error("do", nested=[{issued: 1}])
    assert "in a key" in door.error("do", text=json.dumps({issued: 1}))


def test_an_unknown_pointer_as_a_whole_argument_is_refused(door):
    assert "There is no spill" in door.error("do", text=UNKNOWN)


def test_an_expired_pointer_inside_text_is_refused(door):
    notice = door.text("do", text="expires ", times=9000)
    cli_here("purge", pointer(notice), "--home", door.home)
    assert "expired" in door.error("do", text="# Title\n" + pointer_argument(notice))


def test_a_damaged_spill_inside_text_is_not_sent(door, tmp_path):
    home, log = door.home, tmp_path / "log"
    notice = door.text("do", text=f"to be damaged\n{CONTENT}")
    (file,) = home.rglob(f"{pointer(notice)}.txt")
    file.chmod(0o600)
    file.write_bytes(file.read_bytes().replace(b"a", b"z"))
    assert pointer(notice) in door.error("do", text="# Title\n" + pointer_argument(notice), log=str(log))
    assert not log.exists()
