"""One reading of a policy's file and of the files that it extends."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.policies.model import Policy

PRESETS = {name: Path(__file__).with_name("presets") / f"{name}.yaml" for name in ("default", "lean")}
_REPLACED_WHOLE = ("upstreams", "tokens")  # half of one entry and half of another would make no sense


class Stamp(NamedTuple):
    """Changes when a file does, even under a copy that keeps its times."""

    modified: float
    changed: float
    size: int
    inode: int


class Chain:
    """The files as they stood at one moment. They give either a `policy` or a `problem`."""

    def __init__(self, path: Path, *, is_optional: bool) -> None:
        self.path = path
        self.texts: dict[Path, bytes] = {}  # empty for a file that is missing
        self.policy: Policy | None = None
        self.problem = ""
        self._stamps: dict[Path, Stamp | None] = {}
        self._unread: Path | None = None  # the file that could not be read, if any
        self._values: dict[str, Any] = {}  # only those that the files set
        try:
            self.policy = self._load(is_optional)
        except LedgerError as error:
            self.problem = str(error)
        self._read_at = time.monotonic()

    def is_stale(self) -> bool:
        if self._unread and _can_be_read(self._unread):  # a lock comes and goes without changing the stamp
            return True
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def seconds_watched(self) -> float:
        return time.monotonic() - self._read_at

    def seconds_unchanged(self) -> float:
        """By the files' own times, or by our clock if those lie in the future. A deletion is dated by its folder."""
        stamps = [stamp or _stamp(path.parent) for path, stamp in self._stamps.items()]
        last_change = max((max(stamp.modified, stamp.changed) for stamp in stamps if stamp), default=time.time())
        return max(time.time() - last_change, self.seconds_watched())

    def is_same_as(self, earlier: "Chain") -> bool:
        return self.texts == earlier.texts and self.problem == earlier.problem

    def is_cut_from(self, earlier: "Chain") -> bool:
        """Whether a file is gone, empty, or only the start of what it was."""
        before = earlier.texts
        return any(
            text != before[path] and before[path].startswith(text)
            for path, text in self.texts.items()
            if path in before
        )

    def drops_keys_of(self, earlier: "Chain") -> bool:
        return not set(_keys(earlier._values)) <= set(_keys(self._values))

    def _load(self, is_optional: bool) -> Policy:
        if self.path == PRESETS["default"]:
            return Policy()
        self._watch(self.path)
        if is_optional and not self._stamps[self.path]:
            return Policy()
        for values in reversed(self._read_files()):
            self._values = _merge(self._values, values)
        try:
            return msgspec.convert(_merge(as_values(Policy()), self._values), Policy)
        except msgspec.ValidationError as error:
            raise LedgerError(f"{self.path}: {error}.") from None

    def _read_files(self) -> list[dict[str, Any]]:
        """The values of the policy's file, of the one that it extends, and so on. The default needs no reading."""
        from ctxledger.policies.document import PolicyDocument, read_policy_file  # YAML is slow to import

        files = []
        path = self.path
        while True:
            self._unread = path
            self.texts[path] = read_policy_file(path)
            self._unread = None
            document = PolicyDocument(path, self.texts[path])
            files.append(document.values)
            base = document.extends or "default"
            path = locate(base, path.parent)
            if path == PRESETS["default"]:
                return files
            where = f"{document.path}:{document.extends_line}: extends:"
            if any(is_same_file(path, earlier) for earlier in self.texts):
                raise LedgerError(f"{where} {base} leads back to this file.")
            self._watch(path)
            if not self._stamps[path]:
                raise LedgerError(f"{where} {not_found(base)}")

    def _watch(self, path: Path) -> None:
        """Call it before reading the file, so that an edit during the reading is noticed."""
        self._stamps[path] = _stamp(path)
        self.texts[path] = b""


def as_values(value: Any, leaf: Callable[[Any], Any] = lambda value: value) -> Any:
    """A policy as the dicts and lists that its file would hold."""
    if isinstance(value, msgspec.Struct):
        value = dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
    if isinstance(value, dict):
        return {key: as_values(item, leaf) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [as_values(item, leaf) for item in value]
    return leaf(value)


def locate(name: str, folder: Path) -> Path:
    """A preset's file, or the file of that name as seen from a folder. It need not exist."""
    return PRESETS.get(name.lower()) or folder / os.path.expanduser(name)  # Path's raises for an unknown user


def is_same_file(one: Path, other: Path) -> bool:
    return os.path.exists(one) and os.path.exists(other) and os.path.realpath(one) == os.path.realpath(other)


def not_found(name: str) -> str:
    return f"{name} is neither a file nor a preset. {nearest(name, PRESETS)}"


def _merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key; lists, single values, and each upstream and token replace."""
    merged = dict(base)
    for key, value in over.items():
        if value is None or not isinstance(base.get(key), dict):
            merged[key] = value
        elif key in _REPLACED_WHOLE:
            merged[key] = base[key] | value
        else:
            merged[key] = _merge(base[key], value)
    return merged


def _keys(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[str | int, ...]]:
    """The path of every value, such as ("catalog", "deny", 0)."""
    yield path
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _keys(item, (*path, key))


def _can_be_read(path: Path) -> bool:
    from ctxledger.policies.document import read_policy_file  # YAML is slow to import

    try:
        read_policy_file(path)
    except LedgerError:
        return False
    return True


def _stamp(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except (OSError, ValueError):  # the second is for a name that no file can have
        return None
    return Stamp(status.st_mtime, status.st_ctime, status.st_size, status.st_ino)
