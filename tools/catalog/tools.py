"""The catalog's tools. All but `skill_read` need live upstreams, so the server supplies their functions."""

from typing import Annotated, Any, NoReturn

from msgspec import Meta, field

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import about
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.tool import Arguments, Tool


class ToolSearchArguments(Arguments, frozen=True):
    query: Annotated[str, about("The task in words, or an exact server/tool")]
    limit: Annotated[int, Meta(ge=1, le=50)] = 5


class CallArguments(Arguments, frozen=True):
    name: Annotated[str, about("server/tool")]
    arguments: dict[str, Any] = field(default_factory=dict)


class SkillArguments(Arguments, frozen=True):
    name: str
    file: Annotated[str, about("A path inside the skill")] = ""


def skill_read(arguments: SkillArguments, caller: Caller) -> str:
    from ctxledger.tools.catalog.skills import find_skills, read_skill
    from ctxledger.tools.spill.spiller import Spiller

    skills = find_skills(caller.policy.catalog.skills, caller.project.folder)
    return Spiller(caller, "ctxledger/skill_read").guard(read_skill(skills, arguments.name, arguments.file))


def _served(_arguments: Arguments, _caller: Caller) -> NoReturn:
    raise LedgerError("This tool runs only in `ctxledger serve`.")


TOOL_SEARCH = Tool(
    "tool_search", "Find more tools and skills for a task. Gives their schemas.", ToolSearchArguments, _served
)
TOOL_CALL = Tool(
    "tool_call",
    "Call a tool found by tool_search.",
    CallArguments,
    _served,
    {"readOnlyHint": False, "destructiveHint": True, "openWorldHint": True},
)
TOOL_CALL_READONLY = Tool(
    "tool_call_readonly",
    "Call a tool that tool_search marks read-only. Prefer this to tool_call.",
    CallArguments,
    _served,
    {"readOnlyHint": True, "openWorldHint": True},
)
SKILL_READ = Tool("skill_read", "Read a skill's instructions, or one of its files.", SkillArguments, skill_read)
