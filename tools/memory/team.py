"""Who may use the scope that a team shares, and whose an entry in it is. Hooks import this, so it stays light."""

import re
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.section import TEAM_LEVELS, TeamAccess
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.text.jsonvalues import to_json

_OWNER = "the owner"  # no token's name has a space
# A person's name may change, and need not be unique, so their tenant follows it: `Ann Lee <oidc.5e1f...>`.
_PERSON = re.compile(r"(?P<name>.*) <(?P<tenant>[^<>]+)>")
_NOT_IN_A_NAME = re.compile(r"[^\w.@+'-]+")  # people choose their names, and one must not read as more than a name
_ONE_WORD = re.compile(r"[\w./:@+-]*")
_SHOWN_OF_A_TENANT = 4  # characters: enough to tell namesakes apart


class _Author(NamedTuple):
    name: str
    tenant: str = ""  # only a person who signed in has one

    @property
    def identity(self) -> str:
        return self.tenant or self.name


def _read_author(stored: str) -> _Author:
    person = _PERSON.fullmatch(stored)
    return _Author(person["name"], person["tenant"]) if person else _Author(stored)


def may(caller: Caller, needed: TeamAccess) -> bool:
    return TEAM_LEVELS.index(caller.team_access) >= TEAM_LEVELS.index(needed)


def require(caller: Caller, needed: TeamAccess) -> None:
    if not may(caller, needed):
        key = "team" if caller.tenant else "memory.team"
        raise LedgerError(f"The policy does not let you {needed} the team's memory. That takes `{key}: {needed}`.")


def author_of(caller: Caller) -> str:
    """As it is stored."""
    if caller.author in ("", caller.tenant):
        return caller.tenant or _OWNER
    return f"{_NOT_IN_A_NAME.sub(' ', caller.author).strip()} <{caller.tenant}>"


def is_by(entry: Entry, author: str) -> bool:
    """Every entry outside the team's scope is its reader's own."""
    return not entry.is_shared or _read_author(entry.author).identity == _read_author(author).identity


def byline(entry: Entry) -> str:
    """For example "team, by ci" or "team, by Ann Lee#9c2e". Empty for an entry that is not shared."""
    if not entry.is_shared:
        return ""
    name, tenant = _read_author(entry.author)
    return f"team, by {name}#{tenant[-_SHOWN_OF_A_TENANT:]}" if tenant else f"team, by {name}"


def author_name(entry: Entry) -> str:
    """Without the tenant. Empty for an entry that is not shared."""
    return _read_author(entry.author).name


def cited(entry: Entry, citation: str) -> str:
    """The citation, and the author after it if the entry is shared."""
    return f"{citation} ({byline(entry)})" if entry.is_shared else citation


def shown_name(entry: Entry, name: str) -> str:
    """The entry's key, tag or thread. A teammate's could pass for a byline or another entry, so it is quoted."""
    if not entry.is_shared or _ONE_WORD.fullmatch(name):
        return name
    return to_json(" ".join(name.split()))


def refuse_change(entry: Entry, author: str) -> None:
    """A teammate's entry is never edited, and is superseded only by someone who names it."""
    if not is_by(entry, author):
        raise LedgerError(
            f"That would change {cited(entry, entry.id)}. Read it, and to supersede it give your own text with "
            f'replaces="{entry.id}", scope="team". Nothing was saved.'
        )
