"""The spans and metrics of `serve`, named by OpenTelemetry's conventions for MCP.

No text from a caller is recorded. Each value is a number, a word from a fixed list, or the name of a tool or an
upstream that exists.
"""

import asyncio
import time
from collections.abc import Awaitable
from functools import partial
from typing import Any

import mcp_types
from mcp import MCPError
from mcp.server.context import CallNext, ServerRequestContext
from mcp_types.methods import SPEC_CLIENT_METHODS, SPEC_CLIENT_NOTIFICATION_METHODS
from mcp_types.version import KNOWN_PROTOCOL_VERSIONS
from opentelemetry.context import Context
from opentelemetry.metrics import Meter
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from pydantic import ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ctxledger.policies.errors import LedgerError
from ctxledger.server.serve.catalog import Catalog
from ctxledger.server.serve.toolset import TOOL_NAMES
from ctxledger.server.serve.waiting import SentRequest, wait_observer
from ctxledger.server.wire import tasks
from ctxledger.server.wire.messages import INTERNAL_ERROR, INVALID_PARAMS, RpcError
from ctxledger.server.wire.revisions import HANDSHAKE
from ctxledger.tools.core import ledger
from ctxledger.tools.text.jsonvalues import Json, dig
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import clip

Attributes = dict[str, str]

_OTHER = "_OTHER"  # the conventions' word for a value outside the list
_TASK_METHODS = {tasks.GET, tasks.RESULT, tasks.CANCEL, tasks.UPDATE, tasks.LIST}
_METHODS = SPEC_CLIENT_METHODS | SPEC_CLIENT_NOTIFICATION_METHODS | _TASK_METHODS
# A host or an upstream may send any other number, and each would be one more series for each tool.
_KNOWN_CODES = {
    mcp_types.PARSE_ERROR,
    mcp_types.INVALID_REQUEST,
    mcp_types.METHOD_NOT_FOUND,
    mcp_types.INVALID_PARAMS,
    mcp_types.INTERNAL_ERROR,
    mcp_types.CONNECTION_CLOSED,
    mcp_types.REQUEST_TIMEOUT,
    mcp_types.HEADER_MISMATCH,
    mcp_types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    mcp_types.UNSUPPORTED_PROTOCOL_VERSION,
    mcp_types.URL_ELICITATION_REQUIRED,
    HANDSHAKE.resource_not_found,
}
_MOST_TOOLS = 500  # each is a series in the metrics, for as long as the process runs
_LONGEST_TOOL_NAME = 128
_BUCKETS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)  # seconds, as the conventions advise


