"""Restore state in Gemini CLI, by adding it to each request.

No event follows a compaction there, and `PreCompress` fires before every request, whether it compacts or not.
Context from `SessionStart` is put in front of a headless prompt, and the host then drops that prompt on resuming.
"""

import hashlib
import mmap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from ctxledger.policies.errors import warn
from ctxledger.server.hooks.folders import RESTORED, delete_older, is_older
from ctxledger.server.hooks.restoring.restored import Restored, at_start, standing_after_compaction
from ctxledger.server.hooks.transcripts.gemini_wording import AFTER_SUMMARY
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.files import write_atomically
from ctxledger.tools.text.jsonvalues import Json

_KEPT_SECONDS = 3600  # then it is written again, which also renews its pointer
_DECODER: msgspec.json.Decoder[Restored | None] = msgspec.json.Decoder(Restored | None)


def answer_before_model(event: Json, caller: Caller) -> Json | None:
    """The host replaces as many of the request's first messages as the answer has, and leaves the others alone."""
    first, *others = event["llm_request"]["messages"]
    if first["role"] != "user":
        return None
    transcript = Path(event.get("transcript_path") or "")
    reply = others[0] if others else {}
    if reply.get("role") == "model" and reply["content"].startswith(AFTER_SUMMARY):
        restored = _after_compaction(transcript, first["content"], caller)
    else:
        restored = at_start(caller)
    if not restored.text:
        return None

    messages = [_extended(first, restored.rules)]
    if restored.record:  # in the model's turn, so that what tools returned never speaks with the user's voice
        messages.append(_extended(reply, restored.record))
    return {"hookSpecificOutput": {"hookEventName": "BeforeModel", "llm_request": {"messages": messages}}}


def _extended(message: Json, text: str) -> Json:
    return message | {"content": f"{message['content']}\n\n{text}"} if text else message


def _after_compaction(transcript: Path, opening: str, caller: Caller) -> Restored:
    """The standing rules are read for each request and never kept, so one that is forgotten is gone at once."""
    standing = standing_after_compaction(caller)
    occasion = [str(transcript), _last_compaction(transcript), opening, standing]  # the rules decide the room
    state = _kept(occasion, caller, lambda: _from_transcript(transcript, opening, standing, caller))
    return state.under(standing) if state else at_start(caller)


def _from_transcript(transcript: Path, opening: str, standing: str, caller: Caller) -> Restored | None:
    from ctxledger.server.hooks.restoring.state import after_compaction  # assembly is slow to import
    from ctxledger.server.hooks.transcripts.gemini import last_summary

    # A subagent compacts too, and its event names the main conversation's transcript.
    summary = last_summary(transcript) if transcript.is_file() else ""
    if not summary or summary not in opening:
        return None
    return after_compaction("gemini", transcript, standing, caller)


def _last_compaction(transcript: Path) -> int:
    """Where in the file it is, which tells one compaction from the next without reading the file."""
    try:
        with transcript.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.rfind(AFTER_SUMMARY.encode())
    except (OSError, ValueError):  # it is missing or empty
        return -1


def _kept(occasion: list[object], caller: Caller, write: Callable[[], Restored | None]) -> Restored | None:
    """The same text for each request, which is quick and does not break the provider's cache."""
    folder = caller.home / RESTORED
    path = folder / hashlib.sha256(ascii(occasion).encode()).hexdigest()
    with suppress(OSError, ValueError):
        if not is_older(path, _KEPT_SECONDS):
            return _DECODER.decode(path.read_bytes())
    restored = write()
    try:
        write_atomically(path, msgspec.json.encode(restored))
        delete_older(folder, _KEPT_SECONDS)
    except OSError as error:
        warn(f"could not keep the restored state for the next request: {error}")
    return restored
