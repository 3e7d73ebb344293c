"""Turn JSON into messages. Each is read once, because a history comes again on every call."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from cachetools import FIFOCache
from xxhash import xxh3_128_digest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.formats import FORMATS
from ctxledger.tools.assemble.formats.foreign import foreign_format
from ctxledger.tools.assemble.formats.interface import ProviderFormat
from ctxledger.tools.assemble.message import Message
from ctxledger.tools.assemble.values import canonical_json, in_sending_order, ordered_json

_REMEMBERED_BYTES = 64_000_000  # the histories of some dozens of long conversations
_OBJECT_BYTES = 1000  # what even an empty message takes

# Each format's messages by content. Every message is looked up on every call, so these are first in, first out:
# a look-up then changes nothing, and only adding needs the lock.
_known: dict[str, FIFOCache[bytes, Message]] = {
    name: FIFOCache(_REMEMBERED_BYTES, getsizeof=lambda message: len(message.data) + _OBJECT_BYTES) for name in FORMATS
}
_adding = threading.Lock()


class _OtherFormatError(Exception):
    """Its argument says which format the message is in, and what to do."""


def read_message(value: Any, format: ProviderFormat) -> Message:
    """A message that comes again with its arguments in another order keeps the first, which is the cached one."""
    key = xxh3_128_digest(canonical_json(value))
    try:
        return _known[format.name][key]
    except KeyError:
        pass
    message = _parse(msgspec.json.decode(ordered_json(value)), format)
    with _adding, suppress(ValueError):  # it is larger than the whole cache
        _known[format.name][key] = message
    return message


def read_messages(values: Iterable[Any], format: ProviderFormat, name: str) -> list[Message]:
    """`name` is the argument that holds them, for errors."""
    messages: list[Message] = []
    try:
        for value in values:
            messages.append(read_message(value, format))
    except _OtherFormatError as other:
        raise LedgerError(f"{name}[{len(messages)}] {other}") from None
    except KeyError as error:
        raise LedgerError(f"{name}[{len(messages)}] lacks the field {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise LedgerError(f"{name}[{len(messages)}] is not a valid message: {error}.") from None
    return messages


def plain_message(role: str, text: str, format: ProviderFormat) -> Message:
    return read_message(format.plain(role, text), format)


def _parse(value: Any, format: ProviderFormat) -> Message:
    if not isinstance(value, dict):
        raise ValueError("it must be an object")
    if foreign := foreign_format(value):
        raise _OtherFormatError(f"is in the {foreign} format. Convert it to one of: {', '.join(FORMATS)}.")
    for other in FORMATS.values():
        if other is not format and other.claims(value):
            raise _OtherFormatError(f'is in the {other.name} format. Pass format="{other.name}".')
    format.tidy(value)
    return Message(ordered_json(in_sending_order(value)), format)
