import argparse
import asyncio
import shlex

from ctxledger.server.cli.host_options import add_host_options, config_path, hook_settings_path
from ctxledger.server.cli.shell import say
from ctxledger.server.render.terminal import printable, table
from ctxledger.server.setup.backups import prune_backups
from ctxledger.server.setup.diagnosis import Diagnosis
from ctxledger.server.setup.doctor import START_SECONDS, Doctor, ServerCheck
from ctxledger.server.setup.hosts import HOOK_FORMS, found_hosts
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.tokens import count_tokens

_HEADINGS = ["Server", "Start, ms", "Tools", "Tokens", "Guarded", "Pointers readable"]


def configure(parser: argparse.ArgumentParser) -> None:
    add_host_options(parser)
    parser.add_argument(
        "--timeout",
        type=float,
        default=START_SECONDS,
        metavar="SECONDS",
        help=f"How long to wait for each server to answer. The default is {START_SECONDS}.",
    )


def run(args: argparse.Namespace) -> int:
    prune_backups()
    diagnoses = asyncio.run(_examine(args))
    return 1 if any(diagnosis.is_fault for diagnosis in diagnoses) else 0


async def _examine(args: argparse.Namespace) -> list[Diagnosis]:
    configs = {args.host: config_path(args)} if args.host or args.config else found_hosts()
    doctor = Doctor(args.timeout)
    for line in (doctor.check_policy(args.policy), *doctor.check_storage()):
        if line:
            say(line)
    for host, path in configs.items():
        install = f"ctxledger install {host}"
        if args.config:
            install += f" --config {shlex.quote(str(path))}"
        hooks = hook_settings_path(host, args) if host in HOOK_FORMS else None
        if checks := await doctor.check_host(host, path, install, hooks):
            _say_table(f"{host}: {path}", checks)
    if doctor.policy.upstreams:
        _say_table("Upstreams in the policy", await doctor.check_upstreams())
    _say_verdict(doctor.diagnoses, found_a_host=bool(configs))
    return doctor.diagnoses


def _say_table(title: str, checks: list[ServerCheck]) -> None:
    rows = [[check.name, *_start_cells(check), *_guard_cells(check)] for check in checks]
    say(f"\n{title}\n{table(_HEADINGS, rows)}")


def _start_cells(check: ServerCheck) -> list[object]:
    probe = check.probe
    if probe is None:
        return ["off" if check.is_off else "host only", "", ""]
    if probe.failure:
        return ["failed", "", ""]
    return [round(probe.seconds * 1000), len(probe.tools), count_tokens(to_json(probe.tools))]


def _guard_cells(check: ServerCheck) -> list[object]:
    if check.is_moved:
        return ["by the gateway", "yes"]
    if not check.is_guarded:
        return ["no", ""]
    return ["yes", "yes" if check.pointers_readable else "no"]


def _say_verdict(diagnoses: list[Diagnosis], *, found_a_host: bool) -> None:
    say("")
    for diagnosis in diagnoses:
        kind = "Problem" if diagnosis.is_fault else "Advice"
        say(f"{kind}: {printable(diagnosis.what)}\n  Fix: {printable(diagnosis.fix)}")
    if not diagnoses:
        say("No problems found." if found_a_host else "No problems found, and no host. See ctxledger install.")
