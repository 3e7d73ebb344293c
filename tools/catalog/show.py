"""Search hits and schemas as a model reads them."""

from collections.abc import Sequence
from typing import Any

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.catalog.index import Item
from ctxledger.tools.catalog.skills import Skill
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import call, clip

_NOISE = ("$schema", "title", "x-mcp-header")


def is_read_only(tool: Json) -> bool:
    return (tool.get("annotations") or {}).get("readOnlyHint") is True


def show_hits(items: Sequence[Item], limits: Limits) -> str:
    """Descriptions shrink first, then the last hits lose their schemas, then they go."""

    def render(width: int, schemas: int = len(items), count: int = len(items)) -> str:
        return sendable("\n".join(_hit(item, width, number < schemas) for number, item in enumerate(items[:count])))

    for width in (4000 if len(items) == 1 else 400, 160, 60):
        if limits.fit(text := render(width)):
            return text
    if limits.fit(render(60, 0)):
        return limits.largest(lambda schemas: render(60, schemas), len(items))
    return limits.largest(lambda count: render(60, 0, count), len(items), 1)


def show_schema(tool: Json, width: int = 400) -> str:
    return to_json(_compact(tool["inputSchema"], width))


def check_arguments(name: str, tool: Json, arguments: Json) -> None:
    """Raise with the schema if the arguments plainly do not fit. The upstream has the last word on the rest."""
    from ctxledger.tools.catalog.validation import first_problem

    if problem := first_problem(tool["inputSchema"], arguments):
        raise LedgerError(f"{name} was not called: {clip(problem, 300)}. Schema: {show_schema(tool)}")


def _hit(item: Item, width: int, with_schema: bool) -> str:
    if isinstance(item.source, Skill):
        return f"{call('skill_read', name=item.name)}: {_short(item.source.description, max(width, 200))}"
    tool = item.source
    schema = show_schema(tool, width // 2) if with_schema else f"schema: {call('tool_search', query=item.name)}"
    description = _short(tool.get("description") or "", max(width, 120))
    return f"{item.name}{' (read-only)' * is_read_only(tool)}: {description}\n {schema}"


def _short(text: str, width: int) -> str:
    return clip(" ".join(text[: 4 * width].split()), width)


def _compact(schema: Any, width: int, *, names: bool = False) -> Any:
    """`names` marks an object whose keys are argument names, which may be spelled like keywords."""
    if isinstance(schema, list):
        return [_compact(item, width) for item in schema]
    if not isinstance(schema, dict):
        return schema
    compact = {}
    for key, value in schema.items():
        if names or key not in ("description", "default", "enum", "const", "examples", *_NOISE):
            compact[key] = _compact(value, width, names=not names and key in ("properties", "$defs", "definitions"))
        elif key not in _NOISE and (key != "description" or width > 40):
            compact[key] = _short(str(value), width) if key == "description" else value
    return compact
