"""`wrap`'s routing: everything passes untouched except tool lists, our own tools and oversized results."""

import json
import re
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any, NamedTuple

from ctxledger.policies.errors import warn
from ctxledger.policies.loader import LivePolicy
from ctxledger.policies.paths import data_dir
from ctxledger.server.upstream.guard import guard_reply, has_widget, prepare, without_output_schema
from ctxledger.server.wire.lines import Line, start, then_close
from ctxledger.server.wire.messages import (
    CLIENT_KEY,
    SERVER_KEY,
    VERSION_KEY,
    as_line,
    check_nesting,
    envelopes,
    error_reply,
    failure_result,
    guess_id,
    id_of,
    looks_like_reply,
    reply_id,
    run_tool,
    salvage,
)
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import current_project
from ctxledger.tools.spill.pointers import expand_pointers, has_pointers
from ctxledger.tools.spill.tools import SPILL_TOOLS
from ctxledger.tools.text.files import write_atomically
from ctxledger.tools.text.jsonvalues import Json, dig

Send = Callable[[Iterable[bytes]], None]
_ALWAYS_SMALL = 100  # bytes; no policy can set a limit below this
_GUARDED = ("tools/call", "tasks/result")
_MOST_WORKERS = 4


class _Request(NamedTuple):
    method: str
    tool: str = ""
    first_page: bool = True


_UNKNOWN = _Request("tools/call", "unknown")  # a late reply to a cancelled call is guarded too


