import argparse

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.policies.model import UpstreamConfig
from ctxledger.server.cli import say, shell_caller
from ctxledger.server.upstream.launch import expand_variables, expanded


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("upstream", metavar="NAME|URL", help="an upstream in the policy, or the URL given to wrap")
    parser.add_argument("--logout", action="store_true", help="revoke and delete its tokens")


def run(args: argparse.Namespace) -> None:
    import anyio
    from mcp.client.oauth import OAuthError

    from ctxledger.server.sdk.oauth import user_auth

    remote = {name: entry for name, entry in shell_caller(args).policy.upstreams.items() if entry.url}
    if not (entry := UpstreamConfig(url=args.upstream) if "://" in args.upstream else remote.get(args.upstream)):
        raise LedgerError(f"The policy has no remote upstream {args.upstream}. {nearest(args.upstream, remote)}")
    try:
        auth = user_auth(expand_variables(entry.url), expanded(entry.oauth), interactive=True)
        anyio.run(auth.delete_tokens if args.logout else auth.authorize)
    except OAuthError as error:
        raise LedgerError(f"The login failed: {error}") from None
    say(f"Logged {'out of' if args.logout else 'in to'} {args.upstream}.")
