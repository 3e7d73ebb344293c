"""The programs that tests start."""

import ctypes
import gc
import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest

from ctxledger.server.cli import main

FIXTURES = Path(__file__).parent.parent / "fixtures"
ROOT = FIXTURES.parent.parent
CTXLEDGER = [sys.executable, "-m", "ctxledger.server"]
SCRIPTED = [sys.executable, str(FIXTURES / "scripted_upstream.py")]
FULL = [sys.executable, str(FIXTURES / "full_upstream.py")]
RECORDING = [sys.executable, str(FIXTURES / "recording_upstream.py")]
WRAP = ["wrap", "--", *SCRIPTED]
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals or modes")
windows_only = pytest.mark.skipif(os.name != "nt", reason="is about Windows")
UNDER_WINE = os.name == "nt" and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")


def not_under_wine(reason):
    """For a test that Windows should pass, but that needs something which Wine lacks."""
    return pytest.mark.skipif(UNDER_WINE, reason=f"Wine: {reason}")


def cli(*args, stdin=b"", status=0, **options):
    """What a command prints. If it is expected to fail, its complaint."""
    done = subprocess.run([*CTXLEDGER, *map(str, args)], input=stdin, capture_output=True, timeout=120, **options)
    assert done.returncode == status, done.stderr.decode()
    output = done.stderr if status and done.stderr else done.stdout
    return output.decode("utf-8", "surrogatepass")


@contextmanager
def _collector_restored():
    """Commands freeze the garbage collector, and `hook` turns it off, since they expect their process to end."""
    was_collecting = gc.isenabled()
    try:
        yield
    finally:
        gc.unfreeze()
        if was_collecting:
            gc.enable()


def cli_here(*args, stdin=b"", status=0):
    """All that a command prints when it runs in this process, which saves Python's start.

    It is for set-up, for reading back, and for further cases of what another test shows with `cli`.
    """
    output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n", write_through=True)
    with (
        _collector_restored(),
        patch.dict(os.environ),  # `--home` sets a variable
        patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin), encoding="utf-8")),
        redirect_stdout(output),
        redirect_stderr(output),
    ):
        actual = main(list(map(str, args)))
    said = output.buffer.getvalue().decode()
    assert actual == status, said
    return said


def upstream(command, *args, **more):
    return {"command": command[0], "args": [*command[1:], *args], **more}


def write_policy(file, policy):
    """`policy` is YAML text or a dict."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(policy if isinstance(policy, str) else json.dumps(policy), encoding="utf-8")
    return file


# The developer's own settings, which no test may see.
PERSONAL_VARIABLES = ("CTXLEDGER_POLICY", "CTXLEDGER_TOKEN", *(name for name in os.environ if name.startswith("OTEL_")))


def scratch_variables(folder):
    """They keep all data in `folder`, and let no embedding model be found."""
    return {"CTXLEDGER_HOME": str(folder / "home"), "HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "no-models")}


def scratch_environment(folder, policy=None):
    """For a process that several tests share, which cannot use the home of any one of them."""
    if policy is not None:
        write_policy(folder / "home/policy.yaml", policy)
    inherited = {name: value for name, value in os.environ.items() if name not in PERSONAL_VARIABLES}
    return inherited | scratch_variables(folder)
