"""Where each host keeps its transcripts, and which of its results ctxledger can reach."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ctxledger.server.hooks import CLIENT_NAMES
from ctxledger.server.hooks.guarding import EVENTS
from ctxledger.server.hooks.transcripts import claude_code, codex
from ctxledger.server.hooks.transcripts.record import Transcript
from ctxledger.server.setup.config import read_config
from ctxledger.server.setup.entries import server_entries
from ctxledger.server.setup.hosts import HOSTS, as_codex_spells, claude_dir

MCP_PREFIX = "mcp__"  # both hosts name a server's tool mcp__SERVER__TOOL


class BilledHost(NamedTuple):
    name: str
    client: str  # its name in the policy's `hosts`
    format: str  # of its messages, which also names their prices in the policy
    folder: Path
    files: list[Path]
    read: Callable[[Path], Transcript]
    reaches: Callable[[str], bool]  # given a tool's name
    records_compactions: bool  # whether the usage of the call that writes a summary is in the transcript


def _claude_code() -> BilledHost:
    folder = claude_dir() / "projects"
    hooked = re.compile(EVENTS["claude-code"]["PostToolUse"])
    return BilledHost(
        name="claude-code",
        client=CLIENT_NAMES["claude-code"],
        format="anthropic",
        folder=folder,
        files=list(folder.rglob("*.jsonl")),
        read=claude_code.read_transcript,
        reaches=lambda tool: bool(hooked.search(tool)),
        records_compactions=False,
    )


def _codex() -> BilledHost:
    """Its hooks cannot replace a result, so only the servers that `install` wraps are within reach."""
    app = HOSTS["codex"]
    _, config = read_config(app.config(), toml=True)
    servers = [server.name for server in server_entries(config.value, app) if not server.why_not_wrappable()]
    prefixes = tuple(as_codex_spells(f"{MCP_PREFIX}{server}__") for server in servers)
    folder = app.config().parent
    return BilledHost(
        name="codex",
        client=CLIENT_NAMES["codex"],
        format="responses",
        folder=folder,
        files=codex.transcript_files(folder),
        read=codex.read_transcript,
        reaches=lambda tool: as_codex_spells(tool).startswith(prefixes),
        records_compactions=True,
    )


BILLED_HOSTS = {"claude-code": _claude_code, "codex": _codex}
