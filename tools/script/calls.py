"""A script's `call`: its rights, its limits, and the record of what has run."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.catalog.definitions import check_arguments, is_read_only
from ctxledger.tools.catalog.tools import find_tool
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.json_strings import parse_json_strings
from ctxledger.tools.core.upstreams import UpstreamTool
from ctxledger.tools.script.reads import Reads
from ctxledger.tools.script.results import result_text
from ctxledger.tools.script.values import check_size, check_text, is_small, largest_value, work_on, written_size
from ctxledger.tools.spill.accounting import enter_kept_in_script
from ctxledger.tools.spill.pointers import Target, has_pointers, loaded_arguments, route_advice
from ctxledger.tools.spill.provenance import Maker, Source, sources_of
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.text.wording import clip

_MOST_AT_ONCE = 16
_MOST_LISTED = 20  # in an error
_SHOWN_VALUE = 60  # characters of each argument, in an error
_SHOWN_ARGUMENTS = 120


class _Ready(NamedTuple):
    arguments: Json  # with their pointers expanded
    sources: list[Source]  # of those pointers
    shown: str  # how an error names the call


class _Sent(Struct):
    shown: str
    outcome: str = "may have run"


class ScriptCalls:
    def __init__(
        self, caller: Caller, reads: Reads, stop_clock: Callable[[], AbstractContextManager[None]], *, may_write: bool
    ) -> None:
        self._caller = caller
        self._policy = caller.policy.script
        self._reads = reads
        self._stop_clock = stop_clock
        self._may_write = may_write
        self._count = 0
        self._sent: list[_Sent] = []
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)
        self._asking = asyncio.Lock()
        self._approved: set[tuple[Source, str]] = set()  # each with the tool that it may go to
        self._refused: dict[str, bool | None] = {}  # the answer for each tool, so that the user is not asked again

    async def call(self, read: set[Source], tool: Any, args: Any = None) -> str | list[str]:
        """`read` is what may have gone into the arguments."""
        if not isinstance(tool, str):
            raise LedgerError('Write call("server/tool", {"name": value}).')
        is_several = isinstance(args, list | tuple)
        each = list(args) if is_several else [{} if args is None else args]
        if self._count + len(each) > self._policy.max_calls:
            raise LedgerError(f"Not sent: a script may make {self._policy.max_calls:,} calls.")
        self._count += len(each)
        found = await find_tool(tool, self._caller)
        if not self._may_write and not is_read_only(found.definition):
            raise LedgerError(f"{found.name} is not marked read-only, so it was not called. Use script_run_write.")
        ready = await self._ready(found, each)
        await self._check_routes(found, read.union(*(one.sources for one in ready)))
        return await self._send_all(found, ready) if is_several else await self._send(found, ready[0])

    def history(self) -> str:
        """For an error, so that the model repeats nothing that has been done."""
        counts = Counter((sent.shown, sent.outcome) for sent in self._sent)
        lines = [
            f"{shown}: {outcome}" + (f" ({count} calls)" if count > 1 else "")
            for (shown, outcome), count in counts.items()
        ]
        if len(lines) > _MOST_LISTED:
            half = _MOST_LISTED // 2
            outcomes = Counter(outcome for _, outcome in list(counts)[half:-half])
            lines[half:-half] = [f"({', '.join(f'{count} more {outcome}' for outcome, count in outcomes.items())})"]
        return "\n".join(["Calls already sent:", *lines]) if lines else ""

    async def _ready(self, tool: UpstreamTool, each: list[Any]) -> list[_Ready]:
        if is_small(each) and not has_pointers(each):
            return self._prepare_all(tool, each)
        return await asyncio.to_thread(self._prepare_all, tool, each)

    def _prepare_all(self, tool: UpstreamTool, each: list[Any]) -> list[_Ready]:
        """All before any is sent, so that a mistake in the last does not leave the job half done."""
        room = largest_value(self._policy)
        check_size(written_size(each, room), "What the call sends", self._policy)
        return [self._prepare(tool, given, room // len(each)) for given in each]

    def _prepare(self, tool: UpstreamTool, given: Any, room: int) -> _Ready:
        if not isinstance(given, dict):
            raise LedgerError("call() takes a dict of arguments, or a list of dicts to make several calls at once.")
        try:
            given = json.loads(json.dumps(given, allow_nan=False))
        except (TypeError, ValueError, RecursionError) as error:
            raise LedgerError(f"Not sent: the arguments are not JSON. {error}") from None
        given = parse_json_strings(given, tool.definition["inputSchema"])
        target = Target(tool.name, tool.upstream, mere_text=self._reads.mere_text)
        arguments, ids = loaded_arguments(given, self._caller, target, room)
        sources = [source for id in ids for source in sources_of(id, self._caller)]
        self._reads.add_sources(sources)  # an error or a reply may repeat what a pointer carried
        check_arguments(tool.name, tool.definition, arguments)
        return _Ready(arguments, sources, _shown(tool, given))

    async def _check_routes(self, tool: UpstreamTool, sources: set[Source]) -> None:
        routes = self._caller.policy.spill
        foreign = {source for source in sources if not source.may_go_to(tool.name, tool.upstream, routes)}
        if not foreign:
            return
        async with self._asking:
            names = sorted({source.name for source in foreign if (source, tool.name) not in self._approved})
            if not names:
                return
            if tool.name not in self._refused:
                with self._stop_clock():
                    answer = await self._caller.upstreams.user_allows(names, tool.name)
                if answer:
                    self._approved |= {(source, tool.name) for source in foreign}
                    return
                self._refused[tool.name] = answer
        why = route_advice(names, tool.name) if self._refused[tool.name] is None else "The user did not agree."
        raise LedgerError(
            f"Not sent to {tool.name}: the script has data from another server ({', '.join(names)}). {why}"
        )

    async def _send_all(self, tool: UpstreamTool, ready: list[_Ready]) -> list[str]:
        """A failure stops none of the others, so that it is known which have run."""
        size = 0

        async def send(one: _Ready) -> str:
            nonlocal size
            text = await self._send(tool, one)
            size += len(text)
            check_size(size, "The text of these calls", self._policy)
            return text

        outcomes = await asyncio.gather(*map(send, ready), return_exceptions=True)
        for number, outcome in enumerate(outcomes):
            if isinstance(outcome, LedgerError):
                raise LedgerError(f"args[{number}]: {outcome}")
            if isinstance(outcome, BaseException):
                raise outcome
        return list(map(str, outcomes))

    async def _send(self, tool: UpstreamTool, ready: _Ready) -> str:
        async with self._slots:
            sent = _Sent(ready.shown)
            self._sent.append(sent)
            try:
                result = await self._caller.upstreams.fetch(tool.name, ready.arguments, largest_value(self._policy))
            finally:  # an error is the upstream's text too
                self._reads.add_sources([Source((Maker(tool.upstream, tool.name),))])
            sent.outcome = "failed" if result.get("isError") else "ran"
            text = await work_on(result, partial(self._text_of, result, tool.name))
        if result.get("isError"):
            raise LedgerError(f"{tool.name} failed: {text}")
        return text

    def _text_of(self, result: Json, tool: str) -> str:
        text = result_text(result, tool, self._reads, self._caller)
        check_text(text, f"The result of {tool}")
        self._reads.add_text(text)
        enter_kept_in_script(self._caller, tool, text)
        return text


def _shown(tool: UpstreamTool, arguments: Json) -> str:
    """Which of its calls have run matters only for a tool that writes."""
    if is_read_only(tool.definition):
        return tool.name
    short = {name: clip(value, _SHOWN_VALUE) if isinstance(value, str) else value for name, value in arguments.items()}
    return f"{tool.name} {clip(to_json(short), _SHOWN_ARGUMENTS)}"
