"""The tools that `serve` offers, and what it tells the model about them."""

from collections.abc import Mapping

from ctxledger.policies.model import UpstreamConfig
from ctxledger.tools.assemble.tool import ASSEMBLE_CONTEXT
from ctxledger.tools.catalog.tools import SKILL_READ, TOOL_CALL, TOOL_CALL_READONLY, TOOL_SEARCH
from ctxledger.tools.clock import CURRENT_TIME
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.core.tool import Tool
from ctxledger.tools.memory.tools import MEMORY_TOOLS
from ctxledger.tools.script.tools import SCRIPT_RUN, SCRIPT_RUN_ON_SPILLS, SCRIPT_RUN_WRITE
from ctxledger.tools.spill.tools import SPILL_TOOLS
from ctxledger.tools.text.wording import clip

INSTRUCTIONS = (
    "The time and your memories are kept out of the prompt so that it stays cacheable. Call current_time for the "
    "time, memory_search before work that earlier conversations or project docs may bear on, and memory_write for "
    "what should last. A large tool result arrives as a notice with a spill://ID. The notice is only a sample; "
    "use spill_query (tables, JSON) or spill_read (text) on the ID instead of running the tool again."
)
_HOST_LIMIT = Limits(bytes=2000)  # hosts cut longer instructions
_LONGEST_DESCRIPTION = 200


def own_tools(*, has_upstreams: bool, hides_tools: bool, has_skills: bool) -> list[Tool]:
    """`hides_tools` says that there are upstream tools which the list does not show."""
    tools = [*SPILL_TOOLS, *MEMORY_TOOLS, CURRENT_TIME, ASSEMBLE_CONTEXT]
    tools += [SCRIPT_RUN, SCRIPT_RUN_WRITE] if has_upstreams else [SCRIPT_RUN_ON_SPILLS]
    if hides_tools or has_skills:
        tools.append(TOOL_SEARCH)
    if hides_tools:
        tools += [TOOL_CALL, TOOL_CALL_READONLY]
    if has_skills:
        tools.append(SKILL_READ)
    return tools


TOOLS = own_tools(has_upstreams=True, hides_tools=True, has_skills=True)


def instructions(upstreams: Mapping[str, UpstreamConfig], *, hides_tools: bool, has_skills: bool) -> str:
    def render(width: int) -> str:
        sentences = [INSTRUCTIONS]
        if has_skills:
            sentences.append("tool_search finds skills, which say how to do a task.")
        if upstreams:
            lead = "More tools load on demand: use tool_search for" if hides_tools else "It also has the tools of"
            names = ", ".join(_described(name, config, width) for name, config in upstreams.items())
            sentences.append(f"{lead} these servers: {names}.")
        return " ".join(sentences)

    return _HOST_LIMIT.clip(_HOST_LIMIT.largest(render, _LONGEST_DESCRIPTION))


def _described(name: str, config: UpstreamConfig, width: int) -> str:
    return f"{name} ({clip(config.description, width)})" if config.description and width else name
