"""A replica's local copies of shared spills, and the open spill that reads from a copy or from the database.

A copy is named by a random value that only its tenant's row holds, and only while the spill is live. So no copy can be
reached without the database's word that this caller may read it.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import IO
from uuid import UUID

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.paths import private_dir
from ctxledger.tools.storage.blocks import Spill, Text
from ctxledger.tools.storage.drafts import Drafts
from ctxledger.tools.text.files import private_opener, try_to_remove

if sys.platform != "win32":
    import fcntl

_MOST_COPIES = 1000  # so that listing them stays quick
_BLOCKS_AT_ONCE = 16  # of a download
_MOST_SINGLE_READS = 12  # more than any page needs; a reader that takes more, such as grep, is given a copy
_PLACING_TRIES = 3
_NAME = "[0-9a-f]" * 32 + ".txt"

ReadBlocks = Callable[[int, int], list[bytes]]  # from the first block's number and a count; fewer if they are gone


class Copies:
    """A copy that any process holds is never evicted: Windows deletes no open file, and elsewhere it is locked."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.drafts = Drafts(root)

    def path(self, content: UUID) -> Path:
        return self.root / f"{content.hex}.txt"

    def contents(self) -> list[UUID]:
        return [UUID(path.stem) for path in self.root.glob(_NAME)]

    def hold(self, content: UUID) -> IO[bytes] | None:
        """Open a copy, which stays until the file is closed. None if there is no copy."""
        path = self.path(content)
        try:
            file = path.open("rb", buffering=0)
        except OSError:
            return None
        with suppress(OSError):
            if sys.platform != "win32":
                fcntl.flock(file, fcntl.LOCK_SH)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # it may have been evicted just before the lock
                os.utime(path)
                return file
        file.close()
        return None

    def place(self, content: UUID, draft: Path) -> IO[bytes] | None:
        """Make the draft a copy, and hold it. If another reader has just placed one, that one is held."""
        # Neither replaces a file, which would take it from under its holder's lock.
        add_name = os.rename if sys.platform == "win32" else os.link
        for _ in range(_PLACING_TRIES):  # another process may evict it before it is held
            with suppress(FileExistsError):
                add_name(draft, self.path(content))
            if file := self.hold(content):
                return file
        return None

    def evict(self, content: UUID) -> bool:
        """Delete a copy, unless it is held."""
        path = self.path(content)
        if sys.platform == "win32":
            return try_to_remove(path)
        with suppress(OSError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return os.path.samestat(os.fstat(file.fileno()), path.stat()) and try_to_remove(path)
        return False

    def make_room(self, needed: int, most_bytes: float) -> None:
        """Evict the least recently used copies until one more of `needed` bytes is within the bounds."""
        found = {}
        for content in self.contents():
            with suppress(FileNotFoundError):
                found[content] = self.path(content).stat()
        count, size = len(found) + 1, sum(status.st_size for status in found.values()) + needed
        for content in sorted(found, key=lambda content: found[content].st_mtime):
            if size <= most_bytes and count <= _MOST_COPIES:
                return
            if self.evict(content):
                count, size = count - 1, size - found[content].st_size


class SharedSpill(Spill):
    """An open spill in the database. It reads single blocks from there until it has a copy."""

    def __init__(
        self, id: str, index: bytes, content: UUID, read_blocks: ReadBlocks, copies: Copies, most_copied: float
    ) -> None:
        copy = copies.hold(content)
        with suppress(OSError):  # pages can be read without the folder
            private_dir(copies.root)
        Text.__init__(self, f"spill://{id}", copy or BytesIO(), index, copies.root)
        self.id = id
        self.index = index
        self.path = None
        self._content = content
        self._read_blocks = read_blocks
        self._copies = copies
        self._most_copied = most_copied
        self._has_copy = copy is not None
        self._is_copy_checked = False
        self._single_reads = 0

    def adopt(self, draft: Path) -> None:
        """Read from the draft that was just uploaded, so that a notice needs nothing more of the database."""
        if self.block_count == 1:  # most are this small, and are never read again
            self._cached_number, self._cached_block = 0, draft.read_bytes()
        elif not self._has_copy:
            self._copies.make_room(self.size, self._most_copied)
            self._use_copy(draft)

    def local_file(self) -> Path:
        if self._has_copy and not self._is_copy_checked:
            self._check_copy()
        if not self._has_copy:
            try:
                self._download()
            except OSError as error:
                raise LedgerError(f"Cannot make a local copy of {self._name}: {error.strerror}.") from error
        return self._copies.path(self._content)

    def download_blocks(self) -> Iterator[bytes]:
        for first in range(0, self.block_count, _BLOCKS_AT_ONCE):
            yield from self._fetch(first, min(_BLOCKS_AT_ONCE, self.block_count - first))

    def _load(self, number: int) -> bytes:
        if not self._has_copy and self._single_reads == _MOST_SINGLE_READS:
            with suppress(OSError):  # on a full disk, it is read block by block
                self._download()
        if self._has_copy:
            try:
                return super()._load(number)
            except LedgerError:
                self._drop_damaged_copy()
        self._single_reads += 1
        return self._fetch(number, 1)[0]

    def _fetch(self, first: int, count: int) -> list[bytes]:
        blocks = self._read_blocks(first, count)
        if len(blocks) < count:
            raise LedgerError(f"{self._name} was deleted while it was read. Run its tool again if that is safe.")
        return [self._checked(number, block) for number, block in enumerate(blocks, first)]

    def _download(self) -> None:
        self._copies.make_room(self.size, self._most_copied)
        with self._copies.drafts.new() as draft:
            with open(draft, "xb", opener=private_opener) as file:
                file.writelines(self.download_blocks())
            self._use_copy(draft)

    def _use_copy(self, draft: Path) -> None:
        file = self._copies.place(self._content, draft)
        if file is None:
            raise OSError(0, "it could not be held open")
        self._file, self._has_copy, self._is_copy_checked = file, True, True

    def _check_copy(self) -> None:
        """A copy is not synced to disk, so a power cut can leave a part of one."""
        with suppress(LedgerError, OSError):
            for number in range(self.block_count):
                super()._load(number)
            self._is_copy_checked = self._copies.path(self._content).stat().st_size == self.size
        if not self._is_copy_checked:
            self._drop_damaged_copy()

    def _drop_damaged_copy(self) -> None:
        self._file.close()
        try_to_remove(self._copies.path(self._content))
        self._has_copy = False