class Relay:
    def __init__(
        self,
        policy: LivePolicy,
        to_host: Send,
        to_upstream: Send,
        *,
        name: str,
        named: bool,
        upstream: str,
        tools: bool,
    ) -> None:
        """`name` is the server's name in rules. Unless `named`, the name that the upstream gives replaces it."""
        self._policy = policy
        self._to_host, self._to_upstream = to_host, to_upstream
        self._name, self._named, self._upstream = name, named, upstream
        self._tools = {tool.name: tool for tool in SPILL_TOOLS if tools}
        self._host = "unknown"
        self._project, self._home = current_project(), data_dir()
        self._widgets: set[str] | None = None
        self._widget_file = self._home / "catalog" / f"{upstream}.widgets"
        self._pending: dict[Any, _Request] = {}
        self._running: dict[Any, threading.Event] = {}
        self._workers: set[object] = set()
        self._slots = threading.Semaphore(_MOST_WORKERS)
        self._never = threading.Event()

    @property
    def working(self) -> bool:
        return bool(self._workers)

    @property
    def waiting(self) -> bool:
        return bool(self._pending)

    def prepare(self) -> None:
        prepare(self._caller())

    def max_message(self) -> int:
        return self._policy.current().spill.max_message

    def from_host(self, data: bytes) -> None:
        try:
            message = json.loads(data)
            batch = message if isinstance(message, list) else [message]
            rest = [each for each in batch if not self._take(each)]
        except ValueError:  # the upstream gives its own parse error
            batch = rest = []
        except RecursionError:
            self._pending.pop(id := guess_id(Line(data)), None)
            self._to_host(as_line(error_reply(id, "The request is nested too deeply.")))
            return
        if len(rest) == len(batch):
            self._to_upstream((data,))
        elif rest:
            self._to_upstream(as_line(rest))

    def from_upstream(self, line: Line) -> None:
        if line.data is not None and self._passes(line.data):
            self._to_host((line.data,))
        elif not line.head.strip() and line.data is not None:
            return
        elif looks_like_reply(line) and line.size > 4096:
            self._work(lambda: self._inspect(line))
        else:  # notifications keep their order
            self._inspect(line)

    def refuse(self, line: Line) -> None:
        self._fail(reply_id(line), f"The upstream's reply {line.refused} (spill.max_message). Ask for less.")

    def fail_pending(self, reason: str) -> None:
        for id in list(self._pending):
            self._fail(id, reason)

    def _fail(self, id: Any, reason: str) -> None:
        if self._pending.pop(id, None):
            self._to_host(as_line(error_reply(id, reason)))

    def _caller(self, cancelled: threading.Event | None = None) -> Caller:
        policy, cancelled = self._policy.current(), cancelled or self._never
        return Caller(policy=policy, host=self._host, project=self._project, home=self._home, cancelled=cancelled)

    def _work(self, job: Callable[[], None]) -> None:
        def run() -> None:
            try:
                job()
            finally:
                self._workers.discard(job)

        self._workers.add(job)
        start(run)

    def _take(self, message: Any) -> bool:
        """Note a message from the host; true if it is ours to answer."""
        method, params, id = dig(message, "method"), dig(message, "params"), id_of(message)
        if method == "notifications/cancelled":
            target = id_of({"id": dig(params, "requestId")})
            self._pending.pop(target, None)
            if event := self._running.get(target):
                event.set()
            return event is not None
        if id is None or not isinstance(method, str):
            return False
        client = dig(params, "clientInfo") if method == "initialize" else dig(params, "_meta", CLIENT_KEY)
        if client and isinstance(name := dig(client, "name"), str):
            self._host = name
        tool = str(dig(params, "name") or "task")
        if method == "tools/call" and tool in self._tools:
            caller = self._caller(self._running.setdefault(id, threading.Event()))
            self._work(lambda: self._answer(id, params, run_tool(self._tools[tool], params.get("arguments"), caller)))
            return True
        self._pending[id] = _Request(method, tool, not dig(params, "cursor"))
        if method == "tools/call" and has_pointers(dig(params, "arguments")):
            self._work(lambda: self._forward_expanded(message, f"{self._name}/{tool}"))
            return True
        return False

    def _forward_expanded(self, message: Json, tool: str) -> None:
        id, params, caller = message["id"], message["params"], self._caller()
        with ExitStack() as spills:
            try:
                arguments = expand_pointers(params["arguments"], caller, tool, self._upstream, spills)
            except Exception as error:
                if self._pending.pop(id, None):
                    self._answer(id, params, failure_result(tool, error, caller))
                return
            if id in self._pending:  # not cancelled meanwhile
                line = as_line(message | {"params": params | {"arguments": arguments}})
                self._to_upstream(then_close(line, spills.pop_all()))

    def _answer(self, id: Any, params: Json, result: Json) -> None:
        if dig(params, "_meta", VERSION_KEY):
            result["resultType"] = "complete"
        if not self._running.pop(id, self._never).is_set():
            self._to_host(as_line({"jsonrpc": "2.0", "id": id, "result": result}))

    def _passes(self, data: bytes) -> bool:
        """The quick way for a short, well-formed message that needs no change."""
        try:
            message = json.loads(data.decode())
        except (ValueError, RecursionError):
            return False
        if not isinstance(message, dict) or not data.endswith(b"\n"):
            return False
        if "method" in message:
            return True
        if "result" not in message and "error" not in message:
            return False
        request = self._pending.get(id := id_of(message), _UNKNOWN)
        self._learn_name(request, message.get("result"))
        if request.method == "tools/list":
            return False
        if request.method in _GUARDED and len(data) > _ALWAYS_SMALL:
            limits = self._caller().limits(f"{self._name}/{request.tool}")
            if len(data) > min(limits):
                return False
        self._pending.pop(id, None)
        return True

    def _learn_name(self, request: _Request, result: Any) -> None:
        if not self._named:
            server = dig(result, "serverInfo") if request.method == "initialize" else dig(result, "_meta", SERVER_KEY)
            if server and isinstance(name := dig(server, "name"), str):
                self._name, self._named = name, True

    def _inspect(self, line: Line) -> None:
        with closing(line), self._slots:
            try:
                messages = envelopes(line)
                if not messages or not all({"method", "result", "error"} & each.keys() for each in messages):
                    raise ValueError("it is not JSON-RPC")
                changed = [self._change(message) for message in messages]
                check_nesting(changed)
            except Exception as error:
                warn(f"{self._name} wrote a line that cannot be relayed ({error}): {line.head[:200]!r}")
                if rest := salvage(line):
                    self._work(partial(self._inspect, rest))
                if not rest or reply_id(rest) != reply_id(line):
                    self._fail(reply_id(line), f"The upstream's reply cannot be read: {error}.")
                return
            if all(new is old for new, old in zip(changed, messages, strict=True)) and _is_clean(line.data):
                self._to_host((line.data or b"",))
            else:
                for each in [changed] if re.match(rb"\s*\[\s*\{", line.head) else changed:
                    self._to_host(as_line(each))
            for message in messages:
                if "method" not in message:
                    self._pending.pop(id_of(message), None)

    def _change(self, message: Json) -> Json:
        if "method" in message:
            return message
        request = self._pending.get(id_of(message), _UNKNOWN)
        if request.method in _GUARDED:
            tool, widget = f"{self._name}/{request.tool}", request.tool in self._known_widgets()
            return guard_reply(message, self._caller(), tool, self._upstream, widget=widget)
        if request.method in ("tools/list", "initialize", "server/discover") and "result" in message:
            result = message["result"].load()
            self._learn_name(request, result)
            if request.method == "tools/list" and isinstance(tools := dig(result, "tools"), list):
                return message | {"result": result | {"tools": self._tool_list(tools, request.first_page)}}
        return message

    def _known_widgets(self) -> set[str]:
        """Saved, because a host that has cached the tool list may call without asking for it again."""
        if self._widgets is None:
            self._widgets = set()
            with suppress(OSError, ValueError):
                self._widgets = set(json.loads(self._widget_file.read_bytes()))
        return self._widgets

    def _tool_list(self, tools: list[Any], first_page: bool) -> list[Any]:
        policy, listed = self._policy.current().spill, []
        widgets = set(self._known_widgets())
        for tool in tools:
            name = str(dig(tool, "name"))
            if name in self._tools:
                if not first_page:
                    continue
                del self._tools[name]  # the upstream has its own
            (widgets.add if has_widget(tool) else widgets.discard)(name)
            keeps = not isinstance(tool, dict) or policy.rule_for(f"{self._name}/{name}").spill == "never"
            listed.append(tool if keeps else without_output_schema(tool))
        if widgets != self._widgets:
            self._widgets = widgets
            with suppress(OSError):
                write_atomically(self._widget_file, json.dumps(sorted(widgets)).encode())
        return listed + [tool.listing() for tool in self._tools.values() if first_page]


def _is_clean(data: bytes | None) -> bool:
    try:
        return data is not None and data.endswith(b"\n") and bool(json.loads(data.decode()))
    except (ValueError, RecursionError):
        return False
