"""What spills and read-backs enter in the ledger."""

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.ledger import Event, enter, likely_tokens
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.storage.spills import parse_id

# A spill's tokens are estimated from samples spread through it.
_SAMPLES = 3
_SAMPLE_BYTES = 4000


def enter_spill(caller: Caller, tool: str, spill: Spill, notice: str) -> None:
    sample = "".join(spill.text(spill.size * number // _SAMPLES, _SAMPLE_BYTES) for number in range(_SAMPLES))

    def event() -> Event:
        whole = likely_tokens(sample, spill.size)
        return Event("spill", tool, whole=whole, sent=likely_tokens(notice), chars=spill.chars)

    enter(caller, event)


def enter_read_back(caller: Caller, pointer: str, reply: str) -> None:
    """Charge a reply to the tool whose spill it came from."""

    def event() -> Event:
        origins = caller.store.origins(parse_id(pointer))
        tool = origins[0].tool if origins else "unknown/unknown"
        return Event("read", tool, whole=0, sent=likely_tokens(reply))

    enter(caller, event)
