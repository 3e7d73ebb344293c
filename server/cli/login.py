import argparse
import asyncio

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.policies.model import Policy, UpstreamConfig
from ctxledger.policies.variables import expand_values, expand_variables
from ctxledger.server.cli.shell import say, shell_caller
from ctxledger.server.sdk.oauth import log_in, log_out


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "upstream", metavar="NAME|URL", help="The name of an upstream in the policy, or the URL that you give to wrap."
    )
    parser.add_argument("--logout", action="store_true", help="Revoke and delete the upstream's saved tokens instead.")


def run(args: argparse.Namespace) -> None:
    config = _remote_upstream(args.upstream, shell_caller(args).policy)
    url, client = expand_variables(config.url), expand_values(config.oauth)
    if args.logout:
        asyncio.run(log_out(url, client))
        say(f"Logged out of {args.upstream}.")
    else:
        asyncio.run(log_in(url, client))
        say(f"Logged in to {args.upstream}.")


def _remote_upstream(name: str, policy: Policy) -> UpstreamConfig:
    if "://" in name:
        return UpstreamConfig(url=name)
    remote = {name: config for name, config in policy.upstreams.items() if config.url}
    if name not in remote:
        raise LedgerError(f"The policy has no remote upstream {name}. {nearest(name, remote)}")
    return remote[name]
