"""One call of `assemble_context`: allocate the budget, then fill it."""

from collections.abc import Iterable
from functools import partial

import msgspec
from xxhash import xxh3_64_hexdigest

from ctxledger.policies.model import Provider
from ctxledger.tools.assemble.archive import ASSEMBLY_ORIGIN, Archive, ArchiveError
from ctxledger.tools.assemble.budget import AccountSizes, WindowBudget
from ctxledger.tools.assemble.compaction.compactor import Compactor, FittedHistory
from ctxledger.tools.assemble.compaction.plan import Cut
from ctxledger.tools.assemble.compaction.summary import Summarise, Summariser
from ctxledger.tools.assemble.formats import FORMATS
from ctxledger.tools.assemble.formats.interface import RequestLayout
from ctxledger.tools.assemble.history import count_leading_system, read_steps
from ctxledger.tools.assemble.layout import lay_out
from ctxledger.tools.assemble.message import BREAKPOINT, Message, history_hash, last_reply_start, total_size
from ctxledger.tools.assemble.reading import plain_message, read_message, read_messages
from ctxledger.tools.assemble.result import AssembledContext, Dropped
from ctxledger.tools.assemble.retrieval import Retrieved, retrieve
from ctxledger.tools.assemble.shorten import with_result_as_text, without_thinking
from ctxledger.tools.assemble.state import State, decode_state
from ctxledger.tools.assemble.static import as_sent_before, static_part
from ctxledger.tools.assemble.tool import AssembleArguments
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.ledger import Event, enter

_UNKNOWN_CACHING = (
    "From GPT-5.6, a request with status or snippets is cached only with breakpoints, which earlier models reject. "
    "The report counts on no cache until you pass the whole last_usage with state, or set assemble.breakpoints."
)


def assemble(arguments: AssembleArguments, caller: Caller, summarise: Summarise | None = None) -> AssembledContext:
    summariser = Summariser(summarise)
    try:
        return _Assembly(arguments, caller, Archive(caller), summariser).result()
    except ArchiveError as error:
        # The plan so far counted on pointers and notices, whose sizes differ from those of what stands in for them.
        result = _Assembly(arguments, caller, Archive(caller, usable=False), summariser).result()
        result["warnings"].append(f"What was cut has no pointer, because the spill store cannot be written: {error}")
        return result


