import argparse

from ctxledger.policies.errors import LedgerError
from ctxledger.server.upstream.child import Child


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", help="the server's name in policy rules; default: the name it gives itself")
    parser.add_argument("--no-tools", action="store_true", help="do not add the spill tools; another entry has them")
    parser.add_argument("--url", help="a Streamable HTTP server, or an SSE one if it ends in /sse")
    parser.add_argument("--header", action="append", default=[], metavar="'NAME: VALUE'", help="${VAR} is expanded")
    parser.add_argument("upstream", nargs=argparse.REMAINDER, metavar="-- CMD...", help="the server's command")


def run(args: argparse.Namespace) -> None:
    command = args.upstream[args.upstream[:1] == ["--"] :]
    if bool(command) == bool(args.url):
        raise LedgerError("Give one server: ctxledger wrap -- CMD... or ctxledger wrap --url URL")
    child = Child(command) if command else _remote(args)  # first, so that it starts up while we import
    try:
        from ctxledger.policies.loader import LivePolicy
        from ctxledger.server.wrap.lifecycle import wrap

        wrap(child, command or ["remote", args.url], LivePolicy(args.policy), args.name, tools=not args.no_tools)
    finally:
        child.stop()


def _remote(args: argparse.Namespace) -> Child:
    from ctxledger.policies.model import UpstreamConfig
    from ctxledger.server.upstream.launch import launch

    if not args.url.startswith(("http://", "https://", "${")) or not all(":" in header for header in args.header):
        raise LedgerError("--url starts with http:// or https://, and each --header is 'NAME: VALUE'.")
    headers = {name.strip(): value.strip() for name, _, value in (header.partition(":") for header in args.header)}
    return launch("URL", UpstreamConfig(url=args.url, headers=headers))
