"""The tool list as `wrap` shows it, and what it learns from the upstream's."""

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ctxledger.policies.model import Policy
from ctxledger.server.upstream.guard import Guard, has_widget
from ctxledger.tools.spill.tools import SPILL_TOOLS
from ctxledger.tools.text.files import write_atomically
from ctxledger.tools.text.jsonvalues import Json


class ToolList:
    def __init__(self, home: Path, identity: str, *, adds_tools: bool) -> None:
        self.own = {tool.name: tool for tool in SPILL_TOOLS} if adds_tools else {}
        self._widget_file = home / "catalog" / f"{identity}.widgets"

    @cached_property
    def widgets(self) -> set[str]:
        """The tools with a widget. Saved, because a host that has cached the list may call without asking for it."""
        try:
            return set(json.loads(self._widget_file.read_bytes()))
        except (OSError, ValueError):
            return set()

    def page(self, tools: list[Any], guard: Guard, policy: Policy, *, is_first: bool) -> list[Any]:
        """One page of the upstream's list, guarded. Our own tools go at the end of the first."""
        self._note_widgets([tool for tool in tools if isinstance(tool, dict)])
        listed = []
        for tool in tools:
            if not isinstance(tool, dict):
                listed.append(tool)
                continue
            name = str(tool.get("name"))
            if name in self.own and not is_first:
                continue  # ours is listed already
            self.own.pop(name, None)  # the upstream has its own
            listed.append(guard.listed(tool, policy))
        if is_first:
            listed += [tool.listing() for tool in self.own.values()]
        return listed

    def _note_widgets(self, tools: list[Json]) -> None:
        on_other_pages = self.widgets - {str(tool.get("name")) for tool in tools}
        widgets = on_other_pages | {str(tool.get("name")) for tool in tools if has_widget(tool)}
        if widgets != self.widgets:
            self.widgets = widgets
            with suppress(OSError):
                write_atomically(self._widget_file, json.dumps(sorted(widgets)).encode())