class _Assembly:
    def __init__(self, arguments: AssembleArguments, caller: Caller, archive: Archive, summariser: Summariser) -> None:
        self.summariser = summariser
        self.arguments = arguments
        self.caller = caller
        self.archive = archive
        self.policy = caller.policy.assemble
        self.format = FORMATS[arguments.format]
        self.provider: Provider = getattr(self.policy, self.format.name)

        messages = read_messages(arguments.history, self.format, "history")
        first = count_leading_system(messages)
        self.steps = read_steps(messages, first, "history")
        self.messages, ends = self.steps.messages, self.steps.ends
        self.history_marks = [mark for message in messages[first:] for mark in message.marks]
        given_state = decode_state(arguments.state) if arguments.state else None
        static = static_part(arguments, messages[:first], caller)
        self.static = as_sent_before(static, given_state.static if given_state else "")
        self.warnings = list(self.static.warnings)

        self.budget = WindowBudget(arguments.window, arguments.reserved_output, self.policy, self.provider)
        own_tokens = int(self.budget.tokens / self.provider.scale)
        self.compactor = Compactor(self.messages, first, ends, own_tokens, caller.policy, archive, self.static.hints)
        self.state = self._resume(given_state) if given_state else self._begin()

    def result(self) -> AssembledContext:
        static, state = self.static, self.state
        fixed = AccountSizes(
            system=self._size([*static.system, *static.examples]),
            tools=static.tool_tokens + self._loaded_tool_tokens(),
            pinned=self._size(static.pins),
        )
        # Room is held for every declaration, as any of them may have to be carried past this call's cut.
        declared = self._size(self._declarations(len(self.messages)))
        allocation = self.budget.allocate(fixed._replace(tools=fixed.tools + declared), state.scale)
        cut = self._advance(allocation.history)
        state.injected = {place: text for place, text in state.injected.items() if place >= cut.point}
        history = self._fit_history(cut)
        retrieved = Retrieved("", [], [])
        if self.arguments.injects and self.steps.mid_call:
            self.warnings.append("Status and snippets were left out: the provider is in the middle of a tool's run.")
        elif self.arguments.injects:
            retrieved = retrieve(self.arguments, allocation.retrieval, self.caller, self.archive)

        if retrieved.warning:
            self.warnings.append(retrieved.warning)
        carried = self._declarations(cut.start)
        layout = self._lay_out(history, carried, retrieved.text)
        sent = self._sizes(fixed._replace(tools=fixed.tools + self._size(carried)), history, retrieved.text)
        compacted = cut.point > self._last_request_length()
        report = self.budget.report(sent, self._uncached(layout, sum(sent)), state.scale, compacted=compacted)
        whole = self._size(self.messages[self.compactor.task.start :])
        enter(self.caller, partial(Event, "assemble", ASSEMBLY_ORIGIN, whole, sent.history + sent.pinned))
        self._remember(cut, sent, layout, retrieved.text)
        return {
            **self.format.render(layout, msgspec.json.decode(static.tools)),
            "budget_report": report,
            "dropped": _dropped(history) + retrieved.dropped,
            "conflicts": retrieved.conflicts,
            "warnings": self.warnings,
            "prefix_hash": static.hash,
            "state": state.encode(),
        }

    def _size(self, messages: Iterable[Message]) -> int:
        return total_size(messages, self.policy.image_tokens)

    def _loaded_tool_tokens(self) -> int:
        deferred = self.static.deferred_tokens
        if not deferred:
            return 0
        loaded = {name for message in self.messages for name in message.loads}
        return sum(deferred.get(name, 0) for name in loaded)

    def _declarations(self, end: int) -> list[Message]:
        """The tools and settings that the history declares before `end`. Of repeats, the last one counts."""
        span = self.messages[self.compactor.task.stop : end]
        declared = [read_message(message.lasting, self.format) for message in span if message.lasting]
        return list(dict.fromkeys(reversed(declared)))[::-1]

    def _caching(self) -> str:
        """What the model's cache matches: any `prefixes`, only `breakpoints`, or `unknown`."""
        if not self.format.may_need_breakpoints or self.policy.breakpoints == "never":
            return "prefixes"
        is_marked = any(mark.field == BREAKPOINT for mark in (*self.static.cache_marks, *self.history_marks))
        return "breakpoints" if is_marked or self.policy.breakpoints == "always" else self.state.caching

    def _uncached(self, layout: RequestLayout, sent: int) -> int:
        tail = self._size(layout.volatile)
        if tail and self._caching() == "unknown" and (sent - tail) * self.state.scale >= self.provider.min_cacheable:
            if self.state.seen or last_reply_start(self.messages):  # a first call has no usage to pass
                self.warnings.append(_UNKNOWN_CACHING)
            return sent
        return tail

    def _injected(self, text: str) -> Message:
        return plain_message("user", text, self.format)

    def _new_state(self) -> State:
        spill = self.caller.policy.spill
        notices = (spill.max_tokens, spill.max_chars, spill.sample_chars, spill.rule_for(ASSEMBLY_ORIGIN).sample_chars)
        static = (self.static.hash, self.static.hints)
        setting = xxh3_64_hexdigest(f"{static} {self.budget.tokens} {self.policy} {notices}".encode())
        return State(setting=setting, cut=Cut(self.compactor.task.stop), scale=self.provider.scale)

    def _begin(self) -> State:
        """The state of a call that was given none."""
        state = self._new_state()
        if self.arguments.last_usage:
            self.warnings.append("last_usage is ignored without state.")
        if self.arguments.injects and self._has_bound_thinking(0):
            self.warnings.append("Thinking was removed: without state, the text injected before it is lost.")
            state.thinking_from = len(self.messages)
        return state

    def _resume(self, state: State) -> State:
        new = self._new_state()
        if self.arguments.last_usage:
            ran_tools = any(message.ran_tools for message in self.messages[state.seen :])
            state.calibrate(self.arguments.last_usage, ran_tools=ran_tools)
        if changed := self._what_changed(state, new.setting):
            self.warnings.append(f"{changed} changed since the last call, so the cache starts again.")
            new.scale, new.caching = state.scale, state.caching
            new.thinking_from = len(self.messages)
            return new
        if Cut(*state.cut).start < self.compactor.task.stop:  # the task has grown
            state.cut = new.cut
            state.seen = 0
        elif self._splits_a_step(Cut(*state.cut).start):
            state.cut = new.cut
            state.seen = 0
            state.thinking_from = len(self.messages)
        state.injected = {place: text for place, text in state.injected.items() if self._has_bound_thinking(place)}
        return state

    def _splits_a_step(self, start: int) -> bool:
        """A cut at the very end of a history does, if the provider then goes on with a tool's run."""
        is_inside = self.compactor.task.stop < start < len(self.messages) and start not in self.steps.ends
        return is_inside and self.messages[start].role != "system"

    def _what_changed(self, state: State, setting: str) -> str | None:
        cut = Cut(*state.cut)
        is_shorter = len(self.messages) < max(cut.start, cut.point)
        if is_shorter or state.history != history_hash(self.messages[: state.seen]):
            return "Earlier history"
        if state.setting != setting:
            return "The static part, budget or policy"
        return None

    def _remember(self, cut: Cut, sent: AccountSizes, layout: RequestLayout, injected: str) -> None:
        state = self.state
        state.seen = len(self.messages)
        state.history = history_hash(self.messages)
        state.cut = cut
        state.static = self.static.hash
        state.had_tail = state.had_tail or bool(injected)
        state.sent = sum(sent)
        messages = (*layout.system, *layout.frozen, *layout.recent, *layout.volatile)
        state.guessed = any(message.images or message.thinking_tokens for message in messages)
        if injected and self.format.binds_thinking:
            state.injected[state.seen] = injected

    def _has_bound_thinking(self, start: int) -> bool:
        return self.format.binds_thinking and any(message.thinking_tokens for message in self.messages[start:])

    def _last_request_length(self) -> int:
        """How long the history was at the request before this one. With no state, it ended before the last answer."""
        if self.state.seen:
            return min(self.state.seen, max(len(self.messages) - 1, 0))
        return last_reply_start(self.messages)

    def _advance(self, room: int) -> Cut:
        cut = Cut(*self.state.cut)
        if len(self.messages) == self.compactor.task.start:  # there is no history yet
            return cut
        held = {place: self._injected(text).tokens for place, text in self.state.injected.items()}
        return self.compactor.planner.advance(cut, self.state.seen, room, held, self.arguments.phases)

    def _summary(self, cut: Cut) -> str:
        state = self.state
        if state.summarised != cut.start:
            state.summary, warning = self.summariser.summary_of(self.messages[self.compactor.task.stop : cut.start])
            state.summarised = cut.start
            if warning:
                self.warnings.append(warning)
        return state.summary

    def _fit_history(self, cut: Cut) -> FittedHistory:
        history = self.compactor.fit(cut, self._summary(cut))
        if overflow := history.frozen.overflow:
            self.warnings.append(
                f"{overflow} of the user's statements are over the pins' cap, and only behind the pointer."
            )
        for late in reversed(self.steps.late):  # from the last, so that the others keep their numbers
            if late.call_place < cut.start <= late.place:
                number = late.place - cut.start
                history.recent[number] = with_result_as_text(history.recent[number], late.number)
        if self.format.binds_thinking:
            valid_from = max(cut.point, self.state.thinking_from)
            for number, kept in enumerate(history.recent):
                if kept.place < valid_from:
                    history.recent[number] = without_thinking(kept, self.archive)
        return history

    def _lay_out(self, history: FittedHistory, carried: list[Message], injected: str) -> RequestLayout:
        layout = lay_out(
            self.static,
            history,
            length=len(self.messages),
            carried=carried,
            held={place: self._injected(text) for place, text in self.state.injected.items()},
            injected=self._injected(injected) if injected else None,
        )
        return layout._replace(
            static_marks=self.static.cache_marks,
            history_marks=self.history_marks,
            breakpoints=self._caching() == "breakpoints" and (bool(injected) or self.state.had_tail),
            reasons_in_field=any(message.reasons_in_field for message in self.messages),
        )

    def _sizes(self, fixed: AccountSizes, history: FittedHistory, injected: str) -> AccountSizes:
        texts = list(self.state.injected.values())
        if injected:
            texts.append(injected)
        kept = [each.message for each in (*history.task, *history.recent)]
        return fixed._replace(
            pinned=fixed.pinned + self._size(history.frozen.pins),
            retrieval=self._size(map(self._injected, texts)),
            history=self._size([*kept, *history.frozen.note]),
        )


def _dropped(history: FittedHistory) -> list[Dropped]:
    dropped = [edit for kept in history.task for edit in kept.edits]
    dropped += [item.copy() for item in history.frozen.dropped]  # the originals serve later calls too
    dropped += [edit for kept in history.recent for edit in kept.edits]
    return dropped
