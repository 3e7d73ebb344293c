"""What a terminal receives from real commands."""

import json
import os
import re
import subprocess
from contextlib import suppress

import pytest
from support.commands import CTXLEDGER, cli, cli_here, posix_only

pytestmark = posix_only
CODES = "\x1b]0;title\x07\x9b2J\rover\u202e"
SPELLED = rb"\x1b]0;title\x07\u009b2J\x0dover\u202e"


def in_a_terminal(*args):
    import pty
    import tty

    ours, theirs = pty.openpty()
    tty.setraw(theirs)  # or it would rewrite line ends
    command = [*CTXLEDGER, *args]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux's way to say that the other end has closed
            while data := os.read(ours, 65536):
                shown += data
    os.close(ours)
    return shown


@pytest.fixture
def pointer():
    return re.search(r"spill://\w+", cli_here("spill", stdin=f"中\t{CODES}\r\nend\n".encode()))[0]


def test_a_result_keeps_its_tabs_and_line_ends_and_has_other_controls_spelled_out(pointer):
    assert in_a_terminal("read", pointer).endswith("中\t".encode() + SPELLED + b"\r\nend\n")


def test_a_pipe_gets_the_exact_text(pointer):
    assert CODES in cli("read", pointer)


def test_raw_gives_the_original_bytes_even_to_a_terminal(pointer):
    assert in_a_terminal("read", pointer, "--raw") == f"中\t{CODES}\r\nend\n".encode()


def test_json_keeps_its_meaning_in_a_terminal():
    cli_here("memory", "add", CODES)
    shown = in_a_terminal("memory", "export")
    assert shown.isascii()
    assert json.loads(shown)["text"] == CODES


def test_standard_error_is_filtered_too():
    assert SPELLED in in_a_terminal("report", CODES)


def test_an_upstreams_log_is_filtered():
    upstream = [CTXLEDGER[0], "-c", f"import os, time; os.write(2, {CODES.encode()!r}); time.sleep(0.1)"]
    assert SPELLED in in_a_terminal("wrap", "--", *upstream)
