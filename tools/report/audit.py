"""Find what breaks the prompt cache in a log of anyone's requests."""

import re
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from os.path import commonprefix
from typing import Any, NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import AssemblePolicy
from ctxledger.tools.assemble.hazards import hazards
from ctxledger.tools.assemble.message import FRAMING
from ctxledger.tools.text.jsonlines import read_values
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.masking import without_keys
from ctxledger.tools.text.wording import clip
from ctxledger.tools.tokens import count_tokens

FIXES = {
    "clock": "Move the time to the end of the request, or behind a tool such as current_time.",
    "id": "Keep request and session ids out of the prompt, or put them last.",
    "reordered tools": "Sort the tools by name, and their keys too.",
    "changed tools": "Keep the tool list fixed, and load rare tools on demand.",
    "injected memory": "Put retrieved text last, or behind a tool such as memory_search.",
    "rewritten history": "Only append; compact rarely and in large steps, as assemble_context does.",
    "changed system prompt": "Keep the system prompt fixed, and put what changes last.",
    "changed model": "Each model has its own cache. Keep to one in a conversation.",
}
ACCOUNTS = ("tools", "system", "history")
_MEMORY = re.compile(
    r"memor(?:y|ies)|retriev|recall|relevant|<context|user (?:profile|prefer)|known facts|记忆|检索", re.I
)
_CANDIDATES = 16  # conversations may be interleaved in one log
_tokens = lru_cache(20_000)(count_tokens)


class _Segment(NamedTuple):
    account: str
    place: str
    role: str
    text: str


class Break(NamedTuple):
    place: str
    line: int
    cause: str
    before: str
    after: str
    lost_tokens: int
    cost: int  # in tokens at the full input price
    fix: str


class AuditedRequest(NamedTuple):
    log_line: int
    accounts: dict[str, int]
    tokens: int
    cached: int
    broke: Break | None


def audit(log: str, name: str, policy: AssemblePolicy) -> list[AuditedRequest]:
    calls: list[AuditedRequest] = []
    earlier: deque[tuple[Any, list[_Segment]]] = deque(maxlen=_CANDIDATES)
    for line, value in read_values(log, name):
        body = _request(value)
        if body is None:
            raise LedgerError(f"{name}:{line}: not a model request: it has no messages, input or contents.")
        segments = list(_segments(body))
        accounts = {account: _size([each for each in segments if each.account == account]) for account in ACCOUNTS}
        cached, broke = 0, None
        if earlier:
            texts = {each.text for each in segments}
            model, previous = max(reversed(earlier), key=lambda each: _likeness(each[1], texts))
            provider = policy.anthropic if "system" in body or "claude" in str(body.get("model")) else policy.openai
            cached, broke = _compare(
                previous, segments, model != body.get("model"), provider.write_price - provider.read_price
            )
        earlier.append((body.get("model"), segments))
        calls.append(AuditedRequest(line, accounts, sum(accounts.values()), cached, broke))
    if not calls:
        raise LedgerError(f"{name} holds no requests.")
    return calls


def _request(value: Any, depth: int = 0) -> dict[str, Any] | None:
    if not isinstance(value, dict) or depth > 3:
        return None
    if isinstance(value.get("stable_prefix"), list):
        return value | {"messages": [*value["stable_prefix"], *(value.get("volatile_tail") or [])]}
    if any(isinstance(value.get(key), list) for key in ("messages", "input", "contents")) or isinstance(
        value.get("input"), str
    ):
        return value
    return next(filter(None, (_request(child, depth + 1) for child in value.values())), None)


def _segments(body: dict[str, Any]) -> Iterator[_Segment]:
    """In the order in which providers cache them."""
    for index, tool in enumerate(body["tools"] if isinstance(body.get("tools"), list) else ()):
        yield _Segment("tools", f"tools[{index}]", "", to_json(_unmarked(tool)))
    for key in ("system", "instructions", "systemInstruction"):
        if body.get(key):
            yield _Segment("system", key, "system", _text(body[key]))
    key = next(key for key in ("messages", "input", "contents") if isinstance(body.get(key), list | str))
    leading = True
    for index, message in enumerate([body[key]] if isinstance(body[key], str) else body[key]):
        role = str(message.get("role", "")) if isinstance(message, dict) else "user"
        leading = leading and role in ("system", "developer")
        yield _Segment("system" if leading else "history", f"{key}[{index}]", role, _text(message))


