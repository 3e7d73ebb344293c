"""What an editor of a config file can do, whatever the file's format."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, Protocol

import msgspec

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.text.jsonvalues import dig

KeyPath = tuple[str | int, ...]  # from the top of the file to one value; a number is a place in a list


class MemberPlace(msgspec.Struct):
    """Where a member stood among the comments and blank lines around it."""

    lead: str  # the white space before it, which goes with it
    gap: str  # what stays between it and the next member or table
    next_keys: tuple[str | int, ...]  # of that member or table


class TakenMember(msgspec.Struct):
    """A member of an object, with all that it takes to put it back."""

    fields: dict[str, Any]
    text: str | None  # as it was written; None if it has to be written anew
    next_name: str | None  # of the member that followed it
    place: MemberPlace | None = None


def next_name(parent: dict[str, Any], name: str | int) -> str | None:
    return dict(pairwise(parent)).get(str(name))


class ValueEditor(Protocol):
    """Edits one object in the file."""

    def as_written(self, keys: KeyPath) -> Any:
        """A string in a form that keeps its quotes and escapes when it is put somewhere else."""

    def set(self, keys: KeyPath, value: Any) -> None:
        """Replace a value, or add it to an object that exists."""

    def insert_first(self, keys: KeyPath, value: Any) -> None:
        """Put a value at the front of a list that exists."""

    def delete(self, keys: KeyPath) -> None:
        """Remove a member of an object or an item of a list."""


Edit = Callable[[ValueEditor], None]


class ConfigEditor(Protocol):
    @property
    def data(self) -> bytes:
        """The file with the edits so far."""

    @property
    def value(self) -> dict[str, Any]:
        """A copy of what the file now says."""

    def set(self, keys: KeyPath, value: Any) -> None:
        """Add a member to an object that exists."""

    def delete(self, keys: KeyPath) -> None:
        """Remove a member of an object or an item of a list."""

    def append(self, keys: KeyPath, value: Any) -> None:
        """Put a value at the end of a list that exists."""

    def excerpt(self, keys: KeyPath) -> TakenMember:
        """Of a server, whose keys are the table's and its own."""

    def put_back(self, keys: KeyPath, excerpt: TakenMember) -> None:
        """In its place if that is still there; else before the member that followed it, or last."""

    def edit_each(self, edits: Mapping[KeyPath, Edit]) -> None:
        """Edit many separate objects in one pass over the file. Each edit's keys start at its own object."""


def ensure_container(config: ConfigEditor, keys: tuple[str, ...], kind: type[dict[str, Any] | list[Any]]) -> None:
    """Add an empty object or list, unless one is there."""
    found = dig(config.value, *keys)
    if found is None:
        config.set(keys, kind())
    elif not isinstance(found, kind):
        expected = "a list" if kind is list else "an object"
        raise LedgerError(f"{'.'.join(keys)} is not {expected}. Nothing was changed.")