class Instruments:
    def __init__(self, tracer: Tracer, meter: Meter) -> None:
        self._tracer = tracer
        self._upstream_tools: set[str] = set()
        self._durations = meter.create_histogram(
            "mcp.server.operation.duration", "s", "The time to answer", explicit_bucket_boundaries_advisory=_BUCKETS
        )
        self._responses = meter.create_counter("ctxledger.http.responses", "{response}", "Refusals included")
        self._events = meter.create_counter("ctxledger.events", "{event}", "Spills, read-backs and other events")
        self._whole = meter.create_counter("ctxledger.tokens.whole", "{token}", "What the model would have got")
        self._sent = meter.create_counter("ctxledger.tokens.sent", "{token}", "What the model got")
        ledger.observers.append(self._count_event)

    def close(self) -> None:
        ledger.flush()
        ledger.observers.remove(self._count_event)

    async def observe(self, catalog: Catalog, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> Any:
        """Middleware, once it is given the caller's catalog."""
        began, failure = time.perf_counter(), {}
        span = self._tracer.start_span(_method(ctx.method), _parent(ctx), SpanKind.SERVER)
        observing = wait_observer.set(partial(self._observe_wait, catalog, span))
        try:
            result = await call_next(ctx)
            failure = _failure_in(result)
            return result
        except BaseException as error:
            failure = _failure(error)
            raise
        finally:
            wait_observer.reset(observing)
            attributes = _request(ctx) | failure
            if ctx.method == "tools/call":  # only at the end, since the call may have been what listed its upstream
                attributes |= _tool_call(self._tool(dig(ctx.params, "name"), catalog))
            _end(span, attributes)
            self._durations.record(time.perf_counter() - began, attributes)

    async def _observe_wait(self, catalog: Catalog, parent: Span, sent: SentRequest, coming: Awaitable[Json]) -> Json:
        began, method = time.time_ns(), _method(sent.method)
        span = self._tracer.start_span(method, set_span_in_context(parent), SpanKind.CLIENT, start_time=began)
        attributes = {"mcp.method.name": method, "ctxledger.upstream": sendable(sent.upstream)}
        if method == "tools/call":
            attributes |= _tool_call(self._tool(f"{sent.upstream}/{sent.name}", catalog))
        try:
            result = await coming
            attributes |= _failure_in(result)
            return result
        except BaseException as error:
            attributes |= _failure(error)
            raise
        finally:
            ended = sent.replied_at or time.time_ns()
            _end(span, attributes, max(ended, began))  # a reply may come while the host is being asked a question

    def counting_responses(self, app: ASGIApp) -> ASGIApp:
        """A request that is refused for its token, or for a limit, never becomes an MCP message."""

        async def counting(scope: Scope, receive: Receive, send: Send) -> None:
            async def count_and_send(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self._responses.add(1, {"http.response.status_code": int(message["status"])})
                await send(message)

            await app(scope, receive, count_and_send)

        return counting

    def _count_event(self, event: ledger.Event) -> None:
        attributes = {"ctxledger.event.kind": event.kind}
        self._events.add(1, attributes)
        self._whole.add(event.whole, attributes)
        self._sent.add(event.sent, attributes)

    def _tool(self, name: object, catalog: Catalog) -> str:
        if not isinstance(name, str):
            return _OTHER
        if name in TOOL_NAMES:
            return name
        offer = catalog.named("tools").find(name)
        if not offer:
            return _OTHER
        path = sendable(clip(offer.path, _LONGEST_TOOL_NAME))
        if len(self._upstream_tools) < _MOST_TOOLS:
            self._upstream_tools.add(path)
        return path if path in self._upstream_tools else _OTHER


def _end(span: Span, attributes: Attributes, moment: int | None = None) -> None:
    if tool := attributes.get("gen_ai.tool.name"):
        span.update_name(f"tools/call {tool}")
    if "error.type" in attributes:
        span.set_status(StatusCode.ERROR)
    span.set_attributes(attributes)
    span.end(moment)


def _method(name: str) -> str:
    return name if name in _METHODS else _OTHER


def _tool_call(tool: str) -> Attributes:
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}


def _request(ctx: ServerRequestContext[Any, Any]) -> Attributes:
    return {
        "mcp.method.name": _method(ctx.method),
        "mcp.protocol.version": ctx.protocol_version if ctx.protocol_version in KNOWN_PROTOCOL_VERSIONS else _OTHER,
        "network.transport": "pipe" if ctx.request is None else "tcp",
    }


def _parent(ctx: ServerRequestContext[Any, Any]) -> Context:
    """From `traceparent` alone, which is two ids. `tracestate` and `baggage` are free text."""
    parent = dig(ctx.params, "_meta", "traceparent")
    return TraceContextTextMapPropagator().extract({"traceparent": parent} if isinstance(parent, str) else {})


def _failure_in(result: Any) -> Attributes:
    return {"error.type": "tool_error"} if dig(result, "isError") is True else {}


def _failure(error: BaseException) -> Attributes:
    if isinstance(error, asyncio.CancelledError):
        return {"error.type": "cancelled"}
    if isinstance(error, LedgerError):  # an upstream has exited, stayed silent or sent what cannot be read
        return {"error.type": "no_reply"}
    code = INTERNAL_ERROR
    if isinstance(error, MCPError | RpcError):
        code = error.code
    elif isinstance(error, ValidationError):
        code = INVALID_PARAMS
    shown = str(code) if code in _KNOWN_CODES else _OTHER
    return {"error.type": shown, "rpc.response.status_code": shown}
