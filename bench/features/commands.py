"""The commands that are no tool's. Each run of one that changes its input gets an input of its own."""

import json
from contextlib import closing
from functools import cache

from harness import SCRIPTED, as_entry
from support.postgres import Cluster

from ctxledger.tools import memory
from ctxledger.tools.spill import guard
from features.feature import cli, of_command

_SPILL_CHARS = 100_000


def features(setting):
    yield from _installs(setting)
    yield from _stores(setting)
    yield of_command("report", lambda _: ["report"])
    yield of_command("report as a page", lambda _: ["report", "--html", setting.home / "report.html"])
    yield of_command("policy check", lambda _: ["policy", "check"])
    yield of_command("demo", lambda _: ["demo"])


def _installs(setting):
    """In a config of 2 servers, times the scale."""

    def config(name):
        servers = {f"s{number}": as_entry(SCRIPTED) for number in range(2 * setting.scale)}
        return ["cursor", "--config", setting.write(f"configs/{name}.json", json.dumps({"mcpServers": servers}))]

    def installed(name):
        words = config(name)
        cli("install", *words)
        return words

    def with_hooks(_):
        cli("uninstall", "claude-code", "--yes")
        return ["install", "claude-code", "--hooks"]

    yield of_command("install", lambda n: ["install", *config(f"install{n}")])
    yield of_command("install a gateway", lambda n: ["install", *config(f"gateway{n}"), "--gateway", "--yes"])
    yield of_command("install hooks", with_hooks)
    yield of_command("doctor", lambda n: ["doctor", *installed(f"doctor{n}")])
    yield of_command("uninstall", lambda n: ["uninstall", *installed(f"uninstall{n}")])


def _stores(setting):
    """In a home of 10 spills and 100 memories, times the scale."""
    cluster = cache(lambda: setting.enter_context(closing(Cluster("fsync=on"))))

    def filled(name, policy):
        local = setting.write(f"{name}/local.yaml", json.dumps({"memory": {"model": "none"}}))
        for number in range(10 * setting.scale):
            guard(f"{number}\n{setting.log_text[:_SPILL_CHARS]}", policy=local, home=local.parent)
        for number, line in enumerate(setting.lines[: 100 * setting.scale]):
            memory.write(line, key=f"k{number}", policy=local, home=local.parent)
        setting.write(f"{name}/policy.yaml", json.dumps(policy))
        return ["--home", local.parent]

    def copy(n):
        return ["storage", "copy", *filled(f"copy{n}", {"storage": {"url": cluster().new_database()}})]

    yield of_command("purge", lambda n: ["purge", "--all", *filled(f"purge{n}", {})])
    yield of_command("storage copy", copy)
