"""Replace a file that its host may be writing at the same moment, without losing the host's write.

A check followed by a rename leaves a gap between the two. So the new file changes places with the old one, which is
checked afterwards, and goes back if it is not what we had read.
"""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup.config import read_if_exists
from ctxledger.tools.text.files import copy_permissions, once_closed, remove_file, replace_file, write_atomically

PATIENCE_SECONDS = 15
POLL_SECONDS = 0.02
_SETTLE_SECONDS = 0.1  # for a host that opened the old file just before the swap, and writes just after it
_STALE_LOCK_SECONDS = 10  # a live holder touches its lock more often than this
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2  # macOS calls it RENAME_SWAP


@contextmanager
def host_lock(path: Path) -> Iterator[None]:
    """Claude Code makes the folder `.claude.json.lock` while it reads, edits and replaces `.claude.json`."""
    if path.name != ".claude.json" or not path.parent.is_dir():
        yield
        return
    lock = path.with_name(f"{path.name}.lock")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not _take(lock):
        if time.monotonic() > deadline:
            raise LedgerError(f"Claude Code holds {lock}, so nothing was changed. Close it and try again.")
        time.sleep(POLL_SECONDS)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            lock.rmdir()


def _take(lock: Path) -> bool:
    with suppress(FileNotFoundError):
        if time.time() - lock.stat().st_mtime > _STALE_LOCK_SECONDS:
            lock.rmdir()
    try:
        lock.mkdir()
    except FileExistsError:
        return False
    return True


def replace_if_unchanged(path: Path, old: bytes | None, new: bytes | None) -> bool:
    """None stands for no file. If someone else has written, their file stays and the answer is False."""
    path = Path(os.path.realpath(path))
    spare = path.with_name(f".{path.name}.{os.getpid()}.ctxledger")
    try:
        if new is not None:
            write_atomically(spare, new)
            copy_permissions(path, spare)
        if not _holds(path, old) or not _exchange(spare, path):
            return False
        if _holds(spare, old):
            time.sleep(_SETTLE_SECONDS)
            if _holds(spare, old):
                return True
        _put_back(spare, path, new)
        return False
    finally:
        remove_file(spare)


def _put_back(spare: Path, path: Path, ours: bytes | None) -> None:
    """Return the host's file to its place, unless the host has written a still newer one there."""
    while _holds(path, ours):
        if _exchange(spare, path):
            if not _holds(spare, ours):
                _exchange(spare, path)
            return
        time.sleep(POLL_SECONDS)


def _holds(path: Path, data: bytes | None) -> bool:
    return not _is_open_for_writing(path) and read_if_exists(path) == data


def _is_open_for_writing(path: Path) -> bool:
    """Only Linux tells: it refuses a read lease on such a file."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError), open(path, "rb") as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease's usual signal would end us
            try:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
    return False


def _exchange(spare: Path, path: Path) -> bool:
    """Make two files change places; either may be missing. False if the host got in the way."""
    if _exchange_at_once(spare, path):
        return True
    aside = path.with_name(f"{spare.name}.old")
    try:
        path.replace(aside)
    except FileNotFoundError:
        return not spare.exists() or once_closed(lambda: _move_unless_taken(spare, path))
    except PermissionError:
        if sys.platform == "win32":  # someone has it open
            return False
        raise
    try:
        moved = not spare.exists() or _move_unless_taken(spare, path)
    except BaseException as error:
        once_closed(lambda: _move_unless_taken(aside, path))
        if sys.platform == "win32" and isinstance(error, PermissionError):
            return False  # someone has the spare open, and to wait here would leave the host without a config
        raise
    if moved:
        replace_file(aside, spare)
    else:
        remove_file(aside)  # the host's newer file has taken its place
    return moved


def _exchange_at_once(one: Path, other: Path) -> bool:
    """False on Windows, on some network file systems, and if either file is missing."""
    first, second = os.fsencode(one), os.fsencode(other)
    status = -1
    if sys.platform == "darwin":
        status = ctypes.CDLL(None).renamex_np(first, second, _RENAME_EXCHANGE)
    elif sys.platform == "linux" and (rename := getattr(ctypes.CDLL(None), "renameat2", None)):
        status = rename(_AT_FDCWD, first, _AT_FDCWD, second, _RENAME_EXCHANGE)
    return bool(status == 0)


def _move_unless_taken(source: Path, target: Path) -> bool:
    try:
        if sys.platform == "win32":
            source.rename(target)  # there it never replaces a file
        else:
            _move_by_link(source, target)
    except FileExistsError:
        return False
    return True


def _move_by_link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:  # the file system has no links
        source.rename(target)
    source.unlink(missing_ok=True)
