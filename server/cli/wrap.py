import os
from typing import TYPE_CHECKING

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.paths import config_dir
from ctxledger.policies.variables import without_variables_of
from ctxledger.server.importing import importing
from ctxledger.server.upstream.child import Child

if TYPE_CHECKING:
    import argparse

    from ctxledger.policies.loader import LivePolicy
    from ctxledger.policies.model import UpstreamConfig

_SCANNED_BYTES = 2**24  # more than a policy may hold


def configure(parser: "argparse.ArgumentParser") -> None:
    import argparse  # the usual command line is read without it

    parser.add_argument(
        "--name", help="The server's name in the policy's rules. The default is the name that it gives itself."
    )
    parser.add_argument(
        "--no-tools",
        action="store_true",
        help="Do not add spill_read, spill_query and script_run, because another entry in the host has them.",
    )
    parser.add_argument(
        "--url", help="Wrap the remote server at this URL. It uses Streamable HTTP, or SSE if it ends in /sse."
    )
    parser.add_argument(
        "--header",
        action="append",
        default=[],
        metavar="'NAME: VALUE'",
        help="Send this header to the remote server, with ${VAR} expanded. It may be repeated.",
    )
    parser.add_argument(
        "upstream",
        nargs=argparse.REMAINDER,
        metavar="-- CMD...",
        help="The command that starts a local server, with its arguments.",
    )


def run(args: "argparse.Namespace") -> None:
    command = args.upstream
    if command[:1] == ["--"]:
        command = command[1:]
    if bool(command) == bool(args.url):
        raise LedgerError("Give one server: ctxledger wrap -- CMD... or ctxledger wrap --url URL")
    # Parsing the policy first holds the upstream back, so it is done only if there may be a `storage.url` to withhold.
    policy = _load_policy(args.policy) if _may_set_storage(args.policy) else None
    storage_url = policy.current().storage.url if policy else ""
    if command:
        child = Child(command, without_variables_of(storage_url, os.environ))
    else:
        child = _remote(args.url, args.header, storage_url)
    try:
        _relay(child, command or ["remote", args.url], args, policy or _load_policy(args.policy))
    finally:
        child.stop()


def _load_policy(choice: str | None) -> "LivePolicy":
    with importing():
        from ctxledger.policies.loader import LivePolicy

    return LivePolicy(choice)


def _may_set_storage(choice: str | None) -> bool:
    path = os.path.expanduser(choice or os.environ.get("CTXLEDGER_POLICY") or config_dir() / "policy.yaml")
    if not os.path.isfile(path):
        return os.path.exists(path)  # a pipe can be read only once, and a preset sets no storage
    try:
        with open(path, "rb") as file:
            text = file.read(_SCANNED_BYTES).replace(b"\0", b"")  # so that the words are found in UTF-16 too
    except OSError:
        return False  # the loader will say what is wrong
    return b"storage" in text or b"extends" in text


def _relay(child: Child, command: list[str], args: "argparse.Namespace", policy: "LivePolicy") -> None:
    with importing():  # only now, so that the upstream starts up meanwhile
        from ctxledger.policies.model import UpstreamConfig
        from ctxledger.server.upstream.address import upstream_identity
        from ctxledger.server.upstream.guard import Guard
        from ctxledger.server.wrap.lifecycle import Wrap
        from ctxledger.server.wrap.relay import RelayOptions

    program, _extension = os.path.splitext(os.path.basename(command[0]))
    config = _remote_config(args.url, args.header) if args.url else UpstreamConfig(command=command[0], args=command[1:])
    guard = Guard(args.name or program, upstream_identity(args.name or "", config))
    options = RelayOptions(guard, is_named=bool(args.name), adds_tools=not args.no_tools)
    Wrap(child, policy, options).run()


def _remote(url: str, header_lines: list[str], storage_url: str) -> Child:
    from ctxledger.server.upstream.launch import launch

    return launch("URL", _remote_config(url, header_lines), storage_url=storage_url)


def _remote_config(url: str, header_lines: list[str]) -> "UpstreamConfig":
    from ctxledger.policies.model import UpstreamConfig

    if not url.startswith(("http://", "https://", "${")) or not all(":" in line for line in header_lines):
        raise LedgerError("--url starts with http:// or https://, and each --header is 'NAME: VALUE'.")
    headers = {}
    for line in header_lines:
        name, _, value = line.partition(":")
        headers[name.strip()] = value.strip()
    return UpstreamConfig(url=url, headers=headers)
