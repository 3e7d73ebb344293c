"""Find a policy, and keep it current in a running process.

An editor's save is not one step: for a moment the file is missing, empty or half written. So an edit is taken up only
once it has settled, which means that the files have stayed the same for a time. The more it looks like a save that is
still under way, the longer that time is.
"""

import os
import threading
import time
import weakref
from functools import lru_cache
from pathlib import Path

from ctxledger.policies.chain import PRESETS, Chain, locate, not_found
from ctxledger.policies.errors import LedgerError, warn
from ctxledger.policies.model import Policy
from ctxledger.policies.paths import config_dir

__all__ = ["CUT_SECONDS", "PRESETS", "LivePolicy", "active_policy"]

_EDIT_SECONDS = 0.1  # for any edit; by our own clock, since a file server's may differ
_REMOVAL_SECONDS = 1  # for one that takes something away, as a half-written file would
CUT_SECONDS = 2  # for a file that is gone, empty or only the start of what it was
_POLL_SECONDS = 0.01
_BACKGROUND_POLL_SECONDS = 0.1
_REMEMBERED_POLICIES = 64


class LivePolicy:
    """A policy that follows edits to its files. A broken edit keeps the last good one, less any access it removes."""

    def __init__(self, choice: str | None = None, home: Path | None = None) -> None:
        choice = choice or os.environ.get("CTXLEDGER_POLICY")
        self._is_optional = not choice  # the user need not have a policy.yaml
        if choice:
            self.path = locate(choice, Path.cwd())
            if not self.path.exists():
                raise LedgerError(not_found(choice))
        else:
            self.path = (home or config_dir()) / "policy.yaml"
        chain = self._read()
        if chain.policy is None:
            raise LedgerError(chain.problem)
        self._policy = chain.policy
        self._settled = chain  # the last reading that was taken up
        self._latest = chain
        self._following = threading.Lock()
        self._is_followed_in_background = False
        self.is_settled = True  # False if the last `current()` met a save that may still be under way

    @property
    def files(self) -> list[Path]:
        """Its own file, which need not exist, and those that it extends."""
        return list(self._settled.texts)

    def is_stale(self) -> bool:
        """Whether one of those has changed since it was read."""
        return self._settled.is_stale()

    def follow_in_background(self) -> None:
        """Leave the waiting to a thread, so that `current()` never holds up an event loop."""
        self._is_followed_in_background = True
        threading.Thread(target=_keep_following, args=[weakref.ref(self)], daemon=True).start()

    def current(self) -> Policy:
        """The policy in force. Right after an edit, this waits for it to settle, unless a thread does."""
        if not self._is_followed_in_background:
            self.catch_up()
        self.is_settled = not self._settled.is_stale()  # first, so that it never vouches for an older policy
        return self._policy

    def catch_up(self) -> None:
        """Take up any edit, which may mean waiting for it to settle."""
        if self._latest is not self._settled or self._settled.is_stale():
            with self._following:
                self._follow()

    def _read(self) -> Chain:
        return Chain(self.path, is_optional=self._is_optional)

    def _follow(self) -> None:
        if self._latest.is_stale():
            self._latest = self._read()
        edit = self._latest
        if edit.is_same_as(self._settled):
            self._settled = edit
            return
        if edit.is_cut_from(self._settled) and edit.seconds_unchanged() < CUT_SECONDS:
            return  # almost surely a save, so no call is kept waiting for it
        if edit.policy is None:
            from ctxledger.policies.narrowing import narrowed  # YAML is slow to import

            policy = narrowed(self._policy, self.path)
            takes_away = policy != self._policy
        else:
            policy = edit.policy
            takes_away = edit.drops_keys_of(self._settled) or bool(self._settled.problem)
        if not _stays_unchanged(edit, _REMOVAL_SECONDS if takes_away else _EDIT_SECONDS):
            return
        if edit.problem:
            exception = ", but without the access that the file does not clearly give" if takes_away else ""
            warn(f"{edit.problem} Keeping the last good policy{exception}.")
        self._policy = policy
        self._settled = edit


def _keep_following(reference: weakref.ref[LivePolicy]) -> None:
    """Until nothing else uses the policy."""
    while live := reference():
        live.catch_up()
        del live
        time.sleep(_BACKGROUND_POLL_SECONDS)


def _stays_unchanged(edit: Chain, seconds: float) -> bool:
    """Wait until the files have been the same for this long. False as soon as one changes."""
    while not edit.is_stale():
        if edit.seconds_watched() >= _EDIT_SECONDS and edit.seconds_unchanged() >= seconds:
            return True
        time.sleep(_POLL_SECONDS)
    return False


def active_policy(choice: str | None = None, home: Path | None = None) -> Policy:
    """The policy for a caller that holds no `LivePolicy` of its own, such as the Python API."""
    choice = choice or os.environ.get("CTXLEDGER_POLICY")
    if choice and choice.lower() not in PRESETS:
        choice = str(Path(choice).expanduser().absolute())  # the working directory may change between calls
    return _shared(choice, home or config_dir()).current()


@lru_cache(_REMEMBERED_POLICIES)
def _shared(choice: str | None, home: Path) -> LivePolicy:
    return LivePolicy(choice, home)
