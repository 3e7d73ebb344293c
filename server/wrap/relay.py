"""`wrap`'s routing: everything passes untouched except tool lists, our own tools and oversized results."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.loader import LivePolicy
from ctxledger.policies.paths import data_dir
from ctxledger.server.upstream import consent
from ctxledger.server.upstream.child import Child
from ctxledger.server.upstream.guard import READ_RESOURCE, Asked, Guard, arguments_of, resource_read
from ctxledger.server.upstream.reader import Editor, Reader, Received
from ctxledger.server.wire import revisions, tasks
from ctxledger.server.wire.lines import Line
from ctxledger.server.wire.messages import CANCELLED, RequestId, as_line, error_reply, id_of, result_reply
from ctxledger.server.wire.outbox import then_close
from ctxledger.server.wire.parsing import guess_id, peek
from ctxledger.server.wire.results import failure_result, run_tool
from ctxledger.server.wire.threads import Workers
from ctxledger.server.wrap.pages import Pages
from ctxledger.server.wrap.questions import Questions
from ctxledger.server.wrap.tool_list import ToolList
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import current_project
from ctxledger.tools.core.tool import Tool
from ctxledger.tools.core.upstreams import Upstreams
from ctxledger.tools.text.jsonvalues import Json, dig

_MOST_OWN_CALLS = 64  # at once


class RelayOptions(NamedTuple):
    guard: Guard
    is_named: bool  # otherwise the name that the upstream gives itself replaces the guard's
    adds_tools: bool


class _Request(NamedTuple):
    method: str
    capabilities: Json  # the host's
    asked: Asked | None = None  # if its reply is guarded
    cursor: Any = None
    era: revisions.Era = revisions.HANDSHAKE

    @property
    def tool(self) -> str:
        return self.asked.tool if self.asked else self.method


_CANCELLED_CALL = _Request("tools/call", {}, Asked("unknown"))  # its late reply is guarded too
_UNKNOWN_TASK = Asked("task")  # one that an earlier process started


def _has_pointers(params: Any) -> bool:
    from ctxledger.tools.spill.pointers import has_pointers  # the tool list is given before this is loaded

    return has_pointers(dig(params, "arguments"))


class Relay:
    streams = True

    def __init__(
        self,
        child: Child,
        policy: LivePolicy,
        options: RelayOptions,
        to_host: Callable[[Iterable[bytes]], None],
        on_end: Callable[[], None],
    ) -> None:
        self.name = options.guard.server
        self.reader: Reader[_Request] = Reader(child, self)
        self.own_calls = Workers(_MOST_OWN_CALLS)
        self._guard = options.guard
        self._is_named = options.is_named
        self._has_seen_result = False
        self._policy = policy
        self._to_host = to_host
        self._to_upstream = child.outbox
        self._on_end = on_end
        self._host = "unknown"
        self._capabilities: Json = {}
        self._project = current_project()
        self._home = data_dir()
        self._tools = ToolList(self._home, options.guard.identity, adds_tools=options.adds_tools)
        self._cancellations: dict[RequestId, threading.Event] = {}  # of the calls to our own tools
        self._tasks: dict[str, Asked] = {}  # the call that started each
        self._pages: defaultdict[str, Pages] = defaultdict(Pages)  # by method
        self._questions = Questions(to_host)
        self._consents = consent.Consents()
        # Made once, since every reply needs a caller.
        self._never_cancelled = threading.Event()
        self._no_upstreams = Upstreams()

    def caller(self, cancelled: threading.Event | None = None) -> Caller:
        return Caller(
            policy=self._policy.current(),
            host=self._host,
            project=self._project,
            home=self._home,
            upstreams=self._no_upstreams,
            cancelled=cancelled or self._never_cancelled,
        )

    # From the host

    def from_host(self, line: bytes) -> None:
        try:
            value = json.loads(line)
            messages = value if isinstance(value, list) else [value]
            theirs = [message for message in messages if not self._take(message)]
        except ValueError:
            self._to_upstream.send(line)  # it gives its own parse error
        except RecursionError:
            id = guess_id(Line(line))
            self.reader.forget(id)
            self._to_host(as_line(error_reply(id, "The request is nested too deeply.")))
        else:
            if len(theirs) == len(messages):
                self._to_upstream.send(line)
            elif theirs:
                self._to_upstream.stream(as_line(theirs))

    def _take(self, message: Any) -> bool:
        """Note a message from the host; true if we deal with it, so that it is not passed on."""
        method, params, id = dig(message, "method"), dig(message, "params"), id_of(message)
        if method == CANCELLED:
            return self._cancel(id_of(params, "requestId"))
        if id is None or not isinstance(method, str):
            return self._questions.take(message)
        self._host = revisions.client_name(method, params) or self._host
        if (capabilities := revisions.client_capabilities(method, params)) is not None:
            self._capabilities = capabilities
        era = revisions.era_of_request(params)
        request = _Request(method, self._capabilities, self._asked(method, params), dig(params, "cursor"), era)
        if method == "tools/call" and (tool := self._tools.own.get(request.tool)):
            cancelled = self._cancellations[id] = threading.Event()
            self.own_calls.submit(partial(self._call_own, id, request, tool, params, cancelled))
            return True
        self.reader.expect(id, request)
        if method == "tools/call" and _has_pointers(params):
            self.own_calls.submit(partial(self._send_expanded, request, message))
            return True
        return False

    def _asked(self, method: str, params: Any) -> Asked | None:
        if method == "tools/call":
            return self._tools.call_of(str(dig(params, "name")), arguments_of(params))
        if method == READ_RESOURCE:
            return resource_read(str(dig(params, "uri")))
        if method == tasks.RESULT or method in tasks.GIVE_STATE:
            return self._tasks.get(str(peek(params, "taskId")), _UNKNOWN_TASK)._replace(method=method)
        return None

    def _cancel(self, id: RequestId) -> bool:
        self.reader.forget(id)
        self._questions.withdraw(id)
        cancelled = self._cancellations.get(id)
        if cancelled:
            cancelled.set()
        return cancelled is not None

    def _call_own(self, id: RequestId, request: _Request, tool: Tool, params: Json, cancelled: threading.Event) -> None:
        result = run_tool(tool, params.get("arguments"), self.caller(cancelled))
        self._cancellations.pop(id, None)
        if not cancelled.is_set():
            self._answer(id, request, result)

    def _send_expanded(self, request: _Request, message: Json) -> None:
        id, caller = message["id"], self.caller()
        with ExitStack() as open_spills:
            try:
                params = self._expanded(id, request, message["params"], open_spills)
            except consent.QuestionError as question:
                if self.reader.forget(id):
                    self._answer(id, request, question.result)
                return
            except Exception as error:
                if self.reader.forget(id):
                    self._answer(id, request, failure_result(self._guard.path(request.tool), error, caller))
                return
            if id in self.reader.pending:  # not cancelled meanwhile
                self._to_upstream.stream(then_close(as_line(message | {"params": params}), open_spills.pop_all()))

    def _expanded(self, id: RequestId, request: _Request, params: Json, open_spills: ExitStack) -> Json:
        from ctxledger.tools.spill.pointers import NoRouteError

        guard = self._guard
        params, approved = self._consents.review(guard.identity, params)
        try:
            return guard.with_pointers_expanded(params, self.caller(), approved, open_spills)
        except NoRouteError as unrouted:
            if id not in self.reader.pending:  # cancelled meanwhile
                raise
            question = self._consents.question(unrouted, guard.identity, params, request.era, request.capabilities)
            approved = consent.approval(unrouted, self._questions.ask(id, question))
        return guard.with_pointers_expanded(params, self.caller(), approved, open_spills)

    def _answer(self, id: RequestId, request: _Request, result: Json) -> None:
        self._to_host(as_line(result_reply(id, revisions.marked_complete(request.era, result))))

    # From the upstream, through the reader

    def max_message(self) -> int:
        return self._policy.current().spill.max_message

    def editor(self, request: _Request | None, size: int) -> Editor | None:
        request = request or _CANCELLED_CALL
        may_give_name = request.method in revisions.GREETINGS or not self._has_seen_result
        if may_give_name and not self._is_named:
            return partial(self._learn_name_and_edit, request, size)
        return self._named_editor(request, size)

    def task_editor(self, notification: Json, size: int) -> Editor | None:
        asked = self._asked(tasks.CHANGED, notification.get("params"))
        return self._guard.editor(asked, self.caller(), size) if asked else None

    def _named_editor(self, request: _Request, size: int) -> Editor | None:
        if request.asked:
            return self._guard.editor(request.asked, self.caller(), size)
        if request.method.endswith("/list"):
            return partial(self._edit_list, request)
        return None

    def _learn_name_and_edit(self, request: _Request, size: int, reply: Json) -> Json:
        """An upstream names itself in answer to a greeting or, since that is optional, in its first result."""
        if "result" in reply and reply["result"].kind == b"{":
            about = {key: span.load() for key, span in reply["result"].members() if key in ("serverInfo", "_meta")}
            if name := revisions.server_name(about):
                self.name = name
                self._guard = self._guard._replace(server=name)
                self._is_named = True
            self._has_seen_result = True
        editor = self._named_editor(request, size)
        return editor(reply) if editor else reply

    def _edit_list(self, request: _Request, reply: Json) -> Json:
        reply = self._pages[request.method].without_loop(request.cursor, reply)
        result = peek(reply, "result") if request.method == "tools/list" else None
        if not isinstance(result, dict) or not isinstance(result.get("tools"), list):
            return reply
        policy, is_first = self._policy.current(), request.cursor is None
        tools = self._tools.page(result["tools"], self._guard, policy, request.capabilities, is_first=is_first)
        return reply | {"result": result | {"tools": tools}}

    def _note_task(self, request: _Request | None, reply: Json) -> None:
        if request and request.method == "tools/call" and (id := tasks.started_by(reply.get("result"))):
            self._tasks[id] = request.asked or _UNKNOWN_TASK
            if len(self._tasks) > tasks.MOST_REMEMBERED:
                self._tasks.pop(next(iter(self._tasks)), None)

    def deliver(self, received: Received[_Request]) -> None:
        for request, message in zip(received.requests, received.messages, strict=True):
            self._note_task(request, message)
        if received.original:
            self._to_host([received.original])
        elif received.is_batch:
            self._to_host(as_line(received.messages))
        else:
            for message in received.messages:
                self._to_host(as_line(message))

    def fail(self, id: RequestId, request: _Request, reason: str) -> None:
        if request.method == "tools/call":  # as a result, which hosts show to the model
            self._answer(id, request, failure_result(request.tool, LedgerError(reason), self.caller()))
        else:
            self._to_host(as_line(error_reply(id, reason)))

    def ended(self, status: int) -> None:
        self._on_end()
