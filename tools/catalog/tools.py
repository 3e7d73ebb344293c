"""The catalog's tools. What is slow to import is imported when they are called, to keep `serve`'s start short."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, field

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.policies.model import Policy
from ctxledger.tools.catalog.definitions import check_arguments, is_read_only, show_schema
from ctxledger.tools.catalog.skills import find_skills, read_skill
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.json_strings import parse_json_strings
from ctxledger.tools.core.tool import Arguments, Tool, about
from ctxledger.tools.core.upstreams import ArgumentsRefusedError, UpstreamResult, UpstreamTool
from ctxledger.tools.spill.pointers import has_pointers
from ctxledger.tools.text.wording import clip


class ToolSearchArguments(Arguments, frozen=True):
    query: Annotated[
        str,
        about(
            "The action in a few words, usually English, without your names or values; "
            "server/tool; * to list servers; or server/* to list its tools"
        ),
    ]
    limit: Annotated[int, Meta(ge=1, le=50)] = 5
    offset: Annotated[int, Meta(ge=0)] = 0


class CallArguments(Arguments, frozen=True):
    name: Annotated[str, about("server/tool")]
    arguments: dict[str, Any] = field(default_factory=dict)


class SkillArguments(Arguments, frozen=True):
    name: str
    file: Annotated[str, about("A path inside the skill")] = ""


async def tool_search(arguments: ToolSearchArguments, caller: Caller) -> str:
    tools = await caller.upstreams.unlisted_tools()

    def search() -> str:
        from ctxledger.tools.catalog.search import CatalogQuery, search_catalog

        return search_catalog(tools, CatalogQuery(arguments.query, arguments.limit, arguments.offset), caller)

    return await asyncio.to_thread(search)


async def tool_call(arguments: CallArguments, caller: Caller) -> UpstreamResult:
    return await _call(await find_tool(arguments.name, caller), arguments, caller)


async def tool_call_readonly(arguments: CallArguments, caller: Caller) -> UpstreamResult:
    tool = await find_tool(arguments.name, caller)
    if not is_read_only(tool.definition):
        raise LedgerError(f"{tool.name} is not marked read-only, so it was not called. Use tool_call.")
    return await _call(tool, arguments, caller)


async def find_tool(name: str, caller: Caller) -> UpstreamTool:
    if tool := await caller.upstreams.find(name):
        return tool
    names = caller.upstreams.tool_names()
    hint = nearest(name, names) or ("Use tool_search." if names else "")
    raise LedgerError(f"There is no tool {clip(name, 80)!r}. {hint} {caller.upstreams.missing()}".strip())


async def _call(tool: UpstreamTool, given: CallArguments, caller: Caller) -> UpstreamResult:
    arguments = parse_json_strings(given.arguments, tool.definition["inputSchema"])
    if not has_pointers(arguments):
        check_arguments(tool.name, tool.definition, arguments)
    try:
        return await caller.upstreams.call(tool.name, arguments)
    except ArgumentsRefusedError as error:
        raise LedgerError(f"{tool.name}: {error} Schema: {show_schema(tool.definition)}") from None


def skill_read(arguments: SkillArguments, caller: Caller) -> str:
    from ctxledger.tools.spill.spiller import Spiller

    skills = find_skills(caller.policy.catalog.skills, caller.project.folder)
    return Spiller(caller, "ctxledger/skill_read").guard(read_skill(skills, arguments.name, arguments.file))


def _has_project_skills(_arguments: Arguments, policy: Policy) -> bool:
    return any(not Path(folder).expanduser().is_absolute() for folder in policy.catalog.skills)


TOOL_SEARCH = Tool(
    "tool_search",
    "Find more tools and skills for a task. Gives their schemas.",
    ToolSearchArguments,
    tool_search,
    needs_project=_has_project_skills,
    needs_upstreams=True,
)
TOOL_CALL = Tool(
    "tool_call",
    "Call a tool found by tool_search.",
    CallArguments,
    tool_call,
    {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": True},
    needs_upstreams=True,
)
TOOL_CALL_READONLY = Tool(
    "tool_call_readonly",
    "Call a tool that tool_search marks read-only. Prefer this to tool_call.",
    CallArguments,
    tool_call_readonly,
    {"readOnlyHint": True, "openWorldHint": True},
    needs_upstreams=True,
)
SKILL_READ = Tool(
    "skill_read",
    "Read a skill's instructions, or one of its files.",
    SkillArguments,
    skill_read,
    needs_project=_has_project_skills,
)
