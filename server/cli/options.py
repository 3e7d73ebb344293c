"""Command-line options made from a tool's definition."""

import argparse
from typing import Any

from ctxledger.tools.core.tool import Tool


def add_options(parser: argparse.ArgumentParser, tool: Tool, *, positional: str) -> None:
    schema = tool.listing()["inputSchema"]
    for name, field in schema["properties"].items():
        text = field.get("description", "").replace("%", "%%")
        if name == positional:
            parser.add_argument(
                name, nargs=None if name in schema.get("required", ()) else "?", metavar=name.upper(), help=text
            )
        else:
            action = "append" if field["type"] == "array" else "store"
            parser.add_argument("--" + name.replace("_", "-"), action=action, help=text)


def given(args: argparse.Namespace, tool: Tool) -> dict[str, Any]:
    return {name: getattr(args, name) for name in tool.arguments.__struct_fields__}
