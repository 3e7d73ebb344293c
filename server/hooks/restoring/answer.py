"""Answer a host's event with context for the model."""

from pathlib import Path

from ctxledger.server.hooks.restoring import EVENTS
from ctxledger.server.hooks.restoring.gemini import answer_before_model
from ctxledger.server.hooks.restoring.restored import at_start, standing_after_compaction
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.jsonvalues import Json

_STARTS = ("startup", "clear")  # a conversation that is resumed still holds what it was handed


def answer_event(host: str, event: Json, caller: Caller) -> Json | None:
    """None if there is nothing to hand over."""
    if event.get("hook_event_name") not in EVENTS.get(host, {}):
        return None
    if host == "gemini":
        return answer_before_model(event, caller)
    text = _session_context(host, event, caller)
    if not text:
        return None
    return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}


def _session_context(host: str, event: Json, caller: Caller) -> str:
    """Claude Code and Codex both start a "session" again after they compact, before their next request."""
    if event.get("source") in _STARTS:
        return at_start(caller).text
    # A subagent's event names the main conversation's transcript, which is not what it has forgotten.
    if event.get("source") != "compact" or event.get("agent_id"):
        return ""
    from ctxledger.server.hooks.restoring.state import after_compaction  # assembly is slow to import

    standing = standing_after_compaction(caller)
    state = after_compaction(host, Path(event.get("transcript_path") or ""), standing, caller)
    return (state.under(standing) if state else at_start(caller)).text
