"""Command-line options made from a tool's definition."""

import argparse
from typing import Any

from ctxledger.tools.core.tool import Tool


def add_options(parser: argparse.ArgumentParser, tool: Tool, *, positional: str) -> None:
    """An option for each of the tool's arguments, but for `positional`, which is given without a name."""
    schema = tool.listing()["inputSchema"]
    for name, field in schema["properties"].items():
        help_text = field.get("description", "").replace("%", "%%")  # argparse formats help with %
        if name == positional:
            required = name in schema.get("required", ())
            parser.add_argument(name, nargs=None if required else "?", metavar=name.upper(), help=help_text)
        else:
            action = "append" if field["type"] == "array" else "store"
            parser.add_argument("--" + name.replace("_", "-"), action=action, help=help_text)


def given(args: argparse.Namespace, tool: Tool) -> dict[str, Any]:
    """The tool's arguments as the command line gave them; None for those left out."""
    return {name: getattr(args, name) for name in tool.arguments.__struct_fields__}
