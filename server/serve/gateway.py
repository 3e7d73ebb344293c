"""The application behind `serve`, for one user: the one on stdio, the holder of one token, or one person."""

import asyncio
from functools import partial

from ctxledger.policies.loader import LivePolicy
from ctxledger.policies.model import Policy
from ctxledger.policies.paths import data_dir
from ctxledger.server.serve.audience import Audience
from ctxledger.server.serve.calls import Calls
from ctxledger.server.serve.catalog import Catalog
from ctxledger.server.serve.guest import Guest
from ctxledger.server.serve.prompts import Prompts
from ctxledger.server.serve.request import Handler, HostRequest, Notify
from ctxledger.server.serve.resources import Resources
from ctxledger.server.serve.scripts import Scripts
from ctxledger.server.serve.specification import Specification
from ctxledger.server.serve.tasks import TASK_CAPABILITIES, Tasks
from ctxledger.server.upstream.idle import IDLE_AFTER, warm_up
from ctxledger.server.wire.revisions import Era
from ctxledger.server.wire.threads import in_background
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.project import Project, current_project
from ctxledger.tools.text.jsonvalues import Json

_ROOTS_CHANGED = "notifications/roots/list_changed"


class Gateway:
    def __init__(
        self, policy: LivePolicy, specification: Specification, publish: Notify, *, is_local: bool, guest: Guest
    ) -> None:
        self._live = policy
        self._guest = guest
        self._home = data_dir() / "tokens" / guest.name if guest.name else data_dir()
        self._project = current_project() if is_local else Project()
        self._followed: Policy | None = None
        self._idle_work: asyncio.TimerHandle | None = None
        self.audience = Audience(is_local=is_local, is_owner=not guest.name, publish=publish)
        self.catalog = Catalog(self._home, self.audience, specification, guest.name)
        self.calls = Calls(self.catalog, Scripts(self.audience), self._caller_of)
        self.resources = Resources(self.catalog, specification, self._caller_of)
        self.tasks = Tasks(self.catalog, self._caller_of)
        prompts = Prompts(self.catalog, self.resources)
        self._tool_handlers: dict[str, Handler] = {"tools/list": self.calls.list, "tools/call": self.calls.call}
        self._upstream_handlers: dict[str, Handler] = {
            "prompts/list": prompts.list,
            "prompts/get": prompts.get,
            "completion/complete": prompts.complete,
            "resources/list": self.resources.list_resources,
            "resources/templates/list": self.resources.list_templates,
            "resources/read": self.resources.read,
            "resources/subscribe": self.resources.subscribe,
            "resources/unsubscribe": self.resources.unsubscribe,
            "logging/setLevel": self._set_log_level,
        }

    def follow_policy(self) -> None:
        policy = self._live.current()
        if policy is self._followed:
            return
        if self._followed and self._guest.team_access(self._followed) != self._guest.team_access(policy):
            self.audience.announce("notifications/tools/list_changed")
        self._followed = policy
        self._idle_work = None
        self.catalog.follow(policy, partial(self._guest.may_use, policy.http))

    def capabilities(self, era: Era) -> Json:
        offered: Json = {"tools": {"listChanged": True}}
        if self.catalog.upstreams:
            offered["prompts"] = {"listChanged": True}
            offered["resources"] = {"listChanged": True, "subscribe": True}
            offered["completions"] = {}
            offered["logging"] = {}
            offered |= TASK_CAPABILITIES[era]
        return offered

    def saw(self, request: HostRequest) -> None:
        """Take note of each request and notification from a host that has been greeted."""
        self.audience.saw(request)
        if self._idle_work is None:
            loop = asyncio.get_running_loop()
            self._idle_work = loop.call_later(IDLE_AFTER, self._when_idle, self._caller_of(request))
        if request.method == _ROOTS_CHANGED:
            self._roots_changed(request)

    def handler_for(self, method: str) -> Handler | None:
        if self.catalog.upstreams and method in self._upstream_handlers:
            return self._upstream_handlers[method]
        return self._tool_handlers.get(method)

    async def close(self) -> None:
        if self._idle_work:
            self._idle_work.cancel()
        await self.catalog.close()
        self.audience.close()

    def _caller_of(self, request: HostRequest) -> Caller:
        return Caller(
            policy=self.catalog.policy,
            host=request.host,
            project=self._project,
            home=self._home,
            tenant=self._guest.name,
            author=self._guest.author,
            granted=self._guest.team_access(self.catalog.policy),
            local=self.audience.is_local,
        )

    async def _set_log_level(self, request: HostRequest) -> Json:
        assert request.session
        request.session.log_level = request.params["level"]
        for upstream in self.catalog.upstreams.values():
            for link in upstream.live:
                upstream.set_log_level(link)
        return {}

    def _roots_changed(self, request: HostRequest) -> None:
        if request.session:
            request.session.roots = None
        if "roots" not in self.audience.capabilities():
            return
        for upstream in self.catalog.upstreams.values():
            for link in upstream.live:
                if link.era.has_sessions:
                    link.send({"method": _ROOTS_CHANGED})

    def _when_idle(self, caller: Caller) -> None:
        def load() -> None:
            from ctxledger.tools.memory.recall import start_embedding  # numpy would slow the start

            warm_up(caller)
            start_embedding(caller)

        self.catalog.refresh_when_idle()
        in_background(load)
