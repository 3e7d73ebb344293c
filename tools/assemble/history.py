"""A conversation as steps: a message and the results of its calls, which are never parted."""

from collections.abc import Sequence

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.message import SYSTEM_ROLES, Message


def count_leading_system(messages: Sequence[Message]) -> int:
    for index, message in enumerate(messages):
        if message.role not in SYSTEM_ROLES:
            return index
    return len(messages)


def step_ends(messages: Sequence[Message], first: int, name: str) -> list[int]:
    """The index after each step from `first` on. Raises if a call and its result are not together."""
    ends: list[int] = []
    waiting: list[str] = []
    for index, message in enumerate(messages[first:], first):
        if message.role not in message.format.history_roles:
            raise LedgerError(f"{name}[{index}] has the role {message.role}. Use system, pins or status for it.")
        for result in message.results:
            if result.id not in waiting:
                raise LedgerError(f"{name}[{index}] has a result for {result.id}, but no such call is waiting for one.")
            waiting.remove(result.id)
        if waiting and not message.results:
            break
        for call in message.calls:
            waiting.append(call.id)
        if not waiting:
            ends.append(index + 1)
    if waiting:
        start = ends[-1] if ends else first
        raise LedgerError(f"{name}[{start}] makes the call {', '.join(waiting)}, but no result follows it directly.")
    return ends
