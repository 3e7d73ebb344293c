"""The reply to a grep or a search that finds nothing."""

from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.beside import own_note
from ctxledger.tools.storage.blocks import Spill


def nothing_found(spill: Spill, message: str, limits: Limits) -> str:
    """What is missing from a part of the data may be in the rest, so the reply repeats any sign that it is a part."""
    return limits.clip(f"[{message}]{own_note(spill, limits)}")
