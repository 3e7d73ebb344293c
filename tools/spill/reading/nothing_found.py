"""The reply to a grep or a search that finds nothing."""

from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.formats.split import read_document
from ctxledger.tools.storage.blocks import Text
from ctxledger.tools.text.unicode import sendable


def nothing_found(spill: Text, message: str, limits: Limits) -> str:
    """What is missing from a part of the data may be in the rest, so the reply repeats any sign that it is a part."""
    reply = f"[{message}]"
    if caveat := read_document(spill, is_thorough=False).caveat():
        reply += f"\nNote: {caveat}"
    return limits.clip(sendable(reply))
