"""The files of a spill store: `ID.txt` with the content, and `ID.label` beside it."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.storage.blocks import Spill, WrittenBlocks, read_chunks, write_blocks
from ctxledger.tools.storage.records import Label
from ctxledger.tools.text.files import private_opener, replace_file, try_to_remove

INDEX = "index.db"
_OUR_FILE = re.compile(r"([0-9a-f]{12}|[0-9a-f]{32})\.(?:txt|label)")


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, id: str) -> Path:
        return self.root / f"{id}.txt"

    def ids(self) -> set[str]:
        """Of every spill that has a file of either kind."""
        names = os.listdir(self.root) if self.root.is_dir() else []
        return {match[1] for name in names if (match := _OUR_FILE.fullmatch(name))}

    def place(self, id: str, draft: Path, block_index: bytes) -> None:
        """Make the draft the spill's file, unless a sound copy is there already."""
        if not self._is_intact(id, block_index):
            path = self.path(id)
            try_to_remove(path)
            draft.chmod(0o400)
            replace_file(draft, path)

    def measure(self, id: str) -> WrittenBlocks | None:
        """Read a file through. Gives None if it is missing, or if its content does not match its name."""
        try:
            with self.path(id).open("rb") as file, open(os.devnull, "wb") as nowhere:
                written = write_blocks(read_chunks(file), nowhere)
        except FileNotFoundError:
            return None
        return written if written.digest.startswith(id) else None

    def delete(self, id: str) -> bool:
        return try_to_remove(self.path(id)) and try_to_remove(self._label_path(id))

    def read_label(self, id: str) -> Label | None:
        try:
            return msgspec.convert(json.loads(self._label_path(id).read_bytes()), Label)
        except (OSError, ValueError):
            return None

    def write_label(self, id: str, label: Label) -> None:
        with open(self._label_path(id), "wb", opener=private_opener) as file:
            file.write(json.dumps(label).encode())  # msgspec takes no lone surrogates

    def clear_lost_index(self) -> None:
        """Make way for a new index if this one was deleted or emptied in use, since its old locks would block that."""
        index = os.path.join(self.root, INDEX)  # not a Path, which is slower, as this precedes each transaction
        if not os.path.exists(f"{index}-shm"):  # SQLite makes that file only for a database that has content
            return
        with suppress(FileNotFoundError):
            if os.path.getsize(index) > 0:
                return
        for suffix in ("", "-wal", "-shm"):
            try_to_remove(Path(index + suffix))

    def _label_path(self, id: str) -> Path:
        return self.root / f"{id}.label"

    def _is_intact(self, id: str, block_index: bytes) -> bool:
        try:
            with Spill(id, self.path(id), block_index) as spill:
                return self.path(id).stat().st_size == spill.size == sum(map(len, spill.chunks()))
        except (OSError, LedgerError):
            return False
