"""Temporary files with names, in `drafts/`. If a kill leaves one behind, a later prune removes it."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ctxledger.policies.paths import private_dir
from ctxledger.tools.storage.blocks import WrittenBlocks, write_blocks
from ctxledger.tools.text.files import private_opener, try_to_remove

_ABANDONED_AFTER = 600  # seconds without a write, after which a draft's process is taken for dead


class Drafts:
    def __init__(self, root: Path) -> None:
        self._folder = root / "drafts"

    @contextmanager
    def new(self) -> Iterator[Path]:
        path = private_dir(self._folder) / os.urandom(8).hex()
        try:
            yield path
        finally:
            try_to_remove(path)

    @contextmanager
    def of(self, chunks: Iterable[bytes]) -> Iterator[tuple[Path, WrittenBlocks]]:
        """A draft that holds the chunks."""
        with self.new() as draft:
            with open(draft, "xb", opener=private_opener) as file:
                written = write_blocks(chunks, file)
            yield draft, written

    def paths(self) -> list[Path]:
        return list(self._folder.glob("*"))

    def delete_abandoned(self) -> None:
        for draft in self.paths():
            with suppress(OSError):
                # One from the future was left while the clock was wrong.
                if abs(time.time() - draft.stat().st_mtime) > _ABANDONED_AFTER:
                    try_to_remove(draft)
