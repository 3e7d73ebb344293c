"""Run Python in a pydantic-monty worker, which has no files, network or environment, and answer its requests."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from importlib.metadata import files
from pathlib import Path
from typing import Any, NamedTuple

import pydantic_monty as monty

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.worker_pool import MOST_RUNNING
from ctxledger.tools.script.source import ScriptSource
from ctxledger.tools.text.unicode import sendable

_SLEEPS = ("system.sleep", "system.async_sleep")
_MOST_REQUESTS = 10**9  # the library must have a limit, but ours is on time
_pools: dict[Path, monty.AsyncMonty] = {}  # by home, so that tokens share no worker and cannot take each other's


class FunctionCall(NamedTuple):
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    start: int  # the byte of the script at which it is written


class ScriptError(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Sandbox:
    """For one run. `answer` does the work of the named `functions`; its LedgerError is raised in the script."""

    def __init__(
        self, source: ScriptSource, functions: Collection[str], answer: Callable[[FunctionCall], Awaitable[Any]]
    ) -> None:
        self._source = source
        self._functions = functions
        self._answer = answer
        self._started: dict[int, asyncio.Task[monty.ExternalSettledResult]] = {}  # what the script will await
        self._waits_at: int | None = None

    @property
    def waiting_line(self) -> int | None:
        """The line at which it waited for us when it was stopped; None if it was computing."""
        return None if self._waits_at is None else self._source.line_at(self._waits_at)

    async def run(self, caller: Caller, on_print: Callable[[str, str], None]) -> Any:
        """The value of the last expression. Cancelling this kills the worker."""
        policy = caller.policy.script
        limits = monty.ResourceLimits(
            max_memory=int(policy.max_memory),
            max_feed_duration_secs=float(policy.timeout),  # ends a busy loop even if the server has been killed
            max_suspensions=_MOST_REQUESTS,
        )
        try:
            async with (await _pool(caller.home)).checkout(limits=limits) as session:
                if self._source.definitions:
                    await session.feed_run(self._source.definitions)
                step = await session.feed_start(self._source.code, print_callback=on_print)
                while not isinstance(step, monty.MontyComplete):
                    step = await self._resume(step)
                return step.output
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            lines = [frame.line for frame in error.traceback() if frame.filename != "<string>"]
            raise ScriptError(error.display("type-msg"), lines[-1] if lines else None) from None
        except monty.MontyError as error:
            raise ScriptError(f"The sandbox stopped: {error}") from None
        finally:
            for task in self._started.values():
                task.cancel()

    async def _resume(self, step: monty.AsyncSnapshot) -> monty.AsyncSnapshot:
        if isinstance(step, monty.AsyncNameLookupSnapshot):
            name = step.variable_name
            return await (step.resume(value=_stand_in(name)) if name in self._functions else step.resume())
        if isinstance(step, monty.AsyncFutureSnapshot):
            waited = {id: self._started[id] for id in step.pending_call_ids}
            await self._wait(step.position, asyncio.wait(waited.values(), return_when=asyncio.FIRST_COMPLETED))
            return await step.resume({id: self._started.pop(id).result() for id in waited if waited[id].done()})
        assert isinstance(step, monty.AsyncFunctionSnapshot)
        if step.function_name not in (_SLEEPS if step.is_os_function else self._functions):
            return await step.resume_auto()  # which refuses, since it has been given nothing
        call = FunctionCall(step.function_name, step.args, step.kwargs, step.position.start)
        if step.allow_eager_await or call.start in self._source.awaited:
            self._started[step.call_id] = asyncio.create_task(self._outcome(call))
            return await step.resume({"future": ...})
        return await step.resume(await self._wait(step.position, self._outcome(call)))

    async def _wait(self, position: monty.SourceRange, work: Awaitable[Any]) -> Any:
        self._waits_at = position.start
        outcome = await work
        self._waits_at = None
        return outcome

    async def _outcome(self, call: FunctionCall) -> monty.ExternalSettledResult:
        try:
            value = await (asyncio.sleep(call.args[0]) if call.name in _SLEEPS else self._answer(call))
        except LedgerError as error:
            return {"exc_type": "RuntimeError", "message": sendable(str(error))}
        return {"return_value": value}


def _stand_in(name: str) -> Callable[[], None]:
    """For a script that uses one of our functions as a value. The sandbox takes only its name."""

    def function() -> None: ...

    function.__name__ = name
    return function


async def _pool(home: Path) -> monty.AsyncMonty:
    """It stays open, since starting a worker takes ten times as long as a short script. Workers end with us."""
    if home not in _pools:
        # Left to itself, the library may take any program called monty from the PATH.
        program = next(file for file in files("pydantic-monty-runtime") or () if file.stem == "monty")
        pool = monty.AsyncMonty(binary_path=str(program.locate()), min_processes=0, max_processes=MOST_RUNNING)
        _pools.setdefault(home, await pool.__aenter__())
    return _pools[home]
