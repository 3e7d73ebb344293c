"""The tools that `serve` offers, and what it tells the model about them."""

from collections.abc import Mapping

from ctxledger.policies.model import UpstreamConfig
from ctxledger.tools.assemble.tool import ASSEMBLE_CONTEXT
from ctxledger.tools.catalog.tools import SKILL_READ, TOOL_CALL, TOOL_CALL_READONLY, TOOL_SEARCH
from ctxledger.tools.clock import CURRENT_TIME
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.core.tool import Tool
from ctxledger.tools.memory.tools import MEMORY_TOOLS
from ctxledger.tools.spill.tools import SPILL_TOOLS
from ctxledger.tools.text.wording import clip

INSTRUCTIONS = (
    "The time and your memories are kept out of the prompt so that it stays cacheable. Call current_time for the "
    "time, memory_search before work that earlier conversations or project docs may bear on, and memory_write for "
    "what should last. A large tool result arrives as a notice with a spill://ID. The notice is only a sample; "
    "use spill_query (tables, JSON) or spill_read (text) on the ID instead of running the tool again."
)
_HOST_LIMIT = Limits(bytes=2000)


def own_tools(*, hidden: bool, skills: bool) -> list[Tool]:
    """`hidden` says that there are upstream tools which the list does not show."""
    catalog = [TOOL_SEARCH] * (hidden or skills) + [TOOL_CALL, TOOL_CALL_READONLY] * hidden + [SKILL_READ] * skills
    return [*SPILL_TOOLS, *MEMORY_TOOLS, CURRENT_TIME, ASSEMBLE_CONTEXT, *catalog]


TOOLS = own_tools(hidden=True, skills=True)


def instructions(upstreams: Mapping[str, UpstreamConfig], *, hidden: bool, skills: bool) -> str:
    def render(width: int) -> str:
        names = (
            f"{name} ({clip(each.description, width)})" if each.description and width else name
            for name, each in upstreams.items()
        )
        lead = "More tools load on demand: use tool_search for" if hidden else "It also has the tools of"
        more = [f"{lead} these servers: {', '.join(names)}."] * bool(upstreams)
        return " ".join([INSTRUCTIONS, *["tool_search finds skills, which say how to do a task."] * skills, *more])

    text = _HOST_LIMIT.largest(render, 200)
    return _HOST_LIMIT.clip(text)
