import argparse
import asyncio

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.loader import LivePolicy
from ctxledger.policies.model import Policy
from ctxledger.server.cli import say
from ctxledger.server.cli.install import add_host_options, config_path
from ctxledger.server.render.terminal import printable, table
from ctxledger.server.setup.config import parse_config, read_bytes
from ctxledger.server.setup.entries import servers
from ctxledger.server.setup.hosts import HOSTS, found_hosts
from ctxledger.tools.core.caller import Caller

_HEADINGS = ["Server", "Start, ms", "Tools", "Tokens", "Guarded", "Pointers readable"]


def configure(parser: argparse.ArgumentParser) -> None:
    add_host_options(parser)
    parser.add_argument("--timeout", type=float, default=20, metavar="SECONDS", help="for each server; default: 20")


def run(args: argparse.Namespace) -> int:
    return asyncio.run(_examine(args))


async def _examine(args: argparse.Namespace) -> int:
    from ctxledger.server.setup.doctor import Doctor, Problem

    doctor, policy = Doctor(args.timeout), Policy()
    configs = {args.host: config_path(args)} if args.host or args.config else found_hosts()
    try:
        live = LivePolicy(args.policy)
        policy = live.current()
        say(f"Policy: {live.path if live.path.exists() else 'default'}, ok")
    except LedgerError as error:
        doctor.problems.append(
            Problem(f"The policy is broken: {error}", "Correct it, then run ctxledger policy check.")
        )
    for line in doctor.storage(Caller(policy=policy)):
        say(line)
    for host, path in configs.items():
        install = f"ctxledger install {host}" + f" --config {path}" * bool(args.config)
        try:
            found = list(servers(parse_config(path, read_bytes(path) or b"", toml=host == "codex").value, HOSTS[host]))
        except (LedgerError, OSError) as error:
            doctor.problems.append(Problem(str(error), "Correct the file; the host cannot read it either."))
            continue
        if found:
            say(f"\n{host}: {path}\n{table(_HEADINGS, await doctor.host_rows(host, found, install))}")
        else:
            doctor.problems.append(Problem(f"{host} has no servers.", f"Run {install}.", fault=False))
    if policy.upstreams:
        say(f"\nUpstreams in the policy\n{table(_HEADINGS, await doctor.upstream_rows(policy))}")
    say("")
    for problem in doctor.problems:
        say(f"{'Problem' if problem.fault else 'Advice'}: {printable(problem.what)}\n  Fix: {problem.fix}")
    if not doctor.problems:
        say("No problems found." if configs else "No problems found, and no host. See ctxledger install.")
    return any(problem.fault for problem in doctor.problems)
