import argparse
import os
from typing import TYPE_CHECKING

from ctxledger.policies.errors import LedgerError
from ctxledger.server.cli import importing
from ctxledger.server.upstream.child import Child

if TYPE_CHECKING:
    from ctxledger.policies.model import UpstreamConfig


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", help="the server's name in policy rules; default: the name it gives itself")
    parser.add_argument("--no-tools", action="store_true", help="do not add the spill tools; another entry has them")
    parser.add_argument("--url", help="a Streamable HTTP server, or an SSE one if it ends in /sse")
    parser.add_argument("--header", action="append", default=[], metavar="'NAME: VALUE'", help="${VAR} is expanded")
    parser.add_argument("upstream", nargs=argparse.REMAINDER, metavar="-- CMD...", help="the server's command")


def run(args: argparse.Namespace) -> None:
    command = args.upstream
    if command[:1] == ["--"]:
        command = command[1:]
    if bool(command) == bool(args.url):
        raise LedgerError("Give one server: ctxledger wrap -- CMD... or ctxledger wrap --url URL")
    child = Child(command) if command else _remote(args.url, args.header)
    try:
        _relay(child, command or ["remote", args.url], args)
    finally:
        child.stop()


def _relay(child: Child, command: list[str], args: argparse.Namespace) -> None:
    with importing():  # only now, so that the upstream starts up meanwhile
        from ctxledger.policies.loader import LivePolicy
        from ctxledger.policies.model import UpstreamConfig
        from ctxledger.server.upstream.address import upstream_identity
        from ctxledger.server.upstream.guard import Guard
        from ctxledger.server.wrap.lifecycle import Wrap
        from ctxledger.server.wrap.relay import RelayOptions

    program, _extension = os.path.splitext(os.path.basename(command[0]))
    config = _remote_config(args.url, args.header) if args.url else UpstreamConfig(command=command[0], args=command[1:])
    guard = Guard(args.name or program, upstream_identity(args.name or "", config))
    options = RelayOptions(guard, is_named=bool(args.name), adds_tools=not args.no_tools)
    Wrap(child, LivePolicy(args.policy), options).run()


def _remote(url: str, header_lines: list[str]) -> Child:
    from ctxledger.server.upstream.launch import launch

    return launch("URL", _remote_config(url, header_lines))


def _remote_config(url: str, header_lines: list[str]) -> "UpstreamConfig":
    from ctxledger.policies.model import UpstreamConfig

    if not url.startswith(("http://", "https://", "${")) or not all(":" in line for line in header_lines):
        raise LedgerError("--url starts with http:// or https://, and each --header is 'NAME: VALUE'.")
    headers = {}
    for line in header_lines:
        name, _, value = line.partition(":")
        headers[name.strip()] = value.strip()
    return UpstreamConfig(url=url, headers=headers)
