"""Allocate the budget, then fill it."""

from collections.abc import Iterable, Sequence
from functools import partial
from math import ceil
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble import request
from ctxledger.tools.assemble.compaction import Compactor
from ctxledger.tools.assemble.history import step_ends
from ctxledger.tools.assemble.message import Message, canonical, read, read_all
from ctxledger.tools.assemble.plan import Cut
from ctxledger.tools.assemble.shorten import Kept, without_thinking
from ctxledger.tools.assemble.state import State, decode_state, history_hash
from ctxledger.tools.assemble.static import static_part
from ctxledger.tools.assemble.tool import AssembleArguments, Snippet
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.storage.ledger import Event, enter
from ctxledger.tools.text.jsonvalues import Json

_LEAST_ROOM = 60  # tokens for a request that holds nothing but a pointer to its history
_SMALL_RETRIEVAL = 600  # in a small window, retrieval may take up to three times its share to reach this
_SLACK = 8 + request.OPENER_TOKENS  # for rounding each account up


def assemble(arguments: AssembleArguments, caller: Caller) -> Json:
    return _Assembly(arguments, caller).result()


class _Assembly:
    def __init__(self, arguments: AssembleArguments, caller: Caller) -> None:
        self.arguments, self.caller, self.policy = arguments, caller, caller.policy.assemble
        self.provider = getattr(self.policy, arguments.format)
        self.messages = messages = read_all(arguments.history, "history")
        first = next((n for n, each in enumerate(messages) if each.role not in ("system", "developer")), len(messages))
        ends = step_ends(messages, first, arguments.format)
        self.static = static_part(arguments, messages[:first], caller)
        self.warnings = list(self.static.warnings)
        self.dropped: list[Json] = []
        default_output = min(self.policy.reserved_output, arguments.window // 4)
        self.reserved = int(default_output if arguments.reserved_output is None else arguments.reserved_output)
        self.margin = int(arguments.window * self.policy.margin)
        self.budget = arguments.window - self.reserved - self.margin
        self.compactor = Compactor(messages, first, ends, int(self.budget / self.provider.scale), caller)
        self.state = self._resume()

    def result(self) -> Json:
        static, state = self.static, self.state
        fixed = {"system": self._size([*static.system, *static.examples]), "tools": static.tool_tokens}
        retrieval, room = self._allocate(fixed | {"pins": self._size(static.pins)})
        held = {place: self._size([_injected(text)]) for place, text in state.injected.items()}
        cut = Cut(*state.cut)
        if len(self.messages) > self.compactor.task.start:
            cut = self.compactor.planner.advance(cut, state.seen, room, held, self.arguments.phases)
        state.injected = {place: text for place, text in state.injected.items() if place >= cut.point}
        task, pins, note, recent = self._fill(cut)
        text, conflicts = self._retrieve(retrieval)
        layout, injected = self._lay_out([*static.examples, *task, *pins, *note], recent, text)
        sent = fixed | {"pinned": self._size(pins), "retrieval": self._size(injected)}
        sent["history"] = self._size([*task, *note, *(each.message for each in recent)])
        tools = msgspec.json.decode(static.tools)
        laid_out = request.anthropic(layout, tools) if self.arguments.format == "anthropic" else request.openai(layout)
        report = self._report(sent, self._size(layout.volatile), compacted=cut.point > self._last_call())
        whole, kept = self._size(self.messages[self.compactor.task.start :]), sent["history"] + sent["pinned"]
        enter(self.caller, partial(Event, "assemble", "ctxledger/assemble_context", whole, kept))
        state.seen, state.history = len(self.messages), history_hash(self.messages)
        state.cut, state.sent = cut, sum(sent.values())
        state.guessed = any(message.images or message.thinking for part in layout for message in part)
        if text and self.arguments.format == "anthropic":
            state.injected[state.seen] = text
        return laid_out | {
            "tools": tools,
            "budget_report": report,
            "dropped": self.dropped,
            "conflicts": conflicts,
            "warnings": self.warnings + list(filter(None, [self.compactor.archive.problem])),
            "prefix_hash": static.hash,
            "state": state.encode(),
        }

    def _size(self, messages: Iterable[Message]) -> int:
        return sum(message.size(self.policy.image_tokens) for message in messages)

    def _resume(self) -> State:
        arguments, messages = self.arguments, self.messages
        setting = xxh3_64_hexdigest(f"{self.static.hash} {self.budget} {self.policy}".encode())
        fresh = State(setting=setting, cut=Cut(self.compactor.task.stop), scale=self.provider.scale)
        if not arguments.state:
            if arguments.last_usage:
                self.warnings.append("last_usage is ignored without state.")
            if (arguments.snippets or arguments.status or arguments.memory_query) and self._thinks(0):
                self.warnings.append("Thinking was removed: without state, the text injected before it is lost.")
                fresh.thinking_from = len(messages)
            return fresh
        state = decode_state(arguments.state)
        if arguments.last_usage:
            state.calibrate(arguments.last_usage)
        start, point, _ = state.cut
        same_history = state.history == history_hash(messages[: state.seen]) and max(start, point) <= len(messages)
        if state.setting != setting or not same_history:
            what = "The static part, budget or policy" if same_history else "Earlier history"
            self.warnings.append(f"{what} changed since the last call, so the cache starts again.")
            return msgspec.structs.replace(fresh, scale=state.scale, thinking_from=len(messages))
        if start < self.compactor.task.stop:  # the task has grown
            state.cut, state.seen = fresh.cut, 0
        state.injected = {place: text for place, text in state.injected.items() if self._thinks(place)}
        return state

    def _last_call(self) -> int:
        """How long the history was at the request before this one."""
        answers = (n for n in reversed(range(len(self.messages))) if self.messages[n].role == "assistant")
        return min(self.state.seen or next(answers, 0), max(len(self.messages) - 1, 0))

    def _thinks(self, start: int) -> bool:
        return self.arguments.format == "anthropic" and any(message.thinking for message in self.messages[start:])

    def _allocate(self, fixed: dict[str, int]) -> tuple[int, int]:
        """The caps of retrieval and of history, in our own tokens."""
        scale = self.state.scale
        free = int((self.budget - _SLACK) / scale) - sum(fixed.values())
        if free < _LEAST_ROOM:
            parts = " + ".join(f"{name} {ceil(tokens * scale):,}" for name, tokens in fixed.items())
            raise LedgerError(
                f"The fixed parts do not fit: {parts} tokens, and {ceil(_LEAST_ROOM * scale) + _SLACK} for the "
                f"shortest history, against a budget of {self.budget:,} (window {self.arguments.window:,} - "
                f"reserved_output {self.reserved:,} - margin {self.margin:,}). Shorten them or raise the window."
            )
        share = self.policy.retrieval
        retrieval = min(int(max(free * share, min(_SMALL_RETRIEVAL, 3 * free * share))), free - _LEAST_ROOM)
        return retrieval, free - retrieval

    def _fill(self, cut: Cut) -> tuple[list[Message], list[Message], list[Message], list[Kept]]:
        compactor = self.compactor
        caps = compactor.planner.caps(cut)
        task = compactor.keep(compactor.task, caps.task if cut.point else None)
        frozen = compactor.frozen(cut, caps, task is not None)
        point = max(cut.point, cut.start)
        recent = compactor.keep(range(cut.start, point), caps.recent) or []
        recent += compactor.keep(range(point, len(self.messages))) or []
        stale = max(cut.point, self.state.thinking_from) if self.arguments.format == "anthropic" else 0
        reason = "what came before it changed"
        recent = [without_thinking(kept, reason, compactor.archive) if kept.place < stale else kept for kept in recent]
        self.dropped += [*_edits(task or []), *map(dict, frozen.dropped), *_edits(recent)]
        if frozen.overflow:
            self.warnings.append(
                f"{frozen.overflow} of the user's statements are over the pins' cap, and only behind the pointer."
            )
        return [kept.message for kept in task or []], [*self.static.pins, *frozen.pins], frozen.note, recent

    def _retrieve(self, cap: int) -> tuple[str, list[Json]]:
        arguments = self.arguments
        if not (arguments.snippets or arguments.status or arguments.memory_query):
            return "", []
        from ctxledger.tools.assemble.snippets import inject

        injection = inject(arguments.status, [*arguments.snippets, *self._recall()], cap, self.policy)
        # A memory is not the caller's input, and a copy in a spill would outlive memory_forget.
        left_out = [(index, reason) for index, reason in injection.left_out if index < len(arguments.snippets)]
        texts: dict[int, Any] = {
            index: arguments.snippets[index].text if index >= 0 else arguments.status for index, _ in left_out
        }
        plain = {
            index: _injected(text if isinstance(text, str) else canonical(text).decode())
            for index, text in texts.items()
        }
        whole = "\n\n".join(sorted(message.text for message in plain.values()))
        pointer = self.compactor.archive.pointer(xxh3_64_hexdigest(whole.encode()), lambda: whole) if plain else None
        for index, reason in left_out:
            source = {"input": "snippets", "index": index, "action": "dropped"}
            source = source if index >= 0 else {"input": "status", "index": 0, "action": "shortened"}
            self.dropped.append(source | {"reason": reason, "tokens": plain[index].text_tokens, "pointer": pointer})
        return injection.text, injection.conflicts

    def _recall(self) -> list[Snippet]:
        if not (query := self.arguments.memory_query):
            return []
        from ctxledger.tools.memory.recall import search
        from ctxledger.tools.search.excerpt import excerpt

        # Words only: whether a model has loaded yet must not change the request.
        entries = search(self.caller, query, self.policy.memories, by_meaning=False).entries
        return [
            Snippet(excerpt(entry.text, query, 1000), f"memory {entry.id} {entry.date}", score=-rank / 1000)
            for rank, entry in enumerate(entries)
        ]

    def _lay_out(
        self, frozen: list[Message], recent: Sequence[Kept], text: str
    ) -> tuple[request.Layout, list[Message]]:
        """The messages in order, and those of them that are injected."""
        ordered = [*frozen]
        held = {place: _injected(each) for place, each in self.state.injected.items()}
        injected = list(held.values())
        volatile = [_injected(text)] if text else []
        ends = [recent[0].place if recent else len(self.messages), *(kept.place + 1 for kept in recent)]
        for end, kept in zip(ends, [None, *recent], strict=True):
            ordered += [kept.message] if kept else []
            if end in held:
                ordered.insert(len(ordered) - _ends_with_user(ordered), held[end])
        injected += volatile
        if volatile and _ends_with_user(ordered):
            volatile.append(ordered.pop())
        return request.Layout(self.static.system, ordered[: len(frozen)], ordered[len(frozen) :], volatile), injected

    def _report(self, sent: dict[str, int], volatile: int, *, compacted: bool) -> Json:
        scale = self.state.scale
        accounts = {name: ceil(tokens * scale) for name, tokens in sent.items()}
        total = sum(accounts.values())
        prefix = max(total - ceil(volatile * scale), 0)
        prefix *= prefix >= self.provider.min_cacheable
        return accounts | {
            "reserved_output": self.reserved,
            "margin": self.margin,
            "total": total + self.reserved + self.margin,
            "input": total,
            "budget": self.budget,
            "cacheable_share": round(prefix / max(total, 1), 4),
            "cost_ratio": round((prefix * self.provider.read_price + total - prefix) / total, 4) if total else 1.0,
            "scale": scale,
            "compacted": compacted,
        }


def _injected(text: str) -> Message:
    return read({"role": "user", "content": text})


def _ends_with_user(messages: Sequence[Message]) -> bool:
    return bool(messages) and messages[-1].role == "user" and not messages[-1].results


def _edits(group: Sequence[Kept]) -> list[Json]:
    return [{"index": kept.place, **edit._asdict()} for kept in group for edit in kept.edits]
