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
from ctxledger.tools.assemble.formats.interface import ProviderFormat
from ctxledger.tools.assemble.message import Message, canonical_json

_REMEMBERED_BYTES = 64_000_000  # the histories of some dozens of long conversations
_OBJECT_BYTES = 1000  # what even an empty message takes

# Each format's messages by digest. Every message is looked up on every call, so these are first in, first out:
# a look-up then changes nothing, and only adding needs the lock.
_known: dict[str, FIFOCache[bytes, Message]] = {
    name: FIFOCache(_REMEMBERED_BYTES, getsizeof=lambda message: len(message.data) + _OBJECT_BYTES) for name in FORMATS
}
_adding = threading.Lock()


class _OtherFormatError(Exception):
    """Its argument is the name of the format that the message is in."""


def read_message(value: Any, format: ProviderFormat) -> Message:
    data = canonical_json(value)
    try:
        return _known[format.name][xxh3_128_digest(data)]
    except KeyError:
        pass
    message = _parse(data, format)
    with _adding, suppress(ValueError):  # it is larger than the whole cache
        _known[format.name][message.digest] = message
    return message


def read_messages(values: Iterable[Any], format: ProviderFormat, name: str) -> list[Message]:
    """`name` is the argument that holds them, for errors."""
    messages: list[Message] = []
    try:
        for value in values:
            messages.append(read_message(value, format))
    except _OtherFormatError as other:
        raise LedgerError(f'{name}[{len(messages)}] is in the {other} format. Pass format="{other}".') from None
    except KeyError as error:
        raise LedgerError(f"{name}[{len(messages)}] lacks the field {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise LedgerError(f"{name}[{len(messages)}] is not a valid message: {error}.") from None
    return messages


def plain_message(role: str, text: str, format: ProviderFormat) -> Message:
    return read_message(format.plain(role, text), format)


def _parse(data: bytes, format: ProviderFormat) -> Message:
    value = msgspec.json.decode(data)
    for other in FORMATS.values():
        if other is not format and other.claims(value):
            raise _OtherFormatError(other.name)
    return Message(data, format, format.read(value))
