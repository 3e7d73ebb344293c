"""What a tool's definition says: whether the tool only reads, and which arguments it takes."""

from typing import Any

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.text.wording import clip, one_line

_WIDTH_IN_ERRORS = 400  # characters of each argument's description
_USELESS_WIDTH = 40  # an argument's description is left out when it would be no longer than this
_PROBLEM_CHARS = 300

_NOISE = ("$schema", "title", "x-mcp-header")
_LITERAL_KEYWORDS = ("default", "enum", "const", "examples")  # their values are data, not schemas
_NAMING_KEYWORDS = ("properties", "$defs", "definitions")  # their keys are names, even one such as "title"


def is_read_only(tool: Json) -> bool:
    return (tool.get("annotations") or {}).get("readOnlyHint") is True


def show_schema(tool: Json, width: int = _WIDTH_IN_ERRORS) -> str:
    """A tool's input schema, with each description cut to `width` characters."""
    return to_json(_compact(tool["inputSchema"], width))


def check_arguments(name: str, tool: Json, arguments: Json) -> None:
    """Raise with the schema if the arguments plainly do not fit. The upstream has the last word on the rest."""
    from ctxledger.tools.catalog.validation import first_problem  # jsonschema is slow to import

    if problem := first_problem(tool["inputSchema"], arguments):
        raise LedgerError(f"{name} was not called: {clip(problem, _PROBLEM_CHARS)}. Schema: {show_schema(tool)}")


def _compact(schema: Any, width: int) -> Any:
    """The schema without what a model does not need."""
    if isinstance(schema, list):
        return [_compact(item, width) for item in schema]
    if not isinstance(schema, dict):
        return schema
    compact: Json = {}
    for keyword, value in schema.items():
        if keyword == "description":
            if width > _USELESS_WIDTH:
                compact[keyword] = one_line(str(value), width)
        elif keyword in _LITERAL_KEYWORDS:
            compact[keyword] = value
        elif keyword in _NAMING_KEYWORDS and isinstance(value, dict):
            compact[keyword] = {name: _compact(each, width) for name, each in value.items()}
        elif keyword not in _NOISE:
            compact[keyword] = _compact(value, width)
    return compact
