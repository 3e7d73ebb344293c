"""The caller's tools, in one provider's form and in an order that does not change."""

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.formats.interface import ProviderFormat, ToolOutline
from ctxledger.tools.text.jsonvalues import Json

_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters")  # MCP's, Anthropic's and OpenAI's


def canonical_tools(tools: list[Json], format: ProviderFormat) -> list[Json]:
    by_name: dict[str, Json] = {}
    for index, given in enumerate(tools):
        tool = {key: value for key, value in given.items() if key != "cache_control"}
        if not format.owns_tool(tool) and not _is_built_in(tool):
            tool = format.define_tool(_outline(tool))
        name = _name(tool)
        if not isinstance(name, str):
            raise LedgerError(f"tools[{index}] has no name.")
        if by_name.setdefault(name, tool) != tool:
            raise LedgerError(f"Two different tools are named {name}.")
    return [by_name[name] for name in sorted(by_name)]


def _is_built_in(tool: Json) -> bool:
    """A provider's own tool, such as {"type": "web_search"}, has no schema and cannot be converted."""
    has_schema = isinstance(tool.get("function"), dict) or any(key in tool for key in _SCHEMA_KEYS)
    return "type" in tool and not has_schema


def _outline(tool: Json) -> ToolOutline:
    if isinstance(tool.get("function"), dict):
        tool = tool["function"]
    heading = {key: tool[key] for key in ("name", "description") if tool.get(key)}
    for key in _SCHEMA_KEYS:
        if key in tool:
            return ToolOutline(heading, tool[key])
    return ToolOutline(heading, {"type": "object", "properties": {}})


def _name(tool: Json) -> object:
    """A built-in tool with no name goes by its type."""
    inner = tool.get("function") or tool.get("custom") or tool
    if not isinstance(inner, dict):
        return None
    if inner.get("name"):
        return inner["name"]
    return None if inner.get("type") == "function" else inner.get("type")
