"""What `serve` sends to an OpenTelemetry collector. All that a caller supplies has the canary in it."""

import os
import subprocess
import sys
from contextlib import closing, suppress

import anyio
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ErrorData, Implementation
from support.commands import CTXLEDGER, FIXTURES, SCRIPTED, WRAP, posix_only, scratch_environment, upstream
from support.replies import pointer
from support.sdk_client import MODES, call_text
from support.waiting import listener
from support.web import WEB, async_client

pytest.importorskip("opentelemetry.exporter.otlp.proto.http")

from opentelemetry.proto.trace.v1.trace_pb2 import Span
from support.collector import Collector, attributes

CANARY = "canary"
TRACE, PARENT = "ab" * 16, "cd" * 8
HEADERS = {"Authorization": f"Bearer {CANARY}-token"}
POLICY = {
    "upstreams": {
        "echo": upstream([sys.executable, str(FIXTURES / "echo_upstream.py")]),
        "odd": upstream(SCRIPTED),
    },
    "catalog": {"expose": "all"},
    "memory": {"model": "none"},
    "http": {"tokens": {f"{CANARY}-person": {"token": f"{CANARY}-token", "upstreams": ["*"]}}},
}


async def refuse(*_):
    return ErrorData(code=-32603, message=CANARY)


async def use(url, era):
    async with async_client(headers=HEADERS, timeout=60) as http:
        transport, info = streamable_http_client(url, http_client=http), Implementation(name=CANARY, version=CANARY)
        async with Client(transport, mode=MODES[era], client_info=info, elicitation_callback=refuse) as client:
            notice = await call_text(client, "echo/look", text=f"{CANARY} line\n", times=20_000)
            assert CANARY in await call_text(client, "spill_read", id=pointer(notice), grep=CANARY)
            assert CANARY in await call_text(client, "spill_read", id=f"spill://{CANARY}")
            await call_text(client, "memory_write", text=CANARY, key=CANARY, tags=[CANARY])
            assert CANARY in await call_text(client, "memory_search", query=CANARY)
            context = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": f"a={CANARY}", "baggage": f"a={CANARY}"}
            await client.call_tool("current_time", {}, meta=context)
            for failing in (client.call_tool(CANARY), client.get_prompt(CANARY), client.read_resource(f"a://{CANARY}")):
                with suppress(MCPError):
                    await failing
            for code in (-32123, -32124):
                with suppress(MCPError):
                    await client.call_tool("odd/other", {"error": {"code": code, "message": CANARY}})
            if era == "handshake":  # in which the SDK would make a span of the question, with the host's refusal
                with suppress(MCPError):
                    await client.call_tool("odd/do", {"ask": CANARY})


