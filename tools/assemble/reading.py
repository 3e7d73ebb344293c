"""Turn JSON into messages. Each is read once, because a history comes again on every call."""

import threading
from collections.abc import Iterable
from typing import Any

import msgspec
from cachetools import FIFOCache, cached
from xxhash import xxh3_128_digest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.formats import FORMATS
from ctxledger.tools.assemble.formats.interface import ProviderFormat
from ctxledger.tools.assemble.message import Message, canonical_json

_REMEMBERED_BYTES = 64_000_000  # the histories of some dozens of long conversations
_OBJECT_BYTES = 1000  # what even an empty message takes


class _OtherFormatError(Exception):
    """Its argument is the name of the format that the message is in."""


def read_message(value: Any, format: ProviderFormat) -> Message:
    return _parse(canonical_json(value), format)


def read_messages(values: Iterable[Any], format: ProviderFormat, name: str) -> list[Message]:
    """`name` is the argument that holds them, for errors."""
    messages: list[Message] = []
    try:
        for value in values:
            messages.append(_parse(canonical_json(value), format))
    except _OtherFormatError as other:
        raise LedgerError(f'{name}[{len(messages)}] is in the {other} format. Pass format="{other}".') from None
    except KeyError as error:
        raise LedgerError(f"{name}[{len(messages)}] lacks the field {error}.") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise LedgerError(f"{name}[{len(messages)}] is not a valid message: {error}.") from None
    return messages


def plain_message(role: str, text: str, format: ProviderFormat) -> Message:
    return read_message(format.plain(role, text), format)


@cached(
    # First in, first out: keeping an order of use would slow the look-up of every message on every call.
    FIFOCache(_REMEMBERED_BYTES, getsizeof=lambda message: len(message.data) + _OBJECT_BYTES),
    key=lambda data, format: (xxh3_128_digest(data), format),
    lock=threading.Lock(),
)
def _parse(data: bytes, format: ProviderFormat) -> Message:
    value = msgspec.json.decode(data)
    for other in FORMATS.values():
        if other is not format and other.claims(value):
            raise _OtherFormatError(other.name)
    return Message(data, format, format.read(value))
