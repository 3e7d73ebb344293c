"""The MCP server for one user: the one on stdio, or the holder of one token."""

import asyncio
import json
from pathlib import Path
from typing import Any

from mcp import MCPError
from mcp.server.context import CallNext, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp_types import INTERNAL_ERROR, ServerCapabilities
from mcp_types.methods import validate_client_request

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.loader import LivePolicy
from ctxledger.policies.model import Policy
from ctxledger.policies.paths import data_dir
from ctxledger.server import VERSION
from ctxledger.server.sdk.session import Request
from ctxledger.server.sdk.stdio import stdio_streams
from ctxledger.server.serve.audience import Audience
from ctxledger.server.serve.calls import Calls
from ctxledger.server.serve.catalog import Catalog
from ctxledger.server.serve.offerings import Offerings, Route
from ctxledger.server.serve.roots import ROOTS
from ctxledger.server.serve.toolset import instructions
from ctxledger.server.upstream.guard import IDLE_AFTER, prepare
from ctxledger.server.wire.lines import start
from ctxledger.server.wire.messages import SERVER_KEY
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import Project, current_project
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.text.unicode import sendable

_MODERN_ONLY = ("resultType", "ttlMs", "cacheScope")


class Gateway(Server[Any]):
    """Requests are answered in middleware, as raw dicts, so that fields the SDK does not know survive."""

    def __init__(self, policy: LivePolicy, *, local: bool, guest: str = "") -> None:
        """`guest` names a token from the policy, which has its own store."""
        self._live, self._local, self._guest = policy, local, guest
        self.home: Path = data_dir() / "tokens" / guest if guest else data_dir()
        self._project = current_project() if local else Project()
        self.hosts = Audience(local=local, owner=not guest)
        self.catalog = Catalog(self.home, self.hosts)
        self._calls, self._offerings = Calls(self.catalog, self._caller), Offerings(self.catalog, self.hosts)
        self._routes: dict[str, Route] = {
            "tools/list": self._calls.list,
            "tools/call": self._calls.call,
            **self._offerings.routes,
        }
        self._policy: Policy | None = None
        self._idle: asyncio.TimerHandle | None = None
        super().__init__("ctxledger", version=VERSION, get_tool_input_schema=self._calls.input_schema)
        self.middleware = [self._handle]
        self.follow_policy()

    def follow_policy(self) -> None:
        if (policy := self._live.current()) is not self._policy:
            self._policy, self._idle = policy, None
            token = policy.http.tokens.get(self._guest)
            self.catalog.follow(policy, ["*"] if not self._guest else token.upstreams if token else [])
            entries = {name: upstream.entry for name, upstream in self.catalog.upstreams.items()}
            self.instructions = instructions(entries, hidden=self.catalog.hidden, skills=bool(policy.catalog.skills))

    def get_capabilities(self, *_: Any, **__: Any) -> ServerCapabilities:
        offered: Json = {"tools": {"listChanged": True}}
        if self.catalog.upstreams:
            offered |= {"prompts": {"listChanged": True}, "resources": {"listChanged": True, "subscribe": True}}
            offered |= {"completions": {}, "logging": {}}
        return ServerCapabilities.model_validate(offered)

    def end_streams(self) -> None:
        self._offerings.listener.close()

    async def close(self) -> None:
        await self.catalog.close()
        self.hosts.close()

    def _caller(self, request: Request) -> Caller:
        return Caller(
            policy=self.catalog.policy, host=request.host, project=self._project, home=self.home, local=self._local
        )

    async def _handle(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> Any:
        self.follow_policy()
        request = Request(ctx)
        if not request.connection.initialize_accepted:
            return await call_next(ctx)
        self.hosts.saw(request)
        if self._idle is None:
            self._idle = asyncio.get_running_loop().call_later(IDLE_AFTER, self._when_idle, self._caller(request))
        if ctx.method == "notifications/roots/list_changed":
            self._roots_changed(request)
        if ctx.request_id is None or not (route := self._route(request)):
            return await call_next(ctx)
        try:
            return self._for_era(request, await route(request))
        except LedgerError as error:
            raise MCPError(code=INTERNAL_ERROR, message=str(error)) from None

    def _route(self, request: Request) -> Route | None:
        if request.method not in self._routes or not (
            self.catalog.upstreams or request.method.startswith(("tools/", "subscriptions/"))
        ):
            return None
        try:
            validate_client_request(request.method, request.context.protocol_version, request.context.params)
        except KeyError:  # not a method of this era
            return None
        return self._routes[request.method]

    def _for_era(self, request: Request, result: Json) -> Json:
        if not self._local and sendable(text := to_json(result)) != text:  # the SDK's HTTP writer would drop it
            result = json.loads(text.encode("utf-8", "replace"))
        if not request.modern:
            return {key: value for key, value in result.items() if key not in _MODERN_ONLY}
        result.setdefault("resultType", "complete")
        if result["resultType"] == "complete" and request.method.endswith(("/list", "/read")):
            result = {"ttlMs": 0} | result | {"cacheScope": "private"}
        meta = result["_meta"] if isinstance(result.get("_meta"), dict) else {}
        return result | {"_meta": meta | {SERVER_KEY: {"name": self.name, "version": self.version}}}

    def _roots_changed(self, request: Request) -> None:
        request.connection.state.pop(ROOTS, None)
        for upstream in self.catalog.upstreams.values():
            for link in upstream.live:
                if not link.modern and "roots" in self.hosts.capabilities():
                    link.send({"method": request.method})

    def _when_idle(self, caller: Caller) -> None:
        def work() -> None:
            from ctxledger.tools.memory.recall import start_embedding

            prepare(caller)
            start_embedding(caller)

        self._calls.idle()
        start(work)


async def serve_stdio(policy: LivePolicy) -> None:
    server = Gateway(policy, local=True)
    try:
        async with stdio_streams(policy.current().http.max_request) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    finally:
        await server.close()