def _unmarked(value: Any) -> Any:
    return {key: item for key, item in value.items() if key != "cache_control"} if isinstance(value, dict) else value


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else to_json(value)
    if "image" in str(value.get("type")):
        return f"[image {hash(to_json(_unmarked(value))):x}]"
    inner = [_text(value[key]) for key in ("text", "content", "parts") if value.get(key)]
    rest = {
        key: item
        for key, item in sorted(_unmarked(value).items())
        if item and key not in ("text", "content", "parts", "role", "type")
    }
    return "\n".join([*inner, *([to_json(rest)] if rest else [])])


def _size(segments: list[_Segment]) -> int:
    return sum(FRAMING + _tokens(segment.text) for segment in segments)


def _likeness(segments: list[_Segment], texts: set[str]) -> int:
    return sum(len(segment.text) for segment in segments if segment.text in texts)


def _compare(old: list[_Segment], new: list[_Segment], other_model: bool, price: float) -> tuple[int, Break | None]:
    same = next(
        (n for n, pair in enumerate(zip(old, new, strict=False)) if pair[0][2:] != pair[1][2:]), min(len(old), len(new))
    )
    cached, place, line, before, after, cause = 0, "model", 1, "", "", "changed model"
    if not other_model:
        cached = _size(new[:same])
        if same in (len(old), len(new)):
            return cached, None
        was, now = old[same], new[same]
        at = len(commonprefix([was.text, now.text])) if was.role == now.role else 0  # noqa: RUF071
        cached += _tokens(now.text[:at])
        if same == len(old) - 1 and at == len(was.text):
            return cached, None
        start = max(now.text.rfind("\n", 0, at) + 1, at - 50)
        before, after = (_shown(each.text, start) for each in (was, now))
        place, line, cause = now.place, now.text.count("\n", 0, at) + 1, _cause(old, new, same, at)
    lost = max(min(_size(old), _size(new)) - cached, 0)
    return cached, Break(place, line, cause, before, after, lost, round(lost * price), FIXES[cause])


def _shown(text: str, start: int) -> str:
    """From the start of a word, so that a key keeps the prefix that gives it away."""
    start -= len(re.split(r"\s", text[max(start - 200, 0) : start])[-1])
    return clip(without_keys(text[start : start + 400].partition("\n")[0]), 130)


def _cause(old: list[_Segment], new: list[_Segment], same: int, at: int) -> str:
    was, now = old[same], new[same]
    tools = [sorted("".join(sorted(each.text)) for each in side if each.account == "tools") for side in (old, new)]
    if "tools" in (was.account, now.account) and tools[0] == tools[1]:
        return "reordered tools"
    start = max(at - 80, 0)
    kinds = [
        {kind for kind, match in hazards(each.text[start : at + 80]) if match.start() - 12 <= at - start <= match.end()}
        for each in (was, now)
    ]
    if shared := kinds[0] & kinds[1]:
        return min(shared)
    words = [
        re.findall(r"[\w-]+", each.text[:at])[-1:] + re.findall(r"^[\w-]+", each.text[at : at + 80])
        for each in (was, now)
    ]
    if all(re.search(r"(?=[a-f]*\d)[0-9a-f]{8}", "".join(each)) for each in words):
        return "id"
    if "tools" in (was.account, now.account):
        return "changed tools"
    spoken = [each for each in (was, now) if each.role not in ("tool", "assistant")]
    if any(_MEMORY.search(each.text[:200] + each.text[max(at - 600, 0) : at + 200]) for each in spoken):
        return "injected memory"
    return "changed system prompt" if "system" in (was.account, now.account) else "rewritten history"
