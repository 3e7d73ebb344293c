"""Spill the output of Claude Code's Bash tool."""

from functools import partial
from pathlib import Path
from typing import Any

from ctxledger.policies.loader import active_policy
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.core.project import current_project, project_of
from ctxledger.tools.text.unicode import encode

TOOL = "claude-code/Bash"
_SAVED = ("persistedOutputPath", "persistedOutputSize")


def guard_output(output: dict[str, Any], cwd: str | None, policy: str | None) -> dict[str, Any] | None:
    """The output with notices in it, or None if it may stay. Raises rather than cut anything."""
    project = project_of(Path(cwd)) if cwd else current_project()
    caller = Caller(policy=active_policy(policy), host="claude-code", project=project)
    limits, saved = caller.limits(TOOL), output.get(_SAVED[0])
    streams = {name: output.get(name) or "" for name in ("stdout", "stderr")}
    if limits == Limits() or (not saved and limits.fit("".join(streams.values()))):
        return None
    from ctxledger.tools.spill.spiller import Spiller
    from ctxledger.tools.storage.blocks import BLOCK

    spiller, half = Spiller(caller, TOOL), limits.share(0.5)
    guarded = {key: value for key, value in output.items() if key not in _SAVED}
    for name, text in streams.items():
        if saved and name == "stdout":  # the host cut what it gave us
            with open(saved, "rb") as file:
                guarded[name] = spiller.notice(iter(partial(file.read, BLOCK), b""), half)
        elif not half.fit(text):
            guarded[name] = spiller.notice([encode(text)], half)
    return guarded
