"""A finished tool call, in the same form for every host."""

from typing import Any, NamedTuple


class HostCall(NamedTuple):
    server: str  # an MCP server's name, or the host's for a built-in tool
    name: str
    arguments: dict[str, Any] | None  # None keeps the result from being repacked
    texts: list[str]
    is_shell: bool = False
    saved_path: str | None = None  # the file with all of the result, if the host has cut it

    @property
    def tool(self) -> str:
        """Its name in policy rules."""
        return f"{self.server}/{self.name}"


def shell_call(host: str, name: str, command: str, texts: list[str], saved_path: str | None = None) -> HostCall:
    """Only the command counts as an argument, since the model words the description anew each time."""
    return HostCall(host, name, {"command": command}, texts, is_shell=True, saved_path=saved_path)


def texts_of(blocks: list[dict[str, Any]]) -> list[str]:
    return [block["text"] for block in blocks if "text" in block]
