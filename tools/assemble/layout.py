"""Put the parts of a request in order, from those that change least to those that change most."""

from collections.abc import Mapping, Sequence

from ctxledger.tools.assemble.compaction.compactor import FittedHistory
from ctxledger.tools.assemble.formats.interface import RequestLayout
from ctxledger.tools.assemble.message import Message
from ctxledger.tools.assemble.static import Static


def lay_out(
    static: Static,
    history: FittedHistory,
    *,
    length: int,
    carried: Sequence[Message],
    held: Mapping[int, Message],
    injected: Message | None,
) -> RequestLayout:
    """`length` is the whole history's, and `carried` has the tools and settings that its compacted part declared.

    `injected` is this call's status and snippets. `held` has those of earlier calls that must stay where they stood,
    by the length that the history had then.
    """
    task = [kept.message for kept in history.task]
    ordered = [*static.examples, *task, *static.pins, *history.frozen.pins, *carried, *history.frozen.note]
    frozen_count = len(ordered)
    first_recent = history.recent[0].place if history.recent else length
    if first_recent in held:
        ordered.insert(_place_to_inject(ordered), held[first_recent])
    for kept in history.recent:
        ordered.append(kept.message)
        if kept.place + 1 in held:
            ordered.insert(_place_to_inject(ordered), held[kept.place + 1])
    volatile = []
    if injected:
        place = _place_to_inject(ordered)
        ordered, volatile = ordered[:place], [injected, *ordered[place:]]
    return RequestLayout(static.system, ordered[:frozen_count], ordered[frozen_count:], volatile)


def _place_to_inject(messages: list[Message]) -> int:
    """Before the user's last turn, or else at the end; but never after a system turn that must precede the reply."""
    place = len(messages)
    while place and messages[place - 1].role == "system" and messages[place - 1].format.system_follows_user:
        place -= 1
    return place - 1 if place and messages[place - 1].is_user_turn else place
