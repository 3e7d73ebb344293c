import argparse
import asyncio
from typing import Any

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.loader import LivePolicy
from ctxledger.server.cli.shell import read_text, say, shell_caller
from ctxledger.server.wire.messages import METHOD_NOT_FOUND, RpcError
from ctxledger.server.wire.revisions import HANDSHAKE
from ctxledger.tools.script.tools import SCRIPT_RUN, SCRIPT_RUN_ON_SPILLS, SCRIPT_RUN_WRITE
from ctxledger.tools.text.jsonvalues import Json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="The file that holds the script. Give - for standard input.")
    parser.add_argument(
        "--read-only", action="store_true", help="Let the script call only tools that are marked read-only."
    )


def run(args: argparse.Namespace) -> None:
    caller, arguments = shell_caller(args), {"code": read_text(args.file)}
    if all(upstream.disabled for upstream in caller.policy.upstreams.values()):
        say(SCRIPT_RUN_ON_SPILLS(arguments, caller))
        return
    tool = SCRIPT_RUN if args.read_only else SCRIPT_RUN_WRITE
    result = asyncio.run(_call(_ShellRequest({"name": tool.name, "arguments": arguments}), LivePolicy(args.policy)))
    text = result["content"][0]["text"]
    if result["isError"]:
        raise LedgerError(text)
    say(text)


class _ShellRequest:
    """The shell, as a host that can be asked nothing."""

    def __init__(self, params: Json) -> None:
        self.method = "tools/call"
        self.params = params
        self.era = HANDSHAKE
        self.host = self.sender = "cli"
        self.session: Any = None
        self.capabilities: Json = {}
        self.log_level = None

    async def ask(self, method: str, params: Any) -> Json:
        raise RpcError(METHOD_NOT_FOUND, f"The shell does not support {method}.")

    async def notify(self, method: str, params: Any) -> None:
        pass


async def _call(request: _ShellRequest, policy: LivePolicy) -> Json:
    # The SDK is slow to import, and a script with no upstreams does not need it.
    from ctxledger.server.sdk.specification import SdkSpecification
    from ctxledger.server.serve.gateway import Gateway
    from ctxledger.server.serve.guest import THE_OWNER

    gateway = Gateway(policy, SdkSpecification(), request.notify, is_local=True, guest=THE_OWNER)
    gateway.follow_policy()
    gateway.audience.saw(request)
    try:
        return await gateway.calls.call(request)
    finally:
        await gateway.close()
