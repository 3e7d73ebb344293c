"""The copies of a config from before each edit, and the record of what install did to it."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec
from xxhash import xxh3_128_hexdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.paths import data_dir
from ctxledger.server.setup.config import read_if_exists
from ctxledger.server.setup.footprint import Footprint
from ctxledger.server.upstream.address import identity
from ctxledger.tools.text.files import write_atomically

NO_FILE = ""
_RECORD_FORMAT = 1
_RECORD_NAME = "record.json"
# A backup holds the config's secrets, so few are kept, and not for long.
_MOST_BACKUPS = 5
_KEPT_SECONDS = 30 * 86400
# Digits of a hash that keep apart the folders of files with one name, and the backups of one second.
_FOLDER_DIGITS = 8
_BACKUP_DIGITS = 6


class InstallRecord(msgspec.Struct):
    format: int = _RECORD_FORMAT
    written: str = ""  # a hash of what install wrote
    original: str | None = None  # the name of the backup from before any install, or NO_FILE; None if unknown
    own_entry: bool = True  # whether install added the ctxledger entry
    path: str | None = None  # of the config; None if unknown
    footprint: Footprint | None = None

    def describes(self, data: bytes | None) -> bool:
        """Whether a config is as install left it."""
        return self.written == xxh3_128_hexdigest(data or b"")


def name_for(config: Path) -> str:
    """For what is kept about one config."""
    path_hash = identity(str(config.resolve()))[:_FOLDER_DIGITS]
    return f"{config.name.strip('.')}-{path_hash}"


class Backups:
    """The folder for one config."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def of(cls, config: Path) -> "Backups":
        return cls(data_dir() / "backups" / name_for(config))

    def add(self, data: bytes, suffix: str) -> Path:
        content_hash = xxh3_128_hexdigest(data)[:_BACKUP_DIGITS]
        backup = self.folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{content_hash}{suffix}"
        write_atomically(backup, data)
        return backup

    def read_record(self) -> InstallRecord:
        try:
            record = msgspec.json.decode(read_if_exists(self.folder / _RECORD_NAME) or b"{}", type=InstallRecord)
        except ValueError:
            return InstallRecord()
        if record.format != _RECORD_FORMAT:
            raise LedgerError(f"A newer ctxledger wrote {self.folder}. Upgrade to change the config that it is for.")
        return record

    def write_record(self, record: InstallRecord) -> None:
        write_atomically(self.folder / _RECORD_NAME, msgspec.json.encode(record))

    def clear(self) -> None:
        for file in self.folder.glob("*"):
            file.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()

    def prune(self) -> None:
        needed = (_RECORD_NAME, self._needed_original())
        backups = [(file.stat().st_mtime, file) for file in self.folder.iterdir() if file.name not in needed]
        for place, (made, file) in enumerate(sorted(backups, reverse=True)):
            if place >= _MOST_BACKUPS or time.time() - made > _KEPT_SECONDS:
                file.unlink()

    def _needed_original(self) -> str | None:
        """Uninstall goes back to the original only while the config is as install left it."""
        record = self.read_record()
        if record.path is None or record.describes(read_if_exists(Path(record.path))):
            return record.original
        return None


def prune_backups() -> None:
    """Of every config. A folder that cannot be read is left for the next time."""
    for folder in (data_dir() / "backups").glob("*"):
        with suppress(OSError, LedgerError):
            Backups(folder).prune()
