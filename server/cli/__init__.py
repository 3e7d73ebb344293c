"""The `ctxledger` command. Each command is a module with `configure` and `run`, imported only when chosen."""

import argparse
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

from ctxledger.policies.errors import LedgerError, nearest, warn
from ctxledger.server import VERSION

if TYPE_CHECKING:
    from ctxledger.tools.core.caller import Caller

COMMANDS = {
    "wrap": "guard one existing server",
    "serve": "run the MCP server",
    "demo": "spill a large result and read an answer back, with no set-up",
    "install": "add ctxledger to a host and guard its servers; with no host, list those found",
    "uninstall": "undo install",
    "doctor": "start each configured server, and check the policy and the store",
    "report": "show the tokens kept out of context",
    "hook": "spill a host's oversized shell output; install --hooks sets it up",
    "spill": "store a file or standard input, and print its notice",
    "read": "read or grep a spill; with no ID, list those made here",
    "query": "run SQL or JSONPath on a spill",
    "purge": "delete spills",
    "memory": "add, search, list, forget, export or import memories",
    "assemble": "fit one request to a budget, and print it",
    "audit": "find what breaks the prompt cache in a log of requests",
    "login": "log in to a remote upstream with OAuth",
    "policy": "check or show the policy, or print its JSON Schema",
}


def build_parser(*chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ctxledger", description="Keep an agent's context small and cacheable.")
    parser.add_argument("--version", action="version", version=f"ctxledger {VERSION}")
    add_common_options(parser)
    parser.set_defaults(policy=None, home=None)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in chosen or COMMANDS:
        command = commands.add_parser(
            name, help=COMMANDS[name], description=COMMANDS[name][0].upper() + COMMANDS[name][1:] + "."
        )
        if chosen:
            add_common_options(command)
            import_module(f"{__name__}.{name}").configure(command)
    return parser


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policy", metavar="FILE|PRESET", default=argparse.SUPPRESS, help="the policy to use")
    parser.add_argument("--home", metavar="DIR", default=argparse.SUPPRESS, help="as CTXLEDGER_HOME")


def shell_caller(args: argparse.Namespace) -> "Caller":
    from ctxledger.policies.loader import active_policy
    from ctxledger.tools.core.caller import Caller

    return Caller(policy=active_policy(args.policy), host="cli")


def read_text(name: str) -> str:
    """A UTF-8 file, or standard input for `-`."""
    with sys.stdin.buffer if name == "-" else open(name, "rb") as file:
        try:
            return file.read().decode("utf-8-sig")
        except UnicodeError as error:
            raise LedgerError(f"{name} is not UTF-8 ({error}). Save it as UTF-8.") from None


def say(text: str) -> None:
    """Print as UTF-8 with the text's own line ends, whatever the platform's default."""
    sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace") + b"\n" * (not text.endswith("\n")))
    sys.stdout.buffer.flush()


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    words = (
        word
        for before, word in zip(["", *argv], argv, strict=False)
        if before not in ("--policy", "--home") and word[:1] != "-"
    )
    name = next(words, None)
    try:
        if name is not None and name not in COMMANDS:
            raise LedgerError(f"There is no command {name!r}. {nearest(name, COMMANDS)}")
        args = build_parser(*filter(None, [name])).parse_args(argv or ["--help"])
        if args.home:
            os.environ["CTXLEDGER_HOME"] = args.home
        return int(import_module(f"{__name__}.{args.command}").run(args) or 0)
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (LedgerError, OSError) as error:
        warn(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
