"""The SDK's types and URI templates, lent to the application."""

from typing import Any

import mcp_types
from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

from ctxledger.tools.text.jsonvalues import dig, to_json
from ctxledger.tools.text.unicode import sendable

_MODELS: dict[str, Any] = {
    "tools": mcp_types.Tool,
    "prompts": mcp_types.Prompt,
    "resources": mcp_types.Resource,
    "resourceTemplates": mcp_types.ResourceTemplate,
}


class SdkSpecification:
    def is_valid(self, field: str, item: Any) -> bool:
        try:
            _MODELS[field].model_validate(item, by_name=False)
        except ValueError:
            return False
        if field == "tools" and dig(item, "inputSchema", "type") != "object":
            return False
        text = to_json(item)
        return sendable(text) == text

    def matches_template(self, template: str, uri: str) -> bool:
        try:
            return UriTemplate.parse(template).match(uri) is not None
        except InvalidUriTemplate:
            return False
