"""What spills and read-backs enter in the ledger."""

from collections.abc import Callable
from contextlib import suppress

from ctxledger.policies.errors import LedgerError, UnknownSpillError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.ledger import Event, enter, likely_tokens
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.storage.ids import parse_id
from ctxledger.tools.text.unicode import encode

# A spill's tokens are estimated from samples spread through it.
_SAMPLES = 3
_SAMPLE_BYTES = 4000


def enter_spill(caller: Caller, tool: str, spill: Spill, notice: str) -> None:
    sample = "".join(spill.text(spill.size * number // _SAMPLES, _SAMPLE_BYTES) for number in range(_SAMPLES))

    def event() -> Event:
        whole = likely_tokens(sample, spill.size)
        return Event("spill", tool, whole=whole, sent=likely_tokens(notice), chars=spill.chars)

    enter(caller, event)


def enter_mid_sized(caller: Caller, tool: str, original: str, shown: str) -> None:
    """Also one that only gained a pointer, since the pointer's tokens are paid for too."""
    enter(caller, lambda: Event("mid", tool, whole=likely_tokens(original), sent=likely_tokens(shown)))


def enter_kept_in_script(caller: Caller, tool: str, text: str) -> None:
    """A result that a script took in the model's place."""
    sample, size = text[: _SAMPLES * _SAMPLE_BYTES], len(encode(text))
    enter(caller, lambda: Event("script", tool, whole=likely_tokens(sample, size), sent=0))


def enter_script_reply(caller: Caller, tool: str, reply: str) -> None:
    enter(caller, lambda: Event("script", tool, whole=0, sent=likely_tokens(reply)))


def read_back(caller: Caller, pointer: str, reply_of: Callable[[], str]) -> str:
    """Give the reply of a read or query, and charge it, or its failure, to the tool that made the spill."""
    id = parse_id(pointer)
    try:
        reply = reply_of()
    except UnknownSpillError:
        raise  # no tool made it
    except LedgerError as error:
        _enter_reply(caller, "fail", id, str(error))
        raise
    _enter_reply(caller, "read", id, reply)
    return reply


def _enter_reply(caller: Caller, kind: str, id: str, reply: str) -> None:
    def event() -> Event:
        tool = "unknown/unknown"
        with suppress(LedgerError):  # the store may be why the read failed
            tool = next((origin.tool for origin in caller.store.origins(id)), tool)
        return Event(kind, tool, whole=0, sent=likely_tokens(reply))

    enter(caller, event)
