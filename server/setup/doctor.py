"""Start each configured server as its host would, and check what stands behind it."""

import asyncio
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import Policy
from ctxledger.server.setup.entries import Server, why_not_wrapped
from ctxledger.server.upstream.child import Child
from ctxledger.server.upstream.launch import expand_variables, launch
from ctxledger.server.upstream.link import Link
from ctxledger.server.wire.messages import RpcError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.store import memory_at
from ctxledger.tools.text.jsonvalues import Json, dig, to_json
from ctxledger.tools.text.masking import without_keys
from ctxledger.tools.text.wording import clip, plural
from ctxledger.tools.tokens import count_tokens

_AT_ONCE = 2  # more would slow each other's start


class Problem(NamedTuple):
    what: str
    fix: str
    fault: bool = True  # otherwise advice


class Probe(NamedTuple):
    seconds: float = 0
    tools: tuple[Json, ...] = ()
    failure: str = ""


class Doctor:
    def __init__(self, patience: float) -> None:
        self.problems: list[Problem] = []
        self._patience = patience
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def host_rows(self, host: str, servers: list[Server], install: str) -> list[list[object]]:
        local = [each for each in servers if isinstance(each.entry.get("command"), str) and not _is_off(each)]
        local = [each for each in local if "${input:" not in to_json(each.entry)]
        probes = await asyncio.gather(*(self._probe(each.name, partial(_start, each)) for each in local))
        probed = {each.keys: probe for each, probe in zip(local, probes, strict=True)}
        readers = {
            _store_of(each) for each in local if "spill_read" in (dig(tool, "name") for tool in probed[each.keys].tools)
        }
        rows = []
        for server in servers:
            guarded, name = server.runs("wrap") or server.runs("serve"), f"{host}: {server.name}"
            readable = _store_of(server) in readers
            if guarded and not readable and not _is_off(server):
                self.problems.append(
                    Problem(
                        f"{name}: no running entry offers spill_read on its store.",
                        f"Run {install}; give every entry the same --home.",
                    )
                )
            elif not guarded and not why_not_wrapped(server) and not _is_off(server):
                self.problems.append(Problem(f"{name} is not guarded.", f"Run {install}.", fault=False))
            unstarted = "off" if _is_off(server) else "host only"
            figures = (
                self._figures(name, probed[server.keys], "the host's config")
                if server.keys in probed
                else [unstarted, "", ""]
            )
            rows.append([server.name, *figures, "yes" if guarded else "no", ("yes" if readable else "no") * guarded])
        return rows

    async def upstream_rows(self, policy: Policy) -> list[list[object]]:
        entries = {name: entry for name, entry in policy.upstreams.items() if not entry.disabled}
        probes = await asyncio.gather(
            *(self._probe(name, partial(launch, name, entry)) for name, entry in entries.items())
        )
        return [
            [name, *self._figures(f"upstream {name}", probe, "the policy"), "yes", "yes"]
            for name, probe in zip(entries, probes, strict=True)
        ]

    def _figures(self, name: str, probe: Probe, where: str) -> list[object]:
        if probe.failure:
            self.problems.append(
                Problem(f"{name} did not start: {probe.failure}", f"Check its command, args and env in {where}.")
            )
            return ["failed", "", ""]
        return [round(probe.seconds * 1000), len(probe.tools), count_tokens(to_json(probe.tools))]

    async def _probe(self, name: str, start: Callable[[IO[bytes]], Child]) -> Probe:
        async with self._slots:
            with tempfile.TemporaryFile() as errors:
                began, link = time.perf_counter(), None
                try:
                    link = Link(name, start(errors), lambda: Policy().spill.max_message)
                    async with asyncio.timeout(self._patience):
                        await link.greet({})
                        tools = await link.list_all("tools/list", "tools")
                    return Probe(time.perf_counter() - began, tuple(tools))
                except (LedgerError, RpcError, TimeoutError) as error:
                    errors.seek(max(errors.tell() - 2000, 0))
                    said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
                    reason = str(error).partition(" The call")[0] or f"no answer in {self._patience:g} s."
                    return Probe(failure=reason + f" It said: {clip(without_keys(said), 200)}" * bool(said))
                finally:
                    if link:
                        await link.close()

    def storage(self, caller: Caller) -> Iterator[str]:
        fix = "Free some space, correct the folder's owner and permissions, or set CTXLEDGER_HOME to another folder."
        try:
            with caller.store.draft() as draft:
                draft.write_bytes(bytes(65536))
            count, size = caller.store.usage()
            most = caller.policy.spill.max_store.human()
            yield f"Store: {caller.store.root}, {plural(count, 'spill')}, {size / 1e6:,.1f} MB of {most}"
            if os.name != "nt" and caller.store.root.stat().st_mode & 0o077:
                self.problems.append(
                    Problem("Other users can open the store.", f"Run chmod 700 '{caller.store.root}'.")
                )
        except (OSError, LedgerError) as error:
            self.problems.append(Problem(f"The store cannot be written, so large results are cut: {error}", fix))
        try:
            with memory_at(caller.home).database.connection() as db:
                if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                    raise LedgerError(verdict)
                yield f"Memory: {db.execute('SELECT count(*) FROM entries WHERE current').fetchone()[0]:,} entries"
        except LedgerError as error:
            self.problems.append(
                Problem(
                    f"Memory cannot be used: {error}", f"Move {caller.home / 'memory.db'} away, then import an export."
                )
            )


def _is_off(server: Server) -> bool:
    return server.entry.get("disabled") is True or server.entry.get("enabled") is False


def _store_of(server: Server) -> str:
    words = [str(word) for word in server.own_words]
    return (
        words[words.index("--home") + 1]
        if "--home" in words[:-1]
        else str(dig(server.entry, "env", "CTXLEDGER_HOME") or "")
    )


def _start(server: Server, errors: IO[bytes]) -> Child:
    folder = str(server.keys[1]) if len(server.keys) > 2 else os.getcwd()

    def filled(text: object) -> str:
        places = {"workspaceFolder": folder, "userHome": str(Path.home())}
        return expand_variables(re.sub(r"\$\{(workspaceFolder|userHome)\}", lambda match: places[match[1]], str(text)))

    given = server.entry["env"] if isinstance(server.entry.get("env"), dict) else {}
    env = os.environ | {key: filled(value) for key, value in given.items()}
    return Child([*map(filled, server.words)], env, filled(server.entry.get("cwd") or folder), errors)
