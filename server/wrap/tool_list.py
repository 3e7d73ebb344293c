"""The tool list as `wrap` shows it, and what it learns from the upstream's."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ctxledger.policies.model import Policy
from ctxledger.server.upstream.guard import Asked, Guard
from ctxledger.server.wire.apps import has_widget, is_app_only, shows_widgets
from ctxledger.tools.script.tools import SCRIPT_RUN_ON_SPILLS
from ctxledger.tools.spill.tools import SPILL_TOOLS
from ctxledger.tools.text.files import write_atomically
from ctxledger.tools.text.jsonvalues import Json


class _ToolsOfAKind:
    """Their names are saved, because a host that has cached the list may call without asking for it."""

    def __init__(self, file: Path, is_of_the_kind: Callable[[Json], bool]) -> None:
        self._file = file
        self._is_of_the_kind = is_of_the_kind

    @cached_property
    def names(self) -> set[str]:
        try:
            return set(json.loads(self._file.read_bytes()))
        except (OSError, ValueError):
            return set()

    def note(self, page: list[Json]) -> None:
        on_other_pages = self.names - {str(tool.get("name")) for tool in page}
        names = on_other_pages | {str(tool.get("name")) for tool in page if self._is_of_the_kind(tool)}
        if names != self.names:
            self.names = names
            with suppress(OSError):
                write_atomically(self._file, json.dumps(sorted(names)).encode())


class ToolList:
    def __init__(self, home: Path, identity: str, *, adds_tools: bool) -> None:
        self.own = {tool.name: tool for tool in (*SPILL_TOOLS, SCRIPT_RUN_ON_SPILLS)} if adds_tools else {}
        self._with_widget = _ToolsOfAKind(home / "catalog" / f"{identity}.widgets", has_widget)
        self._app_only = _ToolsOfAKind(home / "catalog" / f"{identity}.app-only", is_app_only)

    def call_of(self, tool: str, arguments: Json) -> Asked:
        return Asked(
            tool, arguments, has_widget=tool in self._with_widget.names, is_for_widget=tool in self._app_only.names
        )

    def page(self, tools: list[Any], guard: Guard, policy: Policy, capabilities: Json, *, is_first: bool) -> list[Any]:
        """One page of the upstream's list, for a host with these capabilities. Ours go at the end of the first."""
        for kind in (self._with_widget, self._app_only):
            kind.note([tool for tool in tools if isinstance(tool, dict)])
        listed = []
        for tool in tools:
            if not isinstance(tool, dict):
                listed.append(tool)
                continue
            if is_app_only(tool) and not shows_widgets(capabilities):
                continue
            name = str(tool.get("name"))
            if name in self.own and not is_first:
                continue  # ours is listed already
            self.own.pop(name, None)  # the upstream has its own
            listed.append(guard.listed(tool, policy))
        if is_first:
            listed += [tool.listing() for tool in self.own.values()]
        return listed
