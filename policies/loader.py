"""Find a policy, follow its `extends` chain, and keep it current in a running process."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ctxledger.policies.errors import LedgerError, nearest, warn
from ctxledger.policies.model import Policy
from ctxledger.policies.paths import config_dir

if TYPE_CHECKING:
    from ctxledger.policies.document import Document

PRESETS = {name: Path(__file__).with_name("presets") / f"{name}.yaml" for name in ("default", "lean")}
_REPLACED_WHOLE = ("upstreams", "tokens")  # half of one entry and half of another would make no sense
_REMEMBERED_POLICIES = 64


class LivePolicy:
    """A policy that follows edits to its files. A broken edit keeps the last good one."""

    def __init__(self, choice: str | None = None, home: Path | None = None) -> None:
        choice = choice or os.environ.get("CTXLEDGER_POLICY")
        self._optional = not choice  # the user need not have a policy.yaml
        self._stamps: dict[Path, object] = {}  # of each file that the policy depends on
        if choice:
            self.path = _locate(choice, Path.cwd())
            if not self.path.exists():
                raise LedgerError(_not_found(choice))
        else:
            self.path = (home or config_dir()) / "policy.yaml"
        self._policy = self._load()

    def current(self) -> Policy:
        stamps = self._stamps.copy()  # another thread may be reloading
        if any(_stamp(path) != stamp for path, stamp in stamps.items()):
            try:
                self._policy = self._load(reloading=True)
            except LedgerError as error:
                warn(f"{error} Keeping the last good policy.")
        return self._policy

    def _load(self, *, reloading: bool = False) -> Policy:
        self._stamps = {}
        if self.path == PRESETS["default"]:
            return Policy()
        self._watch(self.path)
        if self._optional and not self.path.exists():
            return Policy()
        chain = self._read_chain(reloading=reloading)
        values = as_values(Policy())
        for document in reversed(chain):
            values = _merge(values, document.values)
        try:
            return msgspec.convert(values, Policy)
        except msgspec.ValidationError as error:
            raise LedgerError(f"{self.path}: {error}.") from None

    def _read_chain(self, *, reloading: bool) -> list["Document"]:
        """The policy's file, the one that it extends, and so on. The default needs no reading."""
        from ctxledger.policies.document import Document  # YAML is slow to import

        chain: list[Document] = []
        path = self.path
        while True:
            document = Document(path)
            chain.append(document)
            if reloading and not path.stat().st_size:
                # Editors empty a file before they write it; its rules must hold in between.
                raise LedgerError(f"{path}: the file is empty.")
            base = document.extends or "default"
            path = _locate(base, path.parent)
            if path == PRESETS["default"]:
                return chain
            self._watch(path)
            where = f"{document.path}:{document.extends_line}: extends:"
            if not path.exists():
                raise LedgerError(f"{where} {_not_found(base)}")
            if any(path.resolve() == earlier.path.resolve() for earlier in chain):
                raise LedgerError(f"{where} {base} leads back to this file.")

    def _watch(self, path: Path) -> None:
        """Call it before reading the file, so that an edit during the reading is noticed."""
        self._stamps[path] = _stamp(path)


def active_policy(choice: str | None = None, home: Path | None = None) -> Policy:
    """The policy for a caller that holds no `LivePolicy` of its own, such as the Python API."""
    choice = choice or os.environ.get("CTXLEDGER_POLICY")
    if choice and choice.lower() not in PRESETS:
        choice = str(Path(choice).expanduser().absolute())  # the working directory may change between calls
    return _shared(choice, home or config_dir()).current()


@lru_cache(_REMEMBERED_POLICIES)
def _shared(choice: str | None, home: Path) -> LivePolicy:
    return LivePolicy(choice, home)


def as_values(value: Any, leaf: Callable[[Any], Any] = lambda value: value) -> Any:
    """A policy as the dicts and lists that its file would hold."""
    if isinstance(value, msgspec.Struct):
        value = dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
    if isinstance(value, dict):
        return {key: as_values(item, leaf) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [as_values(item, leaf) for item in value]
    return leaf(value)


def _locate(name: str, folder: Path) -> Path:
    """A preset's file, or the file of that name as seen from a folder. It need not exist."""
    return PRESETS.get(name.lower()) or folder / Path(name).expanduser()


def _not_found(name: str) -> str:
    return f"{name} is neither a file nor a preset. {nearest(name, PRESETS)}"


def _merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key; lists, single values, and each upstream and token replace."""
    merged = dict(base)
    for key, value in over.items():
        if not isinstance(base.get(key), dict):
            merged[key] = value
        elif key in _REPLACED_WHOLE:
            merged[key] = base[key] | value
        else:
            merged[key] = _merge(base[key], value)
    return merged


def _stamp(path: Path) -> object:
    """Changes when the file does, even under a copy that keeps its times; None while there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
