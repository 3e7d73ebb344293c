"""Find what breaks the prompt cache in a log of anyone's requests."""

from collections import defaultdict, deque

from msgspec import Struct

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import AssemblePolicy
from ctxledger.tools.report.breaks import CacheBreak, RequestPair
from ctxledger.tools.report.cache import PromptCache, breakpoints, cache_rules
from ctxledger.tools.report.chains import Chains, with_gaps_filled
from ctxledger.tools.report.request_log import read_log
from ctxledger.tools.report.segments import LoggedRequest, Segment, size
from ctxledger.tools.text.wording import plural

_CANDIDATES = 16  # earlier requests to compare with, since conversations may be interleaved in one log
_SWITCH_SHARE = 0.5  # a request to another model that repeats less is a job of its own, such as writing a title
_LISTED_RANGES = 20

_LACKS_START = "Not counted in full, because previous_response_id leads to a response that is not in the log"
_LACKS_REPLY = (
    "Counted without the model's earlier output, because the log has no response for it; "
    "taken to continue the latest request of the same conversation or prompt_cache_key"
)
_NO_BREAKPOINT = "Not cached, because the model needs a breakpoint and the request has none"
_TOO_SHORT = "Not cached, because the repeated text is shorter than the model's minimum"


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
    notes: list[str]  # what was skipped, assumed or could not be cached, each with its lines

    @property
    def tokens(self) -> int:
        return sum(request.tokens for request in self.requests)

    @property
    def cached_share(self) -> float:
        return sum(request.cached for request in self.requests) / max(self.tokens, 1)

    @property
    def breaks(self) -> list[CacheBreak]:
        return [request.broke for request in self.requests if request.broke]


def audit(log: str, name: str, policy: AssemblePolicy) -> Audit:
    """`log` is JSON Lines, and `name` names it in errors."""
    replay = _Replay(policy)
    audited = []
    for entry in read_log(log, name, policy.image_tokens):
        if entry.skipped_as:
            replay.noted[f"Skipped as {entry.skipped_as}"].append(entry.line)
        if entry.request:
            audited.append(replay.send(entry.request, entry.line))
        if entry.reply:
            replay.chains.answer(entry.reply)
    notes = [f"{note}: {_listed(lines)}." for note, lines in replay.noted.items()]
    if not audited:
        raise LedgerError(" ".join([f"{name} holds no requests with messages, input or contents.", *notes]))
    return Audit(audited, notes)


class _Replay:
    """The log's requests, sent in order to a model of the providers' caches."""

    def __init__(self, policy: AssemblePolicy) -> None:
        self.chains = Chains()
        self.noted: defaultdict[str, list[int]] = defaultdict(list)
        self._policy = policy
        self._cache = PromptCache()
        self._earlier: deque[LoggedRequest] = deque(maxlen=_CANDIDATES)

    def send(self, logged: LoggedRequest, line: int) -> AuditedRequest:
        request, parent, lacks_reply = self.chains.join(logged)
        if lacks_reply:
            self.noted[_LACKS_REPLY].append(line)
        if request.lacks_start:
            self.noted[_LACKS_START].append(line)
        else:
            parent = parent or self._continued_by(request)
            self._earlier.append(request)

        rules = cache_rules(request, self._policy)
        if request.segments and not breakpoints(request, rules):
            self.noted[_NO_BREAKPOINT].append(line)
        use = self._cache.send(request, rules)
        cached, broke = use.read, None
        if parent:
            pair = RequestPair(parent, request, rules, use, cache_rules(parent, self._policy))
            cached, broke = pair.cached, pair.cache_break()
            if not broke and 0 < pair.repeated < rules.minimum:
                self.noted[_TOO_SHORT].append(line)
        return AuditedRequest(line, _accounts(request.segments), size(request.segments), cached, broke)

    def _continued_by(self, request: LoggedRequest) -> LoggedRequest | None:
        """The earlier request that shares the most text with this one; of equals, the latest with its model."""
        texts = {segment.text for segment in request.segments}

        def likeness(other: LoggedRequest) -> tuple[int, bool]:
            shared = sum(len(segment.text) for segment in other.segments if segment.text in texts)
            return shared, other.model == request.model

        old = max(reversed(self._earlier), key=likeness, default=None)
        if old is None:
            return None
        shared, is_same_model = likeness(old)
        if not is_same_model and shared < _SWITCH_SHARE * sum(len(segment.text) for segment in old.segments):
            return None
        if any(segment.follows_gap for segment in old.segments):
            old = with_gaps_filled(old, request)
            self._cache.send(old, cache_rules(old, self._policy))
        return old


def _accounts(segments: list[Segment]) -> AuditedAccounts:
    def size_of(account: str) -> int:
        return size(each for each in segments if each.account == account)

    return AuditedAccounts(size_of("tools"), size_of("system"), size_of("history"))


def _listed(lines: list[int]) -> str:
    """Such as "4 records, at lines 2, 5-7"."""
    ranges: list[list[int]] = []
    for line in lines:
        if ranges and line <= ranges[-1][1] + 1:
            ranges[-1][1] = line
        else:
            ranges.append([line, line])
    shown = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges[:_LISTED_RANGES])
    if len(ranges) > _LISTED_RANGES:
        shown += f" and more, up to {lines[-1]}"
    return f"{plural(len(lines), 'record')}, at {'line' if lines[0] == lines[-1] else 'lines'} {shown}"
