"""The parts of MCP's specification that the SDK has already written down. server/sdk implements this."""

from typing import Any, Protocol


class Specification(Protocol):
    def is_valid(self, field: str, item: Any) -> bool:
        """Whether a host would accept this item in the list called `field`, such as `tools`."""

    def matches_template(self, template: str, uri: str) -> bool: ...
