"""What tools say of themselves: MCP's `readOnlyHint`."""

from collections.abc import Iterable

from ctxledger.tools.text.jsonvalues import Json

Marks = tuple[tuple[str, bool], ...]  # for each tool that says so, its name and whether it only reads


def read_marks(tools: Iterable[Json]) -> Marks:
    marks = {}
    for tool in tools:
        definition = tool["function"] if isinstance(tool.get("function"), dict) else tool
        annotations = tool.get("annotations") or definition.get("annotations")
        if isinstance(annotations, dict) and isinstance(annotations.get("readOnlyHint"), bool):
            marks[str(definition.get("name"))] = annotations["readOnlyHint"]
    return tuple(sorted(marks.items()))
