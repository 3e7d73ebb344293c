"""The caller's tools, in one provider's form and in an order that does not change."""

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.formats.gemini import ungrouped_tools
from ctxledger.tools.assemble.formats.interface import ProviderFormat, ToolOutline
from ctxledger.tools.assemble.values import in_sending_order
from ctxledger.tools.text.jsonvalues import Json

# MCP's, Anthropic's, OpenAI's and Gemini's
_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema")
_SHARED_OPTIONS = ("strict", "defer_loading")  # they mean the same to each provider that has them
_SERVER_KEYS = ("mcp_server_name", "server_label")  # of a remote MCP server's tools, for Anthropic and for OpenAI


def canonical_tools(tools: list[Json], format: ProviderFormat) -> list[Json]:
    by_name: dict[str, Json] = {}
    for index, given in enumerate(tools):
        if "toolSpec" in given:
            raise LedgerError(f"tools[{index}] is in the Bedrock Converse format. Pass it in MCP's or a provider's.")
        for tool in ungrouped_tools(given):
            if not format.owns_tool(tool) and not _is_built_in(tool, format):
                tool = format.define_tool(_outline(tool))
            name = tool_name(tool)
            if name is None:
                raise LedgerError(f"tools[{index}] has no name.")
            if by_name.setdefault(name, tool) != tool:
                raise LedgerError(f"Two different tools are named {name}.")
    return [in_sending_order(by_name[name]) for name in sorted(by_name)]


def tool_name(tool: Json) -> str | None:
    """A built-in tool with no name goes by its type, and by its server if it has one."""
    inner = tool.get("function") or tool.get("custom") or tool
    if not isinstance(inner, dict):
        return None
    if inner.get("name"):
        return inner["name"] if isinstance(inner["name"], str) else None
    if _is_gemini_built_in(inner):
        return " ".join(sorted(key for key, item in inner.items() if item is not None))
    if inner.get("type") in ("function", None):
        return None
    return " ".join(str(inner[key]) for key in ("type", *_SERVER_KEYS) if key in inner)


def _is_built_in(tool: Json, format: ProviderFormat) -> bool:
    """A provider's own tool, such as {"type": "web_search"}, cannot be converted."""
    if format.name == "gemini":
        return _is_gemini_built_in(tool)
    if tool.get("type") == "tool_search":  # OpenAI's may have a schema
        return True
    has_schema = isinstance(tool.get("function"), dict) or any(key in tool for key in _SCHEMA_KEYS)
    return "type" in tool and not has_schema


def _is_gemini_built_in(tool: Json) -> bool:
    """Such as {"googleSearch": {}}."""
    return bool(tool) and not tool.keys() & {"name", "description", "type", "function", *_SCHEMA_KEYS}


def _outline(tool: Json) -> ToolOutline:
    if isinstance(tool.get("function"), dict):
        tool = tool | tool["function"]
    heading = {key: tool[key] for key in ("name", "description") if tool.get(key)}
    options = {key: tool[key] for key in _SHARED_OPTIONS if tool.get(key)}
    schema = next((tool[key] for key in _SCHEMA_KEYS if key in tool), {"type": "object", "properties": {}})
    return ToolOutline(heading, schema, options)
