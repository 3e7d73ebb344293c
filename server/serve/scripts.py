"""A script's calls through `serve`, and the questions that it has for the host on the way.

A stateless host is asked by ending its request, which it then repeats with the answers. The script is kept waiting
meanwhile and goes on from where it was, so that none of its calls runs twice.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.server.serve.audience import Audience
from ctxledger.server.serve.forward import MOST_ROUNDS, POLL_SECONDS
from ctxledger.server.serve.offers import Offer
from ctxledger.server.serve.request import HostRequest
from ctxledger.server.serve.tool_call import CallingScript, ServedCall
from ctxledger.server.upstream import consent
from ctxledger.server.wire import revisions
from ctxledger.server.wire.messages import RpcError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.jsonvalues import Json, dig

_STATE_PREFIX = "ctxledger/script/"


class _Asking(NamedTuple):
    questions: Json
    answers: asyncio.Future[Json]


class ScriptHost:
    """The host, as one script reaches it."""

    def __init__(self, request: HostRequest) -> None:
        self.request = request  # the latest, if the host has repeated it
        self.waiting: asyncio.Queue[_Asking] = asyncio.Queue()

    async def fetch(self, find: Callable[[], Offer], arguments: Json, caller: Caller, most_bytes: int) -> Json:
        """A call's final result, unguarded."""
        params: Json = {"arguments": arguments}
        script = CallingScript(most_bytes, self._ask_by_returning)
        for _ in range(MOST_ROUNDS):
            offer = find()  # the policy may have taken the tool away while the user was asked
            try:
                result = await ServedCall(offer, self.request, caller, params, script).result(None)
            except RpcError as error:
                raise LedgerError(f"{offer.path} failed: {error.message}") from None
            questions = revisions.questions_in(result)
            if questions is None:
                return result
            answers: Json = {}
            if questions:
                answers = await self._ask_by_returning(questions)
            else:
                await asyncio.sleep(POLL_SECONDS)
            params = revisions.with_answers(params, result, answers)
        raise LedgerError(f"{offer.path} asked for input {MOST_ROUNDS} times without finishing.")

    async def user_allows(self, sources: list[str], tool: str) -> bool | None:
        if not consent.can_ask(self.request.capabilities):
            return None
        question = _wording(sources, tool)
        try:
            async with asyncio.timeout(consent.ANSWER_SECONDS):
                if self.request.era.asks_by_returning:
                    name = consent.secret()
                    answers = await self._ask_by_returning({name: {"method": consent.ELICIT, "params": question}})
                    answer = answers.get(name)
                else:
                    answer = await self.request.ask(consent.ELICIT, question)
        except (RpcError, TimeoutError):
            return None
        return bool(dig(answer, "action") == "accept")

    def _ask_by_returning(self, questions: Json) -> Awaitable[Json]:
        asking = _Asking(questions, asyncio.get_running_loop().create_future())
        self.waiting.put_nowait(asking)
        return asking.answers


class _Parked(NamedTuple):
    host: ScriptHost
    script: asyncio.Task[str | Exception]
    answers: asyncio.Future[Json]
    expiry: asyncio.TimerHandle


class Scripts:
    """One token's scripts."""

    def __init__(self, audience: Audience) -> None:
        self._audience = audience
        self._parked: dict[str, _Parked] = {}  # by the secret state that the host will repeat

    async def reply(self, request: HostRequest, run: Callable[[ScriptHost], Coroutine[Any, Any, str]]) -> str:
        """Start a script, or go on with the one that the request answers. Raises QuestionError to ask the host."""
        if not request.era.asks_by_returning:
            return await run(ScriptHost(request))
        if state := revisions.state_in(request.params):
            return await self._resume(state, request)
        host = ScriptHost(request)
        return await self._follow(host, self._audience.background(_outcome(run(host))))

    async def _resume(self, state: str, request: HostRequest) -> str:
        parked = self._parked.pop(state, None)
        if not parked:
            raise LedgerError(
                "The answer came too late, or the script is waiting on another replica. Its earlier calls have run, "
                "and it was not started again."
            )
        parked.expiry.cancel()
        parked.host.request = request
        if not parked.answers.done():
            parked.answers.set_result(revisions.inputs(request.params).get("inputResponses", {}))
        return await self._follow(parked.host, parked.script)

    async def _follow(self, host: ScriptHost, script: asyncio.Task[str | Exception]) -> str:
        asking = asyncio.create_task(host.waiting.get())
        try:
            await asyncio.wait([script, asking], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            script.cancel()
            raise
        finally:
            asking.cancel()
        if not script.done():
            raise consent.QuestionError(self._park(host, script, asking.result()))
        if isinstance(outcome := script.result(), Exception):
            raise outcome
        return outcome

    def _park(self, host: ScriptHost, script: asyncio.Task[str | Exception], asking: _Asking) -> Json:
        state = _STATE_PREFIX + consent.secret()
        loop = asyncio.get_running_loop()
        expiry = loop.call_later(consent.ANSWER_SECONDS, lambda: self._parked.pop(state).script.cancel())
        self._parked[state] = _Parked(host, script, asking.answers, expiry)
        return revisions.input_required(asking.questions, state)


def _wording(sources: list[str], tool: str) -> Json:
    """The params of the elicitation. It has none of the model's words."""
    names = " and ".join(map(consent.quoted_name, sources))
    message = f"ctxledger: let a script send data from {names} to {consent.destination(tool, sources)}?"
    return {"message": f"{message} This is for one script.", "requestedSchema": {"type": "object", "properties": {}}}


async def _outcome(script: Awaitable[str]) -> str | Exception:
    """As a value, since a host may never come back for it."""
    try:
        return await script
    except Exception as error:
        return error
