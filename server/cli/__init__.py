"""The `ctxledger` command. Each command is a module with `configure` and `run`, imported only when chosen."""

import gc
import os
import sys
from importlib import import_module
from itertools import pairwise
from types import SimpleNamespace
from typing import TYPE_CHECKING, cast

from ctxledger.policies.errors import LedgerError, nearest, warn
from ctxledger.server import VERSION
from ctxledger.server.importing import importing

if TYPE_CHECKING:
    import argparse

COMMANDS = {
    "wrap": "stand in front of one MCP server, and replace its large results with notices",
    "serve": "run ctxledger's own MCP server, in front of any upstreams in the policy",
    "demo": "spill a large result and read an answer back, with no set-up",
    "install": "add ctxledger to a host and guard its servers; with no host, list those found",
    "uninstall": "take ctxledger out of a host's config, and put its servers back as they were",
    "doctor": "start each configured server, and check the policy and the store",
    "report": "show how many tokens were kept out of the model's context",
    "hook": "answer one event that a host sends on standard input; install --hooks sets this up",
    "spill": "store a file or standard input, and print its notice",
    "read": "read or grep a spill; with no ID, list those made here",
    "query": "run SQL or JSONPath on a spill",
    "script": "run a Python script over spills and the policy's upstreams",
    "purge": "delete spills",
    "memory": "add, search, list, forget, export or import memories",
    "storage": "copy spills, memories and the ledger to the database at storage.url, or back",
    "assemble": "fit a conversation to a model's window, or gather a brief for a task",
    "audit": "show your bill from a host's transcripts, or find cache breaks in a log of requests",
    "login": "log in to a remote upstream with OAuth",
    "policy": "check or show the policy, or print its JSON Schema",
}
_OPTIONS_WITH_A_VALUE = ("--policy", "--home")
_DOORS = ("wrap", "serve")  # their upstreams share our standard error
_INTERRUPTED = 130  # the exit status that shells give for Ctrl-C


def build_parser(*chosen: str) -> "argparse.ArgumentParser":
    """With the chosen commands and their options; with none chosen, only a list of them all, which imports nothing."""
    import argparse

    parser = argparse.ArgumentParser(prog="ctxledger", description="Keep an agent's context small and cacheable.")
    parser.add_argument("--version", action="version", version=f"ctxledger {VERSION}")
    add_common_options(parser)
    parser.set_defaults(policy=None, home=None)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in chosen or COMMANDS:
        summary = COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if chosen:
            add_common_options(command)
            import_module(f"{__name__}.{name}").configure(command)
    return parser


def add_common_options(parser: "argparse.ArgumentParser") -> None:
    import argparse

    parser.add_argument(
        "--policy", metavar="FILE|PRESET", default=argparse.SUPPRESS, help="Use this policy file or preset."
    )
    parser.add_argument("--home", metavar="DIR", default=argparse.SUPPRESS, help="Use this as CTXLEDGER_HOME.")


def _parse(argv: list[str]) -> "argparse.Namespace":
    """The command is found before parsing, so that only its module is imported."""
    if arguments := _wrap_arguments(argv):
        import_module(f"{__name__}.wrap")
        return arguments
    for before, word in pairwise(["", *argv]):
        if word.startswith("-") or before in _OPTIONS_WITH_A_VALUE:
            continue
        if word not in COMMANDS:
            raise LedgerError(f"There is no command {word!r}. {nearest(word, COMMANDS)}")
        return build_parser(word).parse_args(argv)
    return build_parser().parse_args(argv)


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    options = _hook_options(argv)
    status = _run_command(argv) if options is None else _run_hook(argv[1], options)
    gc.freeze()  # so that Python's exit does not search for garbage
    return status


def _run_hook(host: str, options: dict[str, str]) -> int:
    if home := options.get("--home"):
        os.environ["CTXLEDGER_HOME"] = home
    import_module(f"{__name__}.hook").handle_event(host, options.get("--policy"))
    return 0


def _hook_options(argv: list[str]) -> dict[str, str] | None:
    """The options of `hook HOST`, as `install` writes it; None for any other command line."""
    if len(argv) < 2 or argv[0] != "hook" or argv[1].startswith("-"):
        return None
    return _plain_options(argv[2:], _OPTIONS_WITH_A_VALUE)


def _wrap_arguments(argv: list[str]) -> "argparse.Namespace | None":
    """What the parser makes of `wrap -- CMD...`, as `install` writes it; None for any other command line."""
    if argv[0] != "wrap" or "--" not in argv:
        return None
    end = argv.index("--")
    options = _plain_options(argv[1:end], (*_OPTIONS_WITH_A_VALUE, "--name"), flags=("--no-tools",))
    if options is None:
        return None
    arguments = SimpleNamespace(
        command="wrap",
        policy=options.get("--policy"),
        home=options.get("--home"),
        name=options.get("--name"),
        no_tools="--no-tools" in options,
        url=None,
        header=[],
        upstream=argv[end:],
    )
    return cast("argparse.Namespace", arguments)


def _plain_options(words: list[str], names: tuple[str, ...], flags: tuple[str, ...] = ()) -> dict[str, str] | None:
    """The value of each of these options; None if any word needs the parser.

    A host waits for `hook` after every call and for `wrap` at every start, and the parser with its imports would be a
    tenth to a fifth of their time.
    """
    options = {}
    rest = iter(words)
    for word in rest:
        if word in flags:
            options[word] = ""
            continue
        name, equals, value = word.partition("=")
        if not equals:
            value = next(rest, "")
        if name not in names or not value or value.startswith("-"):
            return None
        options[name] = value
    return options


def _run_command(argv: list[str]) -> int:
    from ctxledger.server.render.controls import protect_descriptors, protect_terminal

    protect_terminal()
    try:
        with importing():
            args = _parse(argv or ["--help"])
        if args.command in _DOORS:
            protect_descriptors()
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
        return _INTERRUPTED
