"""Find a policy, follow its `extends` chain, and keep it current in a running process."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from ctxledger.policies.errors import LedgerError, nearest, warn
from ctxledger.policies.model import Policy
from ctxledger.policies.paths import config_dir

PRESETS = {name: Path(__file__).with_name("presets") / f"{name}.yaml" for name in ("default", "lean")}


class LivePolicy:
    """A policy that follows edits to its files. A broken edit keeps the last good one."""

    def __init__(self, choice: str | None = None, home: Path | None = None) -> None:
        choice = choice or os.environ.get("CTXLEDGER_POLICY")
        self._optional = not choice
        self.path = _locate(choice, Path.cwd(), "") if choice else (home or config_dir()) / "policy.yaml"
        self._stamps: dict[Path, object] = {}
        self._policy = self._load()

    def current(self) -> Policy:
        if any(_stamp(path) != stamp for path, stamp in list(self._stamps.items())):
            try:
                self._policy = self._load(reloading=True)
            except LedgerError as error:
                warn(f"{error} Keeping the last good policy.")
        return self._policy

    def _load(self, *, reloading: bool = False) -> Policy:
        chain: list[Any] = []
        path = self.path
        self._stamps = {}
        while path != PRESETS["default"]:
            self._stamps[path] = _stamp(path)
            if self._optional and not chain and not path.exists():
                break
            from ctxledger.policies.document import Document  # YAML is slow to import

            chain.append(document := Document(path))
            if reloading and not path.stat().st_size:
                # Editors empty a file before they write it; its rules must hold in between.
                raise LedgerError(f"{path}: the file is empty.")
            where = f"{path}:{document.extends_line}: extends: "
            path = _locate(document.extends or "default", path.parent, where, self._stamps)
            if any(path.resolve() == earlier.path.resolve() for earlier in chain):
                raise LedgerError(f"{where}{document.extends} leads back to this file.")
        if not chain:
            return Policy()
        values = as_values(Policy())
        for document in reversed(chain):
            values = _merge(values, document.values)
        try:
            return msgspec.convert(values, Policy)
        except msgspec.ValidationError as error:
            raise LedgerError(f"{self.path}: {error}.") from None


def active_policy(choice: str | None = None, home: Path | None = None) -> Policy:
    """The policy for a caller that holds no `LivePolicy` of its own, such as the Python API."""
    choice = choice or os.environ.get("CTXLEDGER_POLICY")
    if choice and choice.lower() not in PRESETS:
        choice = str(Path(choice).expanduser().absolute())  # the working directory may change between calls
    return _shared(choice, home or config_dir()).current()


@lru_cache(64)
def _shared(choice: str | None, home: Path) -> LivePolicy:
    return LivePolicy(choice, home)


def as_values(value: Any, leaf: Callable[[Any], Any] = lambda value: value) -> Any:
    """A policy as the dicts and lists that its file would hold."""
    if isinstance(value, msgspec.Struct):
        value = dict(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
    if isinstance(value, dict):
        return {key: as_values(item, leaf) for key, item in value.items() if item is not None}
    return [as_values(item, leaf) for item in value] if isinstance(value, list) else leaf(value)


def _locate(name: str, folder: Path, where: str, watched: dict[Path, object] | None = None) -> Path:
    path = PRESETS.get(name.lower()) or folder / Path(name).expanduser()
    if not path.exists():
        if watched is not None:
            watched[path] = None
        raise LedgerError(f"{where}{name} is neither a file nor a preset. {nearest(name, PRESETS)}")
    return path


def _merge(base: dict[str, Any], over: dict[str, Any], *, whole_entries: bool = False) -> dict[str, Any]:
    """Mappings merge key by key; lists, single values, upstreams and tokens replace."""
    merged = dict(base)
    for key, value in over.items():
        whole = whole_entries or not isinstance(base.get(key), dict)
        merged[key] = value if whole else _merge(base[key], value, whole_entries=key in ("upstreams", "tokens"))
    return merged


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
