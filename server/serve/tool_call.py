"""One call of an upstream's tool. If that becomes a task which the host cannot follow, it is waited for here."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.server.serve.forward import Expand, Sending, answers_to, forward
from ctxledger.server.serve.known_tasks import Task
from ctxledger.server.serve.offers import Offer
from ctxledger.server.serve.request import HostRequest
from ctxledger.server.serve.tasks import FOLLOWS_TASKS, ask_about
from ctxledger.server.upstream.guard import Asked, arguments_of
from ctxledger.server.upstream.link import Link, outcome
from ctxledger.server.wire import apps, tasks
from ctxledger.server.wire.messages import RpcError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.jsonvalues import Json

_POLL_MILLISECONDS = 1000  # unless the upstream suggests another pause
_LEAST_POLL_MILLISECONDS = 50


class CallingScript(NamedTuple):
    room: int  # the bytes of the largest reply that it can take
    ask_by_returning: Callable[[Json], Awaitable[Json]]  # gives a stateless host's answers to these questions


class ServedCall:
    def __init__(
        self, offer: Offer, request: HostRequest, caller: Caller, params: Json, script: CallingScript | None = None
    ) -> None:
        self._script = script
        self._offer = offer
        self._upstream = offer.upstream
        self._request = request
        self._caller = caller
        self._params = params | {"name": offer.item["name"]}
        self._call = Asked(
            offer.item["name"],
            arguments_of(params),
            has_widget=apps.has_widget(offer.item),
            is_for_widget=offer.is_app_only,
            script_room=script.room if script else None,
        )

    async def result(self, expand: Expand | None) -> Json:
        link = await self._upstream.link(self._request.era)
        sending = Sending(partial(self._upstream.guard.editor, self._call, self._caller), expand, link)
        params, support = tasks.not_as_task(self._params), self._offer.task_support
        if link.era.has_sessions:
            if self._request.era.has_sessions and "task" in self._params and support != "forbidden":
                params = self._params
            elif support == "required":
                return await self._send_and_wait(params | {"task": {}}, sending)
        try:
            result = await forward(self._upstream, self._request, params, sending)
        except RpcError as error:
            if not tasks.is_required_by(error):
                raise
            return await self._send_and_wait(params, sending._replace(follows_tasks=True))  # it has not run
        if self._script:  # a script cannot follow a task, even if its host can
            return await self._final(result, link)
        if id := tasks.started_by(result):
            listeners = [self._request.session.notify] if self._request.session else []
            self._upstream.tasks.add(Task(id, link, self._call, listeners), self._caller)
        return result

    async def _send_and_wait(self, params: Json, sending: Sending) -> Json:
        assert sending.link
        return await self._final(await forward(self._upstream, self._request, params, sending), sending.link)

    async def _final(self, result: Json, link: Link) -> Json:
        if id := tasks.started_by(result):
            task = Task(id, link, self._call, [])
            try:
                result = await (self._ask(task, tasks.RESULT) if task.link.era.has_sessions else self._poll(task))
            except BaseException:
                task.link.begin(tasks.CANCEL, {"taskId": id}, FOLLOWS_TASKS)  # nobody else knows of it
                raise
        return tasks.unrelated(result)

    async def _poll(self, task: Task) -> Json:
        answered: set[str] = set()  # a question may still be listed for a while after its answer
        while (state := await self._ask(task, tasks.GET)).get("status") in ("working", "input_required"):
            questions = {key: each for key, each in (state.get("inputRequests") or {}).items() if key not in answered}
            if questions:
                await self._ask(task, tasks.UPDATE, inputResponses=await self._answers_to(questions))
                answered |= questions.keys()
            pause = max(state.get("pollIntervalMs") or _POLL_MILLISECONDS, _LEAST_POLL_MILLISECONDS)
            await asyncio.sleep(pause / 1000)
        if state.get("status") == "cancelled":
            raise LedgerError(f"{self._offer.path} ran as a task, which was cancelled. It may have partly run.")
        return outcome(state) or {}

    async def _answers_to(self, questions: Json) -> Json:
        if self._script and self._request.era.asks_by_returning:
            return await self._script.ask_by_returning(questions)
        return await answers_to(questions, self._upstream, self._request)

    async def _ask(self, task: Task, method: str, **params: Json) -> Json:
        return await ask_about(task, self._upstream, self._request, self._caller, method, params)
