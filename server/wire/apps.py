"""MCP Apps: a tool may have a widget, a page that the host shows and that reads and calls for itself."""

from typing import Any

from ctxledger.tools.text.jsonvalues import Json, dig

_EXTENSION = "io.modelcontextprotocol/ui"


def shows_widgets(capabilities: Json) -> bool:
    """Such a host keeps app-only tools from its model. Any other would show them."""
    return dig(capabilities, "extensions", _EXTENSION) is not None


def has_widget(tool: Any) -> bool:
    return bool(dig(tool, "_meta", "ui") or dig(tool, "_meta", "ui/resourceUri"))


def is_app_only(tool: Any) -> bool:
    visibility = dig(tool, "_meta", "ui", "visibility")
    return isinstance(visibility, list) and "model" not in visibility


def is_widget_resource(uri: str) -> bool:
    return uri.lower().startswith("ui://")
