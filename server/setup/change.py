"""One change to one file: shown, backed up, written, and recorded so that it can be undone."""

import difflib
import json
import time
from os.path import commonprefix
from pathlib import Path
from typing import Any

import msgspec
from xxhash import xxh3_128_hexdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.paths import data_dir
from ctxledger.server.setup.config import parse_config, read_bytes
from ctxledger.server.upstream.guard import identity
from ctxledger.tools.text.files import write_atomically
from ctxledger.tools.text.masking import masked

FORMAT = 1


class Record(msgspec.Struct):
    format: int = FORMAT
    written: str = ""  # a hash of what install wrote
    original: str | None = None  # the backup that holds the file before any install; "" if there was no file
    own_entry: bool = True  # whether install added the ctxledger entry


class Change:
    def __init__(self, path: Path, *, toml: bool = False) -> None:
        self.path, self._toml = path, toml
        self.before = read_bytes(path)
        self.config = parse_config(path, self.before or b"", toml=toml)
        self._unedited = self.config.data
        self._old = self.config.value
        self._restored: list[bytes | None] = []
        self._folder = data_dir() / "backups" / f"{path.name.strip('.')}-{identity(str(path.resolve()))[:8]}"
        try:
            self.record = msgspec.json.decode(read_bytes(self._folder / "record.json") or b"{}", type=Record)
        except ValueError:
            self.record = Record()
        if self.record.format != FORMAT:
            raise LedgerError(f"A newer ctxledger set up {path}. Upgrade to change it.")

    @property
    def after(self) -> bytes | None:
        if self._restored:
            return self._restored[0]
        return self.before if self.config.data == self._unedited else self.config.data

    @property
    def _untouched_since(self) -> bool:
        return self.record.written == xxh3_128_hexdigest(self.before or b"")

    def restore(self) -> bool:
        """Go back to the original bytes, if nothing else has changed the file."""
        name = self.record.original
        if self._untouched_since and name is not None and (not name or (self._folder / name).exists()):
            self._restored = [(self._folder / name).read_bytes() if name else None]
        return bool(self._restored)

    def diff(self) -> str:
        """Of the values that change and nothing around them, since any neighbour could be a secret."""
        new = parse_config(self.path, self.after or b"", toml=self._toml).value
        sides = [
            json.dumps(masked(side), indent=2, ensure_ascii=False, default=str).splitlines()
            for side in (_only_changed(self._old, new), _only_changed(new, self._old))
        ]
        return "\n".join(difflib.unified_diff(sides[0], sides[1], str(self.path), str(self.path), n=100, lineterm=""))

    def write(self, *, undoing: bool) -> Path | None:
        """Gives the backup's path."""
        if read_bytes(self.path) != self.before:
            raise LedgerError(f"{self.path} changed meanwhile, so it was left as it is. Run the command again.")
        backup = None
        if self.before is not None:
            backup = (
                self._folder
                / f"{time.strftime('%Y%m%d-%H%M%S')}-{xxh3_128_hexdigest(self.before)[:6]}{self.path.suffix}"
            )
            write_atomically(backup, self.before)
        record, file = self.record, self._folder / "record.json"
        if not undoing:
            if not self._untouched_since:
                # A file that already holds an earlier install's edits is no original.
                record.original = (
                    None if record.written and b"ctxledger" in (self.before or b"") else backup.name if backup else ""
                )
            record.written = xxh3_128_hexdigest(self.after or b"")
            write_atomically(file, msgspec.json.encode(record))
        if (after := self.after) is None:
            self.path.resolve().unlink()
        else:
            write_atomically(self.path, after)
        if undoing:
            file.unlink(missing_ok=True)
        return backup


def _only_changed(side: Any, other: Any) -> Any:
    if isinstance(side, dict) and isinstance(other, dict):
        return {
            key: _only_changed(item, other.get(key))
            for key, item in side.items()
            if key not in other or item != other[key]
        }
    if isinstance(side, list) and isinstance(other, list) and all(isinstance(item, dict) for item in side):
        return [item for item in side if item not in other]
    if isinstance(side, list) and isinstance(other, list):
        # The server's own arguments do not change, and no pattern can tell every secret among them.
        shared = len(commonprefix([side[::-1], other[::-1]]))  # noqa: RUF071
        return side[: len(side) - shared] + [f"… {shared} unchanged"] * (shared > 0)
    return side
