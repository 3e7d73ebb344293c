"""What the ledger says was kept out of context."""

import glob
import time
from collections.abc import Iterator
from math import ceil
from pathlib import Path

import msgspec
from msgspec import Struct, field

from ctxledger.policies.model import Policy
from ctxledger.policies.units import DAY
from ctxledger.tools.core.ledger import day_of
from ctxledger.tools.storage.homes import tenant_home
from ctxledger.tools.storage.ledger import Total
from ctxledger.tools.storage.ledgers import ledger_at, ledger_tenants
from ctxledger.tools.text.jsonvalues import to_json

_MOSTLY_READ = 0.7  # of a tool's spilled tokens: with the extra calls, spilling then saves about nothing
_HARDLY_READ = 0.1
_FEW_FAILURES = 0.05  # of the reads and queries
_LEAN_CHARS = 8000  # the lean preset's limit
_ROUND_LIMIT = 10_000  # a suggested limit is a multiple of this
_MOST_SUGGESTIONS = 8


class SpillFigures(Struct, kw_only=True):
    """The tokens are estimates."""

    spills: int = 0
    spilled_tokens: int = 0
    notice_tokens: int = 0
    mid_sized: int = 0
    repack_saved_tokens: int = 0  # net of the pointers that follow mid-sized results
    script_saved_tokens: int = 0  # results that scripts took in the model's place, net of their replies
    reads: int = 0
    failed_reads: int = 0  # of those
    read_tokens: int = 0
    saved_tokens: int = 0


class GroupFigures(SpillFigures):
    """The figures of one server, tool or day. Each subclass gives `name` its key in JSON."""

    name: str


class ServerFigures(GroupFigures):
    name: str = field(name="server")


class ToolFigures(GroupFigures):
    name: str = field(name="tool")


class DayFigures(GroupFigures):
    name: str = field(name="day")


class AssemblyFigures(Struct):
    """The tokens are counted."""

    calls: int = 0
    history_tokens: int = 0
    sent_tokens: int = 0
    saved_tokens: int = 0


class SuggestedRule(Struct, omit_defaults=True):
    match: str
    max_chars: int
    max_tokens: int | None = None


class Suggestion(Struct):
    rule: SuggestedRule
    why: str


class Savings(Struct, kw_only=True):
    days: int
    estimated: bool = True
    total: SpillFigures
    by_server: list[GroupFigures]  # the heaviest first
    by_tool: list[GroupFigures]  # likewise
    by_day: list[GroupFigures]  # the oldest first
    assembly: AssemblyFigures
    suggestions: list[Suggestion]


def savings(home: Path, days: int, policy: Policy) -> Savings:
    total, assembly = SpillFigures(), AssemblyFigures()
    servers: dict[str, GroupFigures] = {}
    tools: dict[str, GroupFigures] = {}
    dates: dict[str, GroupFigures] = {}
    largest: dict[str, int] = {}
    for row in _totals(policy.storage.url, home, days):
        if row.kind == "assemble":
            _add_assemblies(assembly, row)
            continue
        server = row.tool.rpartition("/")[0]
        _add(total, row)
        _add(servers.setdefault(server, ServerFigures(server)), row)
        _add(tools.setdefault(row.tool, ToolFigures(row.tool)), row)
        _add(dates.setdefault(row.day, DayFigures(row.day)), row)
        largest[row.tool] = max(largest.get(row.tool, 0), row.largest)

    by_tool = sorted(tools.values(), key=_heaviest_first)
    suggestions = [_suggestion(tool, largest[tool.name], policy) for tool in by_tool]
    return Savings(
        days=days,
        total=total,
        by_server=sorted(servers.values(), key=_heaviest_first),
        by_tool=by_tool,
        by_day=[dates[day] for day in sorted(dates)],
        assembly=assembly,
        suggestions=[each for each in suggestions if each is not None][:_MOST_SUGGESTIONS],
    )


def rules_to_paste(suggestions: list[Suggestion]) -> str:
    rules = [f"    - {to_json(msgspec.to_builtins(each.rule))}  # {each.why}" for each in suggestions]
    return "\n".join(["spill:", "  rules:", *rules])


def _totals(url: str, home: Path, days: int) -> Iterator[Total]:
    """From the owner's ledger, and from that of every other tenant."""
    since = day_of(time.time() - (days - 1) * DAY)
    for tenant in ledger_tenants(url, home):
        yield from ledger_at(url, tenant_home(home, tenant), tenant).totals(since)


def _add(figures: SpillFigures, row: Total) -> None:
    if row.kind == "spill":
        figures.spills += row.events
        figures.spilled_tokens += row.whole
        figures.notice_tokens += row.sent
    elif row.kind == "mid":
        figures.mid_sized += row.events
        figures.repack_saved_tokens += row.whole - row.sent
    elif row.kind == "script":
        figures.script_saved_tokens += row.whole - row.sent
    else:
        figures.reads += row.events
        figures.read_tokens += row.sent
        if row.kind == "fail":
            figures.failed_reads += row.events
    figures.saved_tokens += row.whole - row.sent


def _add_assemblies(figures: AssemblyFigures, row: Total) -> None:
    figures.calls += row.events
    figures.history_tokens += row.whole
    figures.sent_tokens += row.sent
    figures.saved_tokens += row.whole - row.sent


def _heaviest_first(figures: GroupFigures) -> tuple[int, str]:
    return -figures.spilled_tokens - figures.repack_saved_tokens - figures.script_saved_tokens, figures.name


def _suggestion(tool: GroupFigures, largest: int, policy: Policy) -> Suggestion | None:
    has_rule = policy.spill.rule_for(tool.name).match != "*"
    if not tool.spills or tool.name.startswith("cli/") or has_rule:
        return None
    # A name must match itself and no other, and stay on one line of YAML.
    match = "".join(char if char.isprintable() else "?" for char in glob.escape(tool.name))
    share = tool.read_tokens / max(tool.spilled_tokens, 1)
    if share >= _MOSTLY_READ:
        limit = ceil(largest / _ROUND_LIMIT) * _ROUND_LIMIT
        rule = SuggestedRule(match, max_chars=limit, max_tokens=limit)
        return Suggestion(rule, f"{share:.0%} was read back, so spilling saved little")
    # Where queries fail, little is read back because the model could not get at the data, not because it had no need.
    reads_work = tool.failed_reads <= _FEW_FAILURES * tool.reads
    if share < _HARDLY_READ and reads_work and policy.spill.max_chars > _LEAN_CHARS:
        rule = SuggestedRule(match, max_chars=_LEAN_CHARS)
        return Suggestion(rule, f"only {share:.0%} was read back, so smaller results could spill too")
    return None
