"""Tell quickly that a result will be left alone. A wrong "it may change" costs only time, since the guard decides.

Loading a policy takes longer than all the rest of a hook. So its strictest limits are kept in a small file, with the
times and sizes of the policy's files.
"""

import json
import os
import re
from contextlib import suppress

from ctxledger.server import VERSION
from ctxledger.server.hooks import CLIENT_NAMES
from ctxledger.server.hooks.guarding.call import HostCall
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.text.slack import DATA_START, may_have_slack

_ALWAYS_SMALL = 2000  # characters; a notice would save little


def may_change(call: HostCall, host: str, policy: str | None) -> bool:
    if call.saved_path:
        return True
    text = "".join(call.texts)
    if len(text) <= _ALWAYS_SMALL:
        return False
    return may_be_repacked(call) or not _strictest_limits(host, policy).fit(text)


def may_be_repacked(call: HostCall) -> bool:
    """A command has countless ways to print part of a file, so its output is repacked only if it starts as data."""
    if call.arguments is None:
        return False
    if call.is_shell:
        return bool(re.match(DATA_START, call.texts[0].lstrip()))
    return any(map(may_have_slack, call.texts))


def _strictest_limits(host: str, policy: str | None) -> Limits:
    """A text within these is within the limits of every tool."""
    policy = policy or os.environ.get("CTXLEDGER_POLICY")
    key = [VERSION, policy and os.path.abspath(policy), os.environ.get("XDG_CONFIG_HOME")]
    path = os.path.join(_cache_folder(), f"hook-limits-{host}.json")
    with suppress(OSError, ValueError), open(path, "rb") as file:  # it may be missing, or half written
        kept_key, stamps, limits = json.load(file)
        if kept_key == key and all(_stamp(name) == stamp for name, stamp in stamps.items()):
            return Limits(*limits)

    from ctxledger.policies.loader import LivePolicy
    from ctxledger.tools.core.caller import Caller

    live = LivePolicy(policy)
    caller = Caller(policy=live.current(), host=CLIENT_NAMES[host])
    strictest = caller.limits()
    for rule in caller.policy.spill.rules:
        strictest = strictest.lower(rule.max_chars, rule.max_tokens)
    stamps = {os.path.abspath(name): _stamp(str(name)) for name in live.files}
    if not live.is_stale():  # an edit since the reading would give these limits the new files' stamps
        with suppress(OSError):
            os.makedirs(_cache_folder(), mode=0o700, exist_ok=True)
            with open(path, "w", encoding="utf-8") as cache:
                json.dump([key, stamps, strictest], cache)
    return strictest


def _cache_folder() -> str:
    """The same on every system, since asking for the system's own folder takes as long as Python's start."""
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return os.path.expanduser(os.environ.get("CTXLEDGER_HOME") or os.path.join(cache, "ctxledger"))


def _stamp(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_mtime_ns, status.st_ctime_ns, status.st_size]