def send_an_unknown_method(url):
    version = "2026-07-28"
    meta = {"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {}}
    headers = {"Mcp-Protocol-Version": version, "Mcp-Method": CANARY, "Accept": "application/json, text/event-stream"}
    message = {"jsonrpc": "2.0", "id": CANARY, "method": CANARY, "params": {"_meta": meta}}
    WEB.post(url, json=message, headers=HEADERS | headers)


@pytest.fixture(scope="module")
def received(tmp_path_factory):
    """The collector, after a server has been used in both eras and stopped."""
    with closing(Collector()) as collector:
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_SERVICE_NAME": "team"}
        environment = scratch_environment(tmp_path_factory.mktemp("telemetry"), POLICY) | variables
        with listener(*CTXLEDGER, "serve", "--transport", "http", "--port", env=environment) as (port, process):
            url = f"http://127.0.0.1:{port}/mcp"
            WEB.post(url, headers={"Authorization": f"Bearer {CANARY}-wrong"}, timeout=60)
            for era in MODES:
                anyio.run(use, url, era)
            send_an_unknown_method(url)
            process.terminate()
            process.wait()
        yield collector


def spans_named(collector, name, kind=Span.SPAN_KIND_SERVER):
    return [span for span in collector.spans() if (span.name, span.kind) == (name, kind)]


@posix_only
class TestWhatIsSent:
    def test_nothing_that_a_caller_supplied_is_sent(self, received):
        assert b"memory_write" in received.everything()
        assert CANARY.encode() not in received.everything()

    def test_a_call_is_a_span_by_the_conventions(self, received):
        assert attributes(spans_named(received, "tools/call echo/look")[-1]) == {
            "mcp.method.name": "tools/call",
            "mcp.protocol.version": "2026-07-28",
            "network.transport": "tcp",
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "echo/look",
        }

    def test_the_wait_for_an_upstream_is_a_child_span(self, received):
        call = spans_named(received, "tools/call echo/look")[-1]
        wait = spans_named(received, "tools/call echo/look", Span.SPAN_KIND_CLIENT)[-1]
        assert (wait.trace_id, wait.parent_span_id) == (call.trace_id, call.span_id)
        assert (
            call.start_time_unix_nano < wait.start_time_unix_nano <= wait.end_time_unix_nano < call.end_time_unix_nano
        )
        assert attributes(wait) == {
            "mcp.method.name": "tools/call",
            "ctxledger.upstream": "echo",
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "echo/look",
        }

    @pytest.mark.parametrize("kind", [Span.SPAN_KIND_SERVER, Span.SPAN_KIND_CLIENT])
    def test_made_up_error_codes_make_no_new_series(self, received, kind):
        spans = spans_named(received, "tools/call odd/other", kind)
        assert {attributes(span)["error.type"] for span in spans} == {"_OTHER"}

    def test_a_span_joins_the_hosts_trace(self, received):
        spans = spans_named(received, "tools/call current_time")
        assert {(span.trace_id.hex(), span.parent_span_id.hex()) for span in spans} == {(TRACE, PARENT)}

    @pytest.mark.parametrize(
        ("name", "kind"),
        [("tools/call spill_read", "tool_error"), ("tools/call _OTHER", "-32602"), ("_OTHER", "-32601")],
    )
    def test_a_failure_has_a_kind(self, received, name, kind):
        span = spans_named(received, name)[-1]
        assert attributes(span)["error.type"] == kind
        assert span.status.code == span.status.STATUS_CODE_ERROR

    def test_each_message_is_timed(self, received):
        messages = [span for span in received.spans() if span.kind == Span.SPAN_KIND_SERVER]
        assert sum(point.count for point in received.points("mcp.server.operation.duration")) == len(messages)

    @pytest.mark.parametrize(
        ("name", "wanted", "count"),
        [
            ("ctxledger.http.responses", {"http.response.status_code": 401}, 1),
            ("ctxledger.events", {"ctxledger.event.kind": "spill"}, 2),
        ],
    )
    def test_refusals_and_spills_are_counted(self, received, name, wanted, count):
        assert [point.as_int for point in received.points(name) if attributes(point) == wanted] == [count]

    def test_the_service_can_be_renamed(self, received):
        assert attributes(received.last_metrics().resource)["service.name"] == "team"


@pytest.fixture
def collector():
    with closing(Collector()) as collector:
        yield collector


def log_of(command, **variables):
    """Of a process that gets one message. It names each module that was imported."""
    ping = b'{"jsonrpc":"2.0","id":1,"method":"ping"}\n'
    environment = os.environ | variables | {"PYTHONPROFILEIMPORTTIME": "1"}
    return subprocess.run([*CTXLEDGER, *command], input=ping, env=environment, capture_output=True, check=True).stderr


def test_nothing_is_loaded_unless_it_is_configured():
    log = log_of(["serve"])
    assert b"ctxledger.server.sdk.telemetry" in log
    assert b"opentelemetry.sdk" not in log


def test_wrap_loads_nothing_even_if_it_is_configured(collector):
    assert b"opentelemetry" not in log_of(WRAP, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)


def test_one_signal_can_be_turned_off(collector):
    log_of(["serve"], OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, OTEL_TRACES_EXPORTER="none")
    assert collector.spans() == []
    assert attributes(collector.points("mcp.server.operation.duration")[0])["network.transport"] == "pipe"


@pytest.mark.parametrize(
    ("variables", "warning"),
    [
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, b"its only protocol is http/protobuf"),
        ({"OTEL_BSP_MAX_QUEUE_SIZE": "-1"}, b"an OTEL_ variable is wrong"),
        ({"OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER": "absent"}, b"an OTEL_ variable is wrong"),
        ({"OTEL_PROPAGATORS": "b3", "OTEL_SDK_DISABLED": "true"}, b""),
    ],
)
def test_serve_runs_and_sends_nothing_if_it_is_disabled_or_set_wrongly(collector, variables, warning):
    assert warning in log_of(["serve"], OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **variables)
    assert collector.everything() == b""
