"""Check the policy, the store, memory and each configured server, and collect what is wrong with its fix."""

import asyncio
import shlex
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.loader import LivePolicy
from ctxledger.policies.model import Policy, UpstreamConfig
from ctxledger.server.setup.config import BOM_FIX, bom_problem, read_config
from ctxledger.server.setup.diagnosis import Diagnosis
from ctxledger.server.setup.entries import ServerEntry, reader_in, server_entries
from ctxledger.server.setup.gateway.file import GatewayFile, gateway_path, read_gateway
from ctxledger.server.setup.gateway.restrictions import restricting_file, restrictions_of
from ctxledger.server.setup.gateway.upstreams import upstreams_of
from ctxledger.server.setup.hook_edits import events_without_hook, has_dead_hook, has_hooks
from ctxledger.server.setup.hosts import HOSTS
from ctxledger.server.setup.launcher import is_dead, option_value
from ctxledger.server.setup.probe import ProbeResult, ServerStarter, probe_server, start_as_host_would
from ctxledger.server.setup.storage_check import StorageCheck
from ctxledger.server.upstream.launch import launch
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.text.jsonvalues import dig, to_json

_AT_ONCE = 2  # more would slow each other's start
_UNREADABLE_FIX = "Correct the file; the host cannot read it either."
START_SECONDS = 20  # for a server to list its tools, unless the user gives another time


class ServerCheck(NamedTuple):
    name: str
    probe: ProbeResult | None  # None if it is off, or only its host can start it
    is_off: bool = False
    is_guarded: bool = True
    pointers_readable: bool = True
    is_moved: bool = False  # behind the gateway


