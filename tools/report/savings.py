"""What the ledger says was kept out of context."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctxledger.policies.model import Policy
from ctxledger.tools.storage.database import CorruptError
from ctxledger.tools.storage.ledger import FILE, ledger_at
from ctxledger.tools.text.jsonvalues import to_json

FIGURES = ("spills", "spilled_tokens", "notice_tokens", "reads", "read_tokens", "saved_tokens")
_LEAN_CHARS = 8000


def savings(home: Path, days: int, policy: Policy) -> dict[str, Any]:
    """Spill figures are estimates; assembly's are counts."""
    since = time.strftime("%Y-%m-%d", time.localtime(max(time.time() - (days - 1) * 86400, 86400)))
    groups: dict[str, dict[str, Counter[str]]] = {name: defaultdict(Counter) for name in ("server", "tool", "day")}
    total: Counter[str] = Counter()
    assembly = Counter({"calls": 0, "history_tokens": 0, "sent_tokens": 0})
    largest: Counter[str] = Counter()
    for day, kind, tool, count, whole, sent, chars in _rows(home, since):
        if kind == "assemble":
            assembly.update(calls=count, history_tokens=whole, sent_tokens=sent)
            continue
        figures = (
            {"spills": count, "spilled_tokens": whole, "notice_tokens": sent}
            if kind == "spill"
            else {"reads": count, "read_tokens": sent}
        )
        largest[tool] = max(largest[tool], chars)
        for sums in (total, groups["server"][tool.rpartition("/")[0]], groups["tool"][tool], groups["day"][day]):
            sums.update(figures, saved_tokens=whole - sent)

    def rows(name: str) -> list[dict[str, Any]]:
        ordered = sorted(
            groups[name].items(), key=lambda each: (0 if name == "day" else -each[1]["spilled_tokens"], each[0])
        )
        return [{name: key} | {figure: sums[figure] for figure in FIGURES} for key, sums in ordered]

    return {
        "days": days,
        "estimated": True,
        "total": {figure: total[figure] for figure in FIGURES},
        **{f"by_{name}": rows(name) for name in groups},
        "assembly": dict(assembly) | {"saved_tokens": assembly["history_tokens"] - assembly["sent_tokens"]},
        "suggestions": [each for row in rows("tool") if (each := _suggestion(row, largest[row["tool"]], policy))][:8],
    }


def rules_to_paste(suggestions: list[dict[str, Any]]) -> str:
    rules = (f"    - {to_json(each['rule'])}  # {each['why']}" for each in suggestions)
    return "\n".join(["spill:", "  rules:", *rules])


def _rows(home: Path, since: str) -> Iterator[tuple[Any, ...]]:
    for file in (*home.glob(FILE), *home.glob(f"tokens/*/{FILE}")):
        with suppress(CorruptError), ledger_at(file.parent).transaction(write=False) as db:  # its writer starts anew
            yield from db.execute("SELECT * FROM totals WHERE day >= ?", (since,)).fetchall()


def _suggestion(row: dict[str, Any], largest: int, policy: Policy) -> dict[str, Any] | None:
    tool, share = row["tool"], row["read_tokens"] / max(row["spilled_tokens"], 1)
    if not row["spills"] or tool.startswith("cli/") or policy.spill.rule_for(tool).match != "*":
        return None
    # A name must match itself and no other, and stay on one line of YAML.
    match = "".join(char if char.isprintable() else "?" for char in re.sub(r"[*?[]", r"[\g<0>]", tool))
    if share >= 0.7:
        room = -(-largest // 10_000) * 10_000
        return {
            "rule": {"match": match, "max_chars": room, "max_tokens": room},
            "why": f"{share:.0%} was read back, so spilling saved little",
        }
    if share < 0.1 and policy.spill.max_chars > _LEAN_CHARS:
        return {
            "rule": {"match": match, "max_chars": _LEAN_CHARS},
            "why": f"only {share:.0%} was read back, so smaller results could spill too",
        }
    return None
