"""Find what breaks the prompt cache in a log of anyone's requests."""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple

from msgspec import Struct

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import AssemblePolicy, Provider
from ctxledger.tools.assemble.message import FRAMING
from ctxledger.tools.report.causes import FIXES, break_cause
from ctxledger.tools.report.segments import Segment, find_request, request_segments
from ctxledger.tools.text.jsonlines import read_values
from ctxledger.tools.text.jsonvalues import Json
from ctxledger.tools.text.masking import without_keys
from ctxledger.tools.text.wording import clip
from ctxledger.tools.tokens import count_tokens

_CANDIDATES = 16  # earlier requests to compare with, since conversations may be interleaved in one log
_REMEMBERED_TEXTS = 20_000  # each request repeats most of the last
_LEAD_CHARS = 50  # shown before a difference
_SHOWN_CHARS = 130
_LONGEST_KEY = 200  # so much more is read on both sides, so that a key is masked before it is cut
_tokens = lru_cache(_REMEMBERED_TEXTS)(count_tokens)


class CacheBreak(Struct, frozen=True):
    """Where a request first differs from the one that it continues."""

    place: str
    line: int
    cause: str
    before: str
    after: str
    lost_tokens: int
    cost: int  # in tokens at the full input price
    fix: str


class AuditedAccounts(Struct, frozen=True):
    tools: int
    system: int
    history: int


class AuditedRequest(Struct, frozen=True):
    log_line: int
    accounts: AuditedAccounts
    tokens: int
    cached: int
    broke: CacheBreak | None

    @property
    def cached_share(self) -> float:
        return self.cached / max(self.tokens, 1)


class Audit(Struct, frozen=True):
    requests: list[AuditedRequest]

    @property
    def tokens(self) -> int:
        return sum(request.tokens for request in self.requests)

    @property
    def cached_share(self) -> float:
        return sum(request.cached for request in self.requests) / max(self.tokens, 1)

    @property
    def breaks(self) -> list[CacheBreak]:
        return [request.broke for request in self.requests if request.broke]


class _Request(NamedTuple):
    model: object
    segments: list[Segment]


class _Change(NamedTuple):
    place: str
    line: int
    cause: str
    before: str = ""
    after: str = ""


def audit(log: str, name: str, policy: AssemblePolicy) -> Audit:
    """`log` is JSON Lines, and `name` names it in errors."""
    audited = []
    earlier: deque[_Request] = deque(maxlen=_CANDIDATES)
    for line, value in read_values(log, name):
        body = find_request(value)
        if body is None:
            raise LedgerError(f"{name}:{line}: not a model request: it has no messages, input or contents.")
        request = _Request(body.get("model"), list(request_segments(body)))
        cached, broke = 0, None
        if earlier:
            cached, broke = _compare(_most_alike(earlier, request), request, _provider(body, policy))
        earlier.append(request)
        audited.append(AuditedRequest(line, _accounts(request.segments), _size(request.segments), cached, broke))
    if not audited:
        raise LedgerError(f"{name} holds no requests.")
    return Audit(audited)


def _provider(body: Json, policy: AssemblePolicy) -> Provider:
    """Whose prices apply. Claude is also reached through gateways that take OpenAI's form."""
    if "system" in body or "claude" in str(body.get("model")):
        return policy.anthropic
    return policy.openai


def _size(segments: Iterable[Segment]) -> int:
    return sum(FRAMING + _tokens(segment.text) for segment in segments)


def _accounts(segments: list[Segment]) -> AuditedAccounts:
    def size_of(account: str) -> int:
        return _size(each for each in segments if each.account == account)

    return AuditedAccounts(size_of("tools"), size_of("system"), size_of("history"))


def _most_alike(earlier: Sequence[_Request], request: _Request) -> _Request:
    """The one that shares the most text with this request; of equals, the latest."""
    texts = {segment.text for segment in request.segments}

    def shared_chars(other: _Request) -> int:
        return sum(len(segment.text) for segment in other.segments if segment.text in texts)

    return max(reversed(earlier), key=shared_chars)


def _compare(old: _Request, new: _Request, provider: Provider) -> tuple[int, CacheBreak | None]:
    """How many tokens the cache still holds, and what broke it."""
    if old.model == new.model:
        cached, change = _first_change(old.segments, new.segments)
    else:
        cached, change = 0, _Change("model", 1, "changed model")
    if change is None:
        return cached, None
    lost = max(min(_size(old.segments), _size(new.segments)) - cached, 0)
    cost = round(lost * (provider.write_price - provider.read_price))
    return cached, CacheBreak(**change._asdict(), lost_tokens=lost, cost=cost, fix=FIXES[change.cause])


def _first_change(old: list[Segment], new: list[Segment]) -> tuple[int, _Change | None]:
    """The tokens before the first change, and the change. There is none if one request only extends the other."""
    same = _count_same(old, new)
    cached = _size(new[:same])
    if same in (len(old), len(new)):
        return cached, None
    was, now = old[same], new[same]
    at = 0
    if was.role == now.role:
        at = len(commonprefix([was.text, now.text]))  # noqa: RUF071 (these are texts, not paths)
    cached += _tokens(now.text[:at])
    if same == len(old) - 1 and at == len(was.text):  # the last message grew
        return cached, None
    start = max(now.text.rfind("\n", 0, at) + 1, at - _LEAD_CHARS)
    line = now.text.count("\n", 0, at) + 1
    cause = break_cause(old, new, same, at)
    return cached, _Change(now.place, line, cause, _shown(was.text, start), _shown(now.text, start))


def _count_same(old: list[Segment], new: list[Segment]) -> int:
    for index, (was, now) in enumerate(zip(old, new, strict=False)):
        if was.role != now.role or was.text != now.text:
            return index
    return min(len(old), len(new))


def _shown(text: str, start: int) -> str:
    """From the start of a word, so that a key keeps the prefix that gives it away."""
    start -= len(re.split(r"\s", text[max(start - _LONGEST_KEY, 0) : start])[-1])
    line = text[start : start + 2 * _LONGEST_KEY].partition("\n")[0]
    return clip(without_keys(line), _SHOWN_CHARS)
