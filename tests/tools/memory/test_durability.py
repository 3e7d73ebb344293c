"""A power cut cannot be staged, so these watch the system calls."""

import re
import shutil
import subprocess

import pytest
from support.commands import CTXLEDGER, cli

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")


def calls_before_the_reply(tmp_path, *args):
    """Each write or sync, as its name and its file."""
    trace = tmp_path / "trace"
    strace = ["strace", "-y", "-o", trace, "-e", "trace=write,pwrite64,fsync,fdatasync"]
    subprocess.run([*strace, *CTXLEDGER, "memory", *args], check=True, capture_output=True)
    before, reply, _ = trace.read_text().partition("write(1<")
    assert reply
    return re.findall(r"^\w*(write|sync)\w*\(\d+<(.*?)>", before, re.M)


def test_the_log_is_synced_after_its_last_write_and_before_the_reply(tmp_path, home):
    cli("memory", "add", "first")
    calls = calls_before_the_reply(tmp_path, "add", "second")
    assert [name for name, file in calls if file == f"{home}/memory.db-wal"][-2:] == ["write", "sync"]


def test_the_first_write_syncs_the_folders_that_lead_to_the_file(tmp_path, home):
    calls = calls_before_the_reply(tmp_path, "add", "first")
    assert {("sync", str(home)), ("sync", str(home.parent))} <= set(calls)
