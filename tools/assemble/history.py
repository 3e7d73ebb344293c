"""A conversation as steps: a reply and the results of its calls, which are never parted."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.message import SYSTEM_ROLES, Message, ToolCall, ToolResult


class LateResult(NamedTuple):
    """A result that comes in a later step than its call, as the last one of a running call does."""

    place: int
    number: int  # among the results of its message
    call_place: int


class Steps(NamedTuple):
    messages: list[Message]  # each result tied to its call
    ends: list[int]  # the index after each step
    late: list[LateResult]
    mid_call: bool  # whether the provider is running a tool of its own, and will take nothing but results


def count_leading_system(messages: Sequence[Message]) -> int:
    for index, message in enumerate(messages):
        if message.role not in SYSTEM_ROLES:
            return index
    return len(messages)


def read_steps(messages: Sequence[Message], first: int, name: str) -> Steps:
    """The steps from `first` on. Raises if a call and its result are not together. `name` is for errors."""
    reader = _StepReader(list(messages), name)
    for index in range(first, len(messages)):
        reader.read(index)
    if reader.waiting:
        raise reader.unanswered()
    mid_call = bool(reader.provider_calls) or (len(messages) > first and reader.messages[-1].goes_to_code)
    if len(messages) > first and reader.ends[-1:] != [len(messages)]:
        reader.ends.append(len(messages))
    return Steps(reader.messages, reader.ends, reader.late, mid_call)


class _StepReader:
    def __init__(self, messages: list[Message], name: str) -> None:
        self.messages = messages
        self.name = name
        self.ends: list[int] = []
        self.late: list[LateResult] = []
        self.waiting: list[tuple[ToolCall, int]] = []  # the calls that have no result yet, and their places
        self.running: dict[str, int] = {}  # the places of the calls that may get another result
        self.provider_calls: set[str] = set()  # those that the provider runs itself, and has not finished

    def read(self, index: int) -> None:
        message = self.messages[index]
        format = message.format
        if message.role not in format.history_roles:
            raise LedgerError(f"{self.name}[{index}] has the role {message.role}. Use system, pins or status for it.")
        if message.results:
            self._take_results(message, index)
        elif self._continues_step(message, index):
            if self.ends and self.ends[-1] == index:
                self.ends.pop()
        elif self.waiting and not format.results_come_late:
            raise self.unanswered()
        for call in message.calls:
            if call.in_background:
                self.running[call.id] = index
            else:
                self.waiting.append((call, index))
        if message.opens or self.provider_calls:
            self._follow_provider_calls(message)
        if not self.waiting and not self.provider_calls:
            self.ends.append(index + 1)

    def unanswered(self) -> LedgerError:
        ids = ", ".join(call.id for call, _ in self.waiting)
        return LedgerError(
            f"{self.name}[{self.waiting[0][1]}] makes the call {ids}, but no result follows it directly."
        )

    def _continues_step(self, message: Message, index: int) -> bool:
        if message.role == "assistant":
            return message.format.splits_replies and index > 0 and self.messages[index - 1].role == "assistant"
        return message.role == "system" and message.format.system_follows_user and not self.waiting

    def _follow_provider_calls(self, message: Message) -> None:
        self.provider_calls.update(message.opens)
        self.provider_calls.difference_update(message.closes)
        if message.is_user_turn:  # the user has moved on
            self.provider_calls.clear()

    def _take_results(self, message: Message, index: int) -> None:
        tied = []
        for number, result in enumerate(message.results):
            tied.append(self._take_result(result, index, number))
        if tied != message.results:
            self.messages[index] = message.with_results(tied)

    def _take_result(self, result: ToolResult, index: int, number: int) -> ToolResult:
        if found := self._waiting_for(result):
            self.waiting.remove(found)
            call, place = found
            if call.from_code or call.id != result.id:
                result = result._replace(id=call.id, to_code=call.from_code)
        elif result.id in self.running:
            place = self.running.pop(result.id)
            self.late.append(LateResult(index, number, place))
        else:
            problem = f"{self.name}[{index}] has a result for {result.id}, but no such call is waiting for one."
            if index == 0:
                problem += " Pass the whole conversation, not only what is new since the last response."
            raise LedgerError(problem)
        if result.running or self.messages[index].format.results_come_late:
            self.running[result.id] = place
        return result

    def _waiting_for(self, result: ToolResult) -> tuple[ToolCall, int] | None:
        """The call with its id or else, where ids are optional, the first with its name."""
        for entry in self.waiting:
            if entry[0].id == result.id:
                return entry
        return next((entry for entry in self.waiting if entry[0].name == result.name), None)