class Doctor:
    """Each check gives what it saw, and adds what is wrong to `diagnoses`."""

    def __init__(self, timeout: float) -> None:
        self.diagnoses: list[Diagnosis] = []
        self.policy = Policy()  # until `check_policy` has loaded the real one
        self._timeout = timeout
        self._slots = asyncio.Semaphore(_AT_ONCE)

    def check_policy(self, choice: str | None) -> str | None:
        try:
            live = LivePolicy(choice)
        except LedgerError as error:
            self._fault(f"The policy is broken: {error}", "Correct it, then run ctxledger policy check.")
            return None
        self.policy = live.current()
        return f"Policy: {live.path if live.path.exists() else 'default'}, ok"

    def check_storage(self) -> list[str]:
        check = StorageCheck(Caller(policy=self.policy))
        seen = check.run()
        self.diagnoses += check.diagnoses
        return seen

    async def check_host(self, host: str, path: Path, install: str, hooks: Path | None) -> list[ServerCheck]:
        """`install` is the command that would set this config up. `hooks` is the file of the host's hooks."""
        servers = self._read_servers(host, path, install)
        repair = _repair_command(install, servers)
        if hooks and (hooks != path or servers):  # a fault in one file is reported once
            self._check_hooks(host, hooks, repair)
        probes = await asyncio.gather(*map(self._probe_entry, servers))
        readable_homes = {
            _home_of(server) for server, probe in zip(servers, probes, strict=True) if _offers_spill_read(probe)
        }
        checks = []
        for server, probe in zip(servers, probes, strict=True):
            label, readable = f"{host}: {server.name}", _home_of(server) in readable_homes
            if is_dead(server.launcher, server.env):
                self._fault(f"{label} is dead: {server.launcher[0]} no longer starts ctxledger.", f"Run {repair}.")
            elif not server.is_off:
                self._check_guarding(label, server, install, pointers_readable=readable)
                if probe:
                    self._check_start(label, probe, "the host's config")
            checks.append(ServerCheck(server.name, probe, server.is_off, server.is_guarded, readable))
        if servers:
            checks += await self._check_gateway(host, path, install)
        return checks

    async def check_moved(self, gateway: GatewayFile) -> list[ServerCheck]:
        """Each with only the tools that its own lists let through."""
        servers, upstreams = gateway.entries(), upstreams_of(gateway)
        checks = []
        for server, probe in zip(servers, await asyncio.gather(*map(self._probe_entry, servers)), strict=True):
            if probe:
                offered = [tool for tool in probe.tools if upstreams[server.name].offers(str(dig(tool, "name")))]
                probe = probe._replace(tools=tuple(offered))
            checks.append(ServerCheck(server.name, probe, is_moved=True))
        return checks

    async def _check_gateway(self, host: str, path: Path, install: str) -> list[ServerCheck]:
        config = read_config(path, toml=HOSTS[host].toml)[1].value
        reader = reader_in(config, HOSTS[host])
        named_file = reader.gateway if reader else None
        file, is_in_use = named_file or gateway_path(host, path), bool(named_file)
        in_config = config.get(HOSTS[host].key) or {}
        if not is_in_use and not file.exists():
            return []
        try:
            gateway, restrictions = read_gateway(file), restrictions_of(host, path, config)
        except (LedgerError, OSError) as error:
            self._fault(f"{host}: the gateway cannot be checked.", str(error))
            return []
        if not is_in_use:
            if gateway.servers.keys() - set(in_config):
                self._fault(f"{host}: no entry runs the moved servers in {file}.", f"Run {install} --gateway.")
            return []
        checks = await self.check_moved(gateway)
        for check in checks:
            label = f"{host}: {check.name}"
            if check.probe:
                self._check_start(
                    label, check.probe, f"the host's config, after {install} --gateway --skip {check.name}"
                )
            if check.name in in_config:
                self._fault(
                    f"{label} is also behind the gateway, where the config's entry does not reach it.",
                    f"Run {install} --gateway.",
                )
            if rules := restricting_file(check.name, restrictions):
                self._fault(
                    f"{label} is behind the gateway, where {rules} does not reach it.", f"Run {install} --gateway."
                )
        return checks

    async def check_upstreams(self) -> list[ServerCheck]:
        upstreams = {name: config for name, config in self.policy.upstreams.items() if not config.disabled}
        start = partial(launch, storage_url=self.policy.storage.url)
        probes = await asyncio.gather(
            *(self._probe(name, partial(start, name, config), _given_to(config)) for name, config in upstreams.items())
        )
        checks = []
        for name, probe in zip(upstreams, probes, strict=True):
            self._check_start(f"upstream {name}", probe, "the policy")
            checks.append(ServerCheck(name, probe))
        return checks

    def _read_servers(self, host: str, path: Path, install: str) -> list[ServerEntry]:
        try:
            data, config = read_config(path, toml=HOSTS[host].toml)
        except (LedgerError, OSError) as error:
            self._fault(str(error), _UNREADABLE_FIX)
            return []
        if problem := bom_problem(host, path, data):
            self._fault(problem, BOM_FIX)
        servers = list(server_entries(config.value, HOSTS[host]))
        if not servers:
            self._advise(f"{host} has no servers.", f"Run {install}.")
        return servers

    def _check_hooks(self, host: str, path: Path, repair: str) -> None:
        try:
            _, settings = read_config(path, toml=False)
        except (LedgerError, OSError) as error:
            self._fault(str(error), _UNREADABLE_FIX)
            return
        if has_dead_hook(settings.value, host):
            self._fault(f"{host}: the hook in {path} is dead: it no longer starts ctxledger.", f"Run {repair}.")
        elif has_hooks(settings.value, host) and (events := events_without_hook(settings.value, host)):
            self._advise(f"{host}: {path} has no ctxledger hook for {', '.join(events)}.", f"Run {repair} --hooks.")

    def _check_guarding(self, label: str, server: ServerEntry, install: str, *, pointers_readable: bool) -> None:
        if server.is_guarded and not pointers_readable:
            self._fault(
                f"{label}: no running entry offers spill_read on its store.",
                f"Run {install}; give every entry the same --home.",
            )
        elif not server.is_guarded and not server.why_not_wrappable():
            self._advise(f"{label} is not guarded.", f"Run {install}.")

    def _check_start(self, label: str, probe: ProbeResult, where: str) -> None:
        if probe.failure:
            self._fault(f"{label} did not start: {probe.failure}", f"Check its command, args and env in {where}.")

    async def _probe_entry(self, server: ServerEntry) -> ProbeResult | None:
        is_local = isinstance(server.fields.get("command"), str)
        asks_the_user = "${input:" in to_json(server.fields)
        if server.is_off or asks_the_user or not is_local:
            return None
        words = server.server_words
        arguments_in_command = str(words[0]).partition(" ")[2] if words else ""
        given = [arguments_in_command, words[1:], server.env]
        return await self._probe(server.name, partial(start_as_host_would, server), given)

    async def _probe(self, name: str, start: ServerStarter, given: object) -> ProbeResult:
        async with self._slots:
            return await probe_server(name, start, self._timeout, given)

    def _fault(self, what: str, fix: str) -> None:
        self.diagnoses.append(Diagnosis(what, fix))

    def _advise(self, what: str, fix: str) -> None:
        self.diagnoses.append(Diagnosis(what, fix, is_fault=False))


def _repair_command(install: str, servers: list[ServerEntry]) -> str:
    """An install that wraps nothing more than is wrapped."""
    unwrapped = {server.name for server in servers if not server.is_guarded and not server.why_not_wrappable()}
    return f"{install} --skip {shlex.join(sorted(unwrapped))}" if unwrapped else install


def _given_to(upstream: UpstreamConfig) -> object:
    return [upstream.args, upstream.env, upstream.headers, upstream.oauth, upstream.url]


def _offers_spill_read(probe: ProbeResult | None) -> bool:
    return probe is not None and any(dig(tool, "name") == "spill_read" for tool in probe.tools)


def _home_of(server: ServerEntry) -> str:
    """The home whose store an entry uses; "" for the default one."""
    return option_value(server.own_words, "--home") or server.env.get("CTXLEDGER_HOME", "")
