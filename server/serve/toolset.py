"""The tools that `serve` offers, and what it tells the model about them."""

from ctxledger.policies.model import CatalogPolicy
from ctxledger.tools.assemble.tool import ASSEMBLE_CONTEXT
from ctxledger.tools.catalog.tools import SKILL_READ, TOOL_CALL, TOOL_CALL_READONLY, TOOL_SEARCH
from ctxledger.tools.clock import CURRENT_TIME
from ctxledger.tools.core.tool import Tool
from ctxledger.tools.memory.tools import MEMORY_TOOLS
from ctxledger.tools.script.tools import SCRIPT_RUN, SCRIPT_RUN_ON_SPILLS, SCRIPT_RUN_WRITE
from ctxledger.tools.spill.tools import SPILL_TOOLS
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.tokens.estimate import estimate_tokens

_MOST_TOOLS = 100  # hosts refuse longer lists
INSTRUCTIONS = (
    "The time and your memories are kept out of the prompt so that it stays cacheable. Call current_time for the "
    "time, memory_search before work that earlier conversations or project docs may bear on, and memory_write for "
    "what should last. A large tool result arrives as a notice with a spill://ID. The notice is only a sample; "
    "use spill_query (tables, JSON) or spill_read (text) on the ID instead of running the tool again."
)


def own_tools(
    *, has_upstreams: bool, hides_tools: bool, has_skills: bool, has_more_to_tell: bool = False
) -> list[Tool]:
    """`hides_tools` says that there are upstream tools which the list does not show.

    `has_more_to_tell` says that the instructions leave something for `tool_search` to give.
    """
    tools = [*SPILL_TOOLS, *MEMORY_TOOLS, CURRENT_TIME, ASSEMBLE_CONTEXT]
    tools += [SCRIPT_RUN, SCRIPT_RUN_WRITE] if has_upstreams else [SCRIPT_RUN_ON_SPILLS]
    if hides_tools or has_skills or has_more_to_tell:
        tools.append(TOOL_SEARCH)
    if hides_tools:
        tools += [TOOL_CALL, TOOL_CALL_READONLY]
    if has_skills:
        tools.append(SKILL_READ)
    return tools


TOOLS = own_tools(has_upstreams=True, hides_tools=True, has_skills=True)
TOOL_NAMES = {tool.name for tool in TOOLS}


def are_few(tools: list[Json], catalog: CatalogPolicy) -> bool:
    """Whether `expose: auto` lists all these tools of upstreams beside our own."""
    return len(tools) + len(TOOLS) <= _MOST_TOOLS and estimate_tokens(to_json(tools)) <= catalog.list_up_to
