"""What `install --gateway` tells the user before it writes: the tokens saved, and what changes about approvals."""

import asyncio
from collections.abc import Iterable

from ctxledger.policies.model import Policy, matches_glob
from ctxledger.server.cli.shell import say
from ctxledger.server.render.terminal import table
from ctxledger.server.serve.toolset import are_few, own_tools
from ctxledger.server.setup.doctor import START_SECONDS, Doctor
from ctxledger.server.setup.gateway.dialects import DIALECTS
from ctxledger.server.setup.gateway.file import GatewayFile
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.tokens import count_tokens

_APPROVALS = """Approvals: {host} will see the moved tools as ctxledger's, so a server's own approvals will not count.
- tool_call_readonly runs only tools that their server marks read-only. So does script_run.
- tool_call and script_run_write can run any moved tool. To approve one of them, or all of ctxledger, for good is to
  approve every moved tool, and that also holds for an approval that you gave earlier.
- To forbid a moved tool, add it to catalog.deny in your policy. A rule in {host} cannot reach it."""


def say_what_changes(gateway: GatewayFile, policy: Policy) -> None:
    checks = asyncio.run(Doctor(START_SECONDS).check_moved(gateway))
    rows: list[list[object]] = []
    tools: dict[str, Json] = {}  # by server/tool
    for check in checks:
        if check.probe and not check.probe.failure:
            tools |= {f"{check.name}/{tool.get('name')}": tool for tool in check.probe.tools}
            rows.append([check.name, len(check.probe.tools), _tokens(check.probe.tools)])
        else:
            rows.append([check.name, "did not start here", "not counted"])
    say(table(["Behind the gateway", "Tools", "Tokens"], rows))
    if tools:
        say(_savings(tools, policy))
    if gateway.host == "claude-code":
        say("Where Claude Code's own tool search is on, it already defers these servers' tools, and less is saved.")
    say(_APPROVALS.format(host=gateway.host))
    if DIALECTS[gateway.host].keeps_switches_elsewhere:
        say(
            f"- ctxledger cannot see which servers or tools you turned off inside {gateway.host}, and they would be "
            "on again. Keep such a server out with --skip."
        )


def _savings(tools: dict[str, Json], policy: Policy) -> str:
    catalog = policy.catalog
    offered = {name: tool for name, tool in tools.items() if not any(matches_glob(name, glob) for glob in catalog.deny)}
    fit_in_the_list = are_few(list(offered.values()), catalog)
    hides_tools = catalog.expose == "search" or (catalog.expose == "auto" and not fit_in_the_list)
    listed = [
        tool
        for name, tool in offered.items()
        if not hides_tools or any(matches_glob(name, glob) for glob in catalog.always)
    ]
    ours = own_tools(has_upstreams=True, hides_tools=hides_tools, has_skills=bool(catalog.skills))
    before, after = _tokens(tools.values()), _tokens([*(tool.listing() for tool in ours), *listed])
    sentence = f"These servers list {before:,} tokens of tools. The gateway lists {after:,}, with ctxledger's own tools"
    if after < before:
        return f"{sentence}, which saves {before - after:,} in each request."
    return f"{sentence}, so it saves none. Scripts can call the moved tools all the same."


def _tokens(tools: Iterable[Json]) -> int:
    return count_tokens(to_json(list(tools)))
