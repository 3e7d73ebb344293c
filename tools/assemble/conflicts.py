"""Settle snippets that give one field different values: by trust, then by recency."""

from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from math import inf
from typing import Any, NamedTuple

from ctxledger.policies.model import AssemblePolicy
from ctxledger.tools.assemble.result import ConflictCandidate, SnippetConflict
from ctxledger.tools.assemble.tool import Snippet
from ctxledger.tools.assemble.values import canonical_json
from ctxledger.tools.memory.dates import period

_TRUST = {"high": 0.9, "medium": 0.5, "low": 0.1}


class Settlement(NamedTuple):
    conflicts: list[SnippetConflict]
    losers: list[int]  # indexes of snippets


class _Standing(NamedTuple):
    """Sorts the winner first."""

    distrust: float
    age: float
    value: str
    source: str
    number: int


def settle_conflicts(snippets: Sequence[Snippet], policy: AssemblePolicy) -> Settlement:
    by_field: dict[str, list[_Standing]] = defaultdict(list)
    for number, snippet in enumerate(snippets):
        if snippet.field:
            by_field[snippet.field].append(_standing(snippet, number, policy))

    settlement = Settlement([], [])
    for field in sorted(by_field):
        ranked = sorted(by_field[field])
        losers = [each for each in ranked if each.value != ranked[0].value]
        if not losers:
            continue
        candidates = [_candidate(snippets[each.number], policy) for each in ranked]
        rule = _deciding_rule(ranked[0], losers[0])
        settlement.conflicts.append(
            SnippetConflict(field=field, candidates=candidates, winner=candidates[0], rule=rule)
        )
        settlement.losers.extend(each.number for each in losers)
    return settlement


def snippet_trust(snippet: Snippet, policy: AssemblePolicy) -> float:
    if isinstance(snippet.trust, str):
        return _TRUST[snippet.trust]
    if snippet.trust is not None:
        return snippet.trust
    for glob, trust in policy.trust.items():
        if fnmatchcase(snippet.source, glob):
            return trust
    return _TRUST["medium"]


def _value(snippet: Snippet) -> Any:
    return snippet.text if snippet.value is None else snippet.value


def _standing(snippet: Snippet, number: int, policy: AssemblePolicy) -> _Standing:
    value = _value(snippet)
    comparable = value.strip() if isinstance(value, str) else canonical_json(value).decode()
    age = -period(snippet.at).start if snippet.at else inf
    return _Standing(-snippet_trust(snippet, policy), age, comparable, snippet.source, number)


def _candidate(snippet: Snippet, policy: AssemblePolicy) -> ConflictCandidate:
    trust = snippet_trust(snippet, policy)
    return ConflictCandidate(value=_value(snippet), source=snippet.source, trust=trust, at=snippet.at)


def _deciding_rule(winner: _Standing, runner_up: _Standing) -> str:
    if winner.distrust != runner_up.distrust:
        return "trust"
    if winner.age != runner_up.age:
        return "recency"
    return "tie, by value order"
