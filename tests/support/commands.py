"""The programs that tests start."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent.parent / "fixtures"
ROOT = FIXTURES.parent.parent
CTXLEDGER = [sys.executable, "-m", "ctxledger.server"]
SCRIPTED = [sys.executable, str(FIXTURES / "scripted_upstream.py")]
FULL = [sys.executable, str(FIXTURES / "full_upstream.py")]
WRAP = ["wrap", "--", *SCRIPTED]
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals or modes")


def cli(*args, stdin=b"", status=0, **options):
    done = subprocess.run([*CTXLEDGER, *map(str, args)], input=stdin, capture_output=True, timeout=120, **options)
    assert done.returncode == status, done.stderr.decode()
    return (done.stderr if status and done.stderr else done.stdout).decode("utf-8", "surrogatepass")


def upstream(command, *args, **more):
    return {"command": command[0], "args": [*command[1:], *args], **more}
