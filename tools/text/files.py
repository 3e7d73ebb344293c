"""Files that are private, and never seen half written."""

import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ctxledger.policies.paths import private_dir

_READER_SECONDS = 5  # for whoever has a file open on Windows to close it
_RETRY_SECONDS = 0.005

T = TypeVar("T")


def private_opener(path: str, flags: int) -> int:
    """An `opener` for `open`. The file is private from its first moment, which a later chmod cannot ensure."""
    return os.open(path, flags, 0o600)


def write_atomically(path: Path, data: bytes) -> None:
    """An existing file keeps its permissions, owner and links; a new one is private."""
    path = Path(os.path.realpath(path))
    draft = private_dir(path.parent) / f".{path.name}.{os.getpid()}.ctxledger"
    for stale in path.parent.glob(".*.ctxledger"):
        _remove_if_abandoned(stale)
    try:
        with open(draft, "wb", opener=private_opener) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        copy_permissions(path, draft)
        replace_file(draft, path)
    finally:
        remove_file(draft)


def copy_permissions(source: Path, target: Path) -> None:
    """With the owner, as far as that is allowed. A missing source changes nothing."""
    with suppress(FileNotFoundError, PermissionError):
        status = source.stat()
        target.chmod(status.st_mode)
        if hasattr(os, "chown"):
            os.chown(target, status.st_uid, status.st_gid)


def replace_file(source: Path, target: Path) -> None:
    once_closed(lambda: os.replace(source, target))


def remove_file(path: Path) -> None:
    """It may be missing or read-only."""
    once_closed(lambda: _unlink(path))


def try_to_remove(path: Path) -> bool:
    """As `remove_file`, but it neither waits nor raises. False if the file is still there."""
    try:
        _unlink(path)
    except OSError:
        return False
    return True


def _unlink(path: Path) -> None:
    with suppress(FileNotFoundError):
        if sys.platform == "win32":  # there, a read-only file cannot be deleted
            path.chmod(stat.S_IWRITE)
        path.unlink()


def once_closed(action: Callable[[], T]) -> T:
    """Windows refuses to rename or delete a file that a reader or a virus scanner has open, so there it waits."""
    deadline = time.monotonic() + _READER_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(_RETRY_SECONDS)
    return action()


def _remove_if_abandoned(draft: Path) -> None:
    """Remove the draft of a process that was killed while it wrote."""
    import psutil  # slow to import, and rarely needed

    with suppress(OSError, ValueError):
        _, pid, _ = draft.name.rsplit(".", 2)
        if not psutil.pid_exists(int(pid)):
            draft.unlink()
