"""Find what ctxledger would have shown in place of a result, by running the real guard on a scratch store."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from ctxledger.policies.model import Policy, StoragePolicy
from ctxledger.server.bill.hosts import MCP_PREFIX, BilledHost
from ctxledger.server.bill.steps import SentResult
from ctxledger.server.hooks.guarding.call import HostCall, shell_call
from ctxledger.server.hooks.guarding.guard import CallGuard
from ctxledger.server.setup.entries import OWN_NAME
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill.result import guard_result
from ctxledger.tools.spill.spiller import Spiller
from ctxledger.tools.spill.tools import SPILL_TOOLS
from ctxledger.tools.storage.spills import store_at
from ctxledger.tools.text.jsonspan import ByteSource, serialise
from ctxledger.tools.text.jsonvalues import Json

_POINTER = re.compile(r"spill://[0-9a-f]{12}")
# The second is Claude Code's name for the server of our plugin.
_OWN_PREFIXES = (f"{MCP_PREFIX}{OWN_NAME}__", f"{MCP_PREFIX}plugin_{OWN_NAME}_{OWN_NAME}__")
_READ_BACK_TOOLS = tuple(f"__{tool.name}" for tool in SPILL_TOOLS)  # a wrapped server may list them as its own
# Claude Code's previews of a result that it moved to a file. They are no longer than a notice.
_MOVED_TO_A_FILE = re.compile(r"<persisted-output>|Error: result \(.{1,60}\) exceeds maximum allowed tokens")
_CODEX_HEADING = re.compile(r"(?:Wall time: .*\nOutput:\n)?")


def is_own_tool(tool: str) -> bool:
    return tool.startswith(_OWN_PREFIXES) or tool.endswith(_READ_BACK_TOOLS)


def was_spilled(result: SentResult, host: BilledHost) -> bool:
    """Whether ctxledger had stored this result. A reply that reads one back is not another."""
    if result.tool.endswith(_READ_BACK_TOOLS):
        return False
    return (is_own_tool(result.tool) or host.reaches(result.tool)) and bool(_POINTER.search(result.text))


def is_within_reach(tool: str, host: BilledHost) -> bool:
    return host.reaches(tool) and not is_own_tool(tool)


@contextmanager
def scratch_caller(policy: Policy, host: BilledHost) -> Iterator[Caller]:
    """Its store is deleted afterwards, and it enters nothing in any ledger."""
    unrecorded = replace(policy, ledger=replace(policy.ledger, enabled=False), storage=StoragePolicy())
    with TemporaryDirectory(prefix="ctxledger-audit-") as home:
        try:
            yield Caller(policy=unrecorded, host=host.client, home=Path(home))
        finally:
            store_at.cache_clear()  # closes the index, which Windows could not delete while it is open


def would_show(result: SentResult, host: BilledHost, caller: Caller) -> str:
    """A failed call's result stays as it was, since no hook can replace it."""
    if not is_within_reach(result.tool, host) or was_spilled(result, host):
        return result.text
    if result.failed or _MOVED_TO_A_FILE.match(result.text):
        return result.text
    if result.tool.startswith(MCP_PREFIX):
        return _through_wrap(result, caller)
    return _through_hook(result, caller)


def _through_wrap(result: SentResult, caller: Caller) -> str:
    body = _CODEX_HEADING.sub("", result.text, count=1)
    path = result.tool.removeprefix(MCP_PREFIX).replace("__", "/", 1)
    spiller = Spiller(caller, path)
    if len(body) < caller.policy.spill.min_chars and spiller.limits.fit(body):  # most results, so it saves time
        return result.text
    sent = ByteSource.of(json.dumps({"content": [{"type": "text", "text": body}]}).encode()).value()
    guarded = guard_result(sent, spiller, _arguments(result))
    if guarded is None:
        return result.text
    blocks = json.loads(b"".join(serialise(guarded)))["content"]
    return result.text.removesuffix(body) + "\n".join(block["text"] for block in blocks)


def _through_hook(result: SentResult, caller: Caller) -> str:
    arguments = _arguments(result)
    if "command" in arguments:
        call = shell_call(caller.host, result.tool, str(arguments["command"]), [result.text])
    else:
        call = HostCall(caller.host, result.tool, arguments, [result.text])
    return CallGuard(call, caller).text(result.text) or result.text


def _arguments(result: SentResult) -> Json:
    with suppress(ValueError, RecursionError):  # the model wrote them wrongly
        if isinstance(arguments := json.loads(result.arguments), dict):
            return arguments
    return {}
