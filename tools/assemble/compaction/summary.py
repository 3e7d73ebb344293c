"""The caller's own summary of compacted messages, which stands beside the record."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ctxledger.tools.assemble.message import Message, history_hash
from ctxledger.tools.assemble.values import without_surrogates

Summarise = Callable[[list[dict[str, Any]]], str]
_MOST_CHARS = 100_000  # that `state` carries; no note shows more


class Summary(NamedTuple):
    text: str = ""
    warning: str = ""


class Summariser:
    """Lasts for one call of `assemble_context`, which starts again if the spill store fails."""

    def __init__(self, function: Summarise | None) -> None:
        self._function = function
        self._made: dict[str, Summary] = {}

    def summary_of(self, messages: Sequence[Message]) -> Summary:
        if self._function is None or not messages:
            return Summary()
        key = history_hash(messages)
        if key not in self._made:
            self._made[key] = _ask(self._function, messages)
        return self._made[key]


def _ask(function: Summarise, messages: Sequence[Message]) -> Summary:
    try:
        text: object = function([message.value() for message in messages])
    except Exception as error:  # the record alone is a usable note, so the agent's turn goes on
        return Summary(warning=f"The note has no summary, because summarise raised {type(error).__name__}: {error}")
    if not isinstance(text, str):
        return Summary(warning=f"The note has no summary, because summarise returned {type(text).__name__}, not str.")
    return Summary(without_surrogates(text.strip()[:_MOST_CHARS]))
