import subprocess

from support.commands import CTXLEDGER, cli, cli_here
from support.replies import pointer
from support.spills import PRICES, put


def test_read_raw_gives_back_the_bytes_of_a_spilled_file(tmp_path):
    data = b"caf\xe9\r\n\xff\xfe\n"
    (tmp_path / "in").write_bytes(data)
    id = pointer(cli("spill", tmp_path / "in"))
    assert subprocess.check_output([*CTXLEDGER, "read", id, "--raw"]) == data


def test_read_greps_text_that_is_not_utf8():
    id = pointer(cli("spill", stdin=b"caf\xe9\r\n\xff\xfe\n"))
    assert "1:caf" in cli("read", id, "--grep", "caf")


def test_read_lists_the_spills_made_from_the_shell():
    id = pointer(cli_here("spill", stdin=b"text"))
    assert id in cli("read")


def test_query_prints_its_result():
    assert cli("query", put(PRICES), "--sql", "SELECT count(*) FROM t") == "count\n3\n"


def test_purge_deletes_the_file_and_expires_the_pointer(home):
    id = put("text")
    assert "1 spill" in cli("purge", "--all")
    assert not list(home.rglob("*.txt"))
    assert "expired" in cli_here("read", id, status=1)


def test_a_path_is_not_a_pointer():
    assert "not a pointer" in cli_here("read", "../x", status=1)


def test_read_prints_a_section():
    assert cli_here("read", put("## One\n\na\n## Two\n\nb\n"), "--section", "Two").split("\n", 1)[1].split() == [
        "##",
        "Two",
        "b",
    ]
