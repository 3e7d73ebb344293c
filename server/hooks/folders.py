"""The folders in which hooks keep text for a while."""

import time
from contextlib import suppress
from pathlib import Path

# In ctxledger's home.
FAILURES = "failures"  # the output of failing commands, until it is spilled
RESTORED = "restored"  # what was made from Gemini CLI's transcripts


def is_older(file: Path, seconds: float) -> bool:
    return time.time() - file.stat().st_mtime > seconds


def delete_older(folder: Path, seconds: float) -> None:
    for file in folder.glob("*"):
        with suppress(OSError):  # another hook may have deleted it
            if is_older(file, seconds):
                file.unlink()
