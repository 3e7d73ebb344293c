"""Who is calling a tool, and under which policy."""

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.loader import active_policy
from ctxledger.policies.model import Policy
from ctxledger.policies.paths import data_dir
from ctxledger.policies.section import TeamAccess
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.core.project import Project, current_project
from ctxledger.tools.core.upstreams import Upstreams
from ctxledger.tools.storage.homes import SPILLS, copies_folder

if TYPE_CHECKING:
    from ctxledger.tools.storage.blocks import Spill
    from ctxledger.tools.storage.spills import SpillStore


PolicyChoice = str | os.PathLike[str] | None  # a file or a preset; None for the one in use
HomeChoice = str | os.PathLike[str] | None  # a folder, as CTXLEDGER_HOME names one

_USUAL_REPLY_BYTES = 8000
_LEAST_REPLY_CHARS = 200  # room for a page's header and the next call


class Caller(Struct, frozen=True, kw_only=True):
    policy: Policy = field(default_factory=active_policy)
    host: str = "python"
    project: Project = field(default_factory=current_project)
    home: Path = field(default_factory=data_dir)
    tenant: str = ""  # whose data it is: a token's name, a signed-in person's, or "" for the owner. Each has a home
    author: str = ""  # the tenant as people would name it, for what it shares with others. It need not be unique
    granted: TeamAccess = "none"  # by the tenant's token or grants
    local: bool = True  # false over HTTP, where this machine's paths mean nothing and must not leak
    upstreams: Upstreams = field(default_factory=Upstreams)
    cancelled: threading.Event = field(default_factory=threading.Event)

    @property
    def store(self) -> "SpillStore":
        from ctxledger.tools.storage.spills import store_at

        return store_at(self.policy.storage.url, self.home, self.tenant)

    @property
    def scratch_folder(self) -> Path:
        """For nameless temporary files. Unlike `store`, it never fails."""
        return copies_folder(self.home, self.tenant) if self.policy.storage.url else self.home / SPILLS

    @property
    def team_access(self) -> TeamAccess:
        return self.granted if self.tenant else self.policy.memory.team

    @property
    def has_shell(self) -> bool:
        return self.local and self.policy.host(self.host).shell

    def open(self, pointer: str) -> "Spill":
        return self.store.open(pointer, self.policy.spill)

    def limits(self, tool: str | None = None) -> Limits:
        """The most that may reach the host from `server/tool`, or from one of our own tools."""
        spill, host = self.policy.spill, self.policy.host(self.host)
        limits = Limits(spill.max_chars, spill.max_tokens)
        if tool is not None:
            rule = spill.rule_for(tool)
            if rule.spill == "never":
                return Limits()
            limits = Limits(rule.max_chars or limits.chars, rule.max_tokens or limits.tokens)
        return limits.lower(host.max_chars, host.max_tokens, host.max_bytes)

    def gets_pointers(self, tool: str) -> bool:
        """Whether a mid-sized result of `server/tool` may be changed. An unknown client may be a program."""
        return self.policy.knows_host(self.host) and self.policy.spill.rule_for(tool).spill != "never"

    def reply_limits(self, max_chars: int | None = None) -> Limits:
        """For a reply of ours. `max_chars` is what the model asked for, if it did."""
        if max_chars is None:
            return self.limits().lower(bytes=_USUAL_REPLY_BYTES)
        return self.limits().lower(max(max_chars, _LEAST_REPLY_CHARS))


def python_caller(policy: PolicyChoice, home: HomeChoice) -> Caller:
    """The caller for one call of the Python API. As with CTXLEDGER_HOME, a home's policy.yaml is its policy."""
    if not isinstance(policy, str | os.PathLike | None):
        raise LedgerError(f"`policy` must be a policy file's path or a preset's name, not {type(policy).__name__}.")
    if not isinstance(home, str | os.PathLike | None):
        raise LedgerError(f"`home` must be a folder's path, not {type(home).__name__}.")
    folder = Path(home).expanduser().absolute() if home else None
    return Caller(policy=active_policy(os.fspath(policy) if policy else None, folder), home=folder or data_dir())
