"""One change to one file: backed up, written, and recorded so that it can be undone."""

import time
from pathlib import Path

import msgspec
from xxhash import xxh3_128_hexdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.paths import data_dir
from ctxledger.server.setup.config import parse_config, read_if_exists
from ctxledger.server.setup.diff import config_diff
from ctxledger.server.upstream.guard import identity
from ctxledger.tools.text.files import write_atomically

_RECORD_FORMAT = 1
_NO_FILE = ""
# Digits of a hash that keep apart the folders of files with one name, and the backups of one second.
_FOLDER_DIGITS = 8
_BACKUP_DIGITS = 6


class InstallRecord(msgspec.Struct):
    """What install did to a file, kept beside the file's backups."""

    format: int = _RECORD_FORMAT
    written: str = ""  # a hash of what install wrote
    original: str | None = None  # the name of the backup from before any install, or _NO_FILE; None if unknown
    own_entry: bool = True  # whether install added the ctxledger entry


class ConfigChange:
    """Edit `config`, or call `restore`; then `write`. In `before` and `after`, None means that there is no file."""

    def __init__(self, path: Path, *, toml: bool = False) -> None:
        self.path = path
        self.before = read_if_exists(path)
        self.config = parse_config(path, self.before or b"", toml=toml)
        self._toml = toml
        self._unedited = self.config.data
        self._old_value = self.config.value
        self._restores = False
        self._original: bytes | None = None
        path_hash = identity(str(path.resolve()))[:_FOLDER_DIGITS]
        self._backups = data_dir() / "backups" / f"{path.name.strip('.')}-{path_hash}"
        self._record_file = self._backups / "record.json"
        self.record = self._read_record()

    @property
    def after(self) -> bytes | None:
        if self._restores:
            return self._original
        if self.config.data == self._unedited:
            return self.before
        return self.config.data

    def restore(self) -> bool:
        """Go back to the original bytes, if nothing else has changed the file. Says whether it could."""
        backup = self.record.original
        if backup is None or not self._is_as_install_left_it():
            return False
        if backup != _NO_FILE:
            self._original = read_if_exists(self._backups / backup)
            if self._original is None:
                return False
        self._restores = True
        return True

    def diff(self) -> list[str]:
        new_value = parse_config(self.path, self.after or b"", toml=self._toml).value
        return config_diff(self.path, self._old_value, new_value)

    def write(self, *, undoing: bool) -> Path | None:
        """Gives the backup's path."""
        if read_if_exists(self.path) != self.before:
            raise LedgerError(f"{self.path} changed meanwhile, so it was left as it is. Run the command again.")
        backup = self._back_up()
        if not undoing:
            self._write_record(backup)
        after = self.after
        if after is None:
            self.path.resolve().unlink()
        else:
            write_atomically(self.path, after)
        if undoing:
            self._record_file.unlink(missing_ok=True)
        return backup

    def _is_as_install_left_it(self) -> bool:
        return self.record.written == xxh3_128_hexdigest(self.before or b"")

    def _back_up(self) -> Path | None:
        if self.before is None:
            return None
        content_hash = xxh3_128_hexdigest(self.before)[:_BACKUP_DIGITS]
        backup = self._backups / f"{time.strftime('%Y%m%d-%H%M%S')}-{content_hash}{self.path.suffix}"
        write_atomically(backup, self.before)
        return backup

    def _read_record(self) -> InstallRecord:
        try:
            record = msgspec.json.decode(read_if_exists(self._record_file) or b"{}", type=InstallRecord)
        except ValueError:
            return InstallRecord()
        if record.format != _RECORD_FORMAT:
            raise LedgerError(f"A newer ctxledger set up {self.path}. Upgrade to change it.")
        return record

    def _write_record(self, backup: Path | None) -> None:
        if not self._is_as_install_left_it():
            if self.record.written and b"ctxledger" in (self.before or b""):
                self.record.original = None  # a file that already holds an earlier install's edits is no original
            else:
                self.record.original = backup.name if backup else _NO_FILE
        self.record.written = xxh3_128_hexdigest(self.after or b"")
        write_atomically(self._record_file, msgspec.json.encode(self.record))
