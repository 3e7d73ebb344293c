"""Bounds on what passes between a script and the server."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import ScriptPolicy
from ctxledger.policies.units import Size

T = TypeVar("T")
_SMALL = 1000  # bytes
_COPIES = 4  # a script needs room to split, change and join what it is given
_LEAST_ITEM = 8  # bytes that any value counts for


def largest_value(policy: ScriptPolicy) -> Size:
    return Size(policy.max_memory // _COPIES)


def check_size(size: int, what: str, policy: ScriptPolicy) -> None:
    if size > largest_value(policy):
        most = largest_value(policy).human()
        raise LedgerError(f"{what} is over {most}, a quarter of a script's memory. Ask for less, as with rows().")


def check_text(text: str, what: str) -> None:
    try:
        text.encode()
    except UnicodeError as error:
        raise LedgerError(
            f"{what} has a lone surrogate or a byte that is not UTF-8 at character {error.args[2]:,}, which a script "
            "cannot hold. A {{spill://ID}} argument passes such text on unchanged."
        ) from None


def is_small(value: Any) -> bool:
    return written_size(value, _SMALL) <= _SMALL


async def work_on(value: Any, work: Callable[[], T]) -> T:
    """In a thread, so that the server goes on answering, unless the value is so small that this would cost more."""
    return work() if is_small(value) else await asyncio.to_thread(work)


def written_size(value: Any, most: int) -> int:
    """Roughly, and only until it is past `most`. A small value that holds one list many times can be endless."""
    size, waiting = 0, [value]
    while waiting and size <= most:
        item = waiting.pop()
        item = getattr(item, "attributes", item)  # of an instance of the script's own class
        if isinstance(item, dict):
            item = [*item, *item.values()]
        if isinstance(item, list | tuple | set | frozenset):
            size += _LEAST_ITEM * len(item)
            if size <= most:
                waiting += item
        elif isinstance(item, str | bytes):
            size += len(item)
    return size
