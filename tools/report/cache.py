"""What a provider's prompt cache would hold, by its published rules. Nothing expires here."""

import re
from itertools import accumulate
from typing import NamedTuple

from ctxledger.policies.model import AssemblePolicy, Provider
from ctxledger.tools.report.segments import LoggedRequest, Segment
from ctxledger.tools.report.settings import CLAUDE_SETTINGS, GPT_SETTINGS, Setting

_CLAUDE_LOOKBACK = 20  # positions, of which the breakpoint's own is the first
_GPT_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")  # Azure's gpt-35-turbo is not version 35
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|\bo\d\b")
_FIRST_GPT_WITH_BREAKPOINTS = (5, 6)
_GPT_WRITE_PRICE = 1.25  # from that version on
_OTHER_MAKERS = re.compile(r"gpt|gemini|deepseek|qwen|kimi|glm")  # also served in Anthropic's format
# The shortest prefix that a model caches, where that is not usual for its provider. The first match counts.
_MINIMUMS = {
    r"opus-4[-.][56]\b|haiku-4[-.]5": 4096,
    r"opus-4[-.]7\b|3([-.]5)?-haiku": 2048,
    r"(opus|fable|mythos)-5|(sonnet|haiku)-5[-.]5\b": 512,
    r"gemini-2\.5": 2048,
}


class CacheRules(NamedTuple):
    minimum: float  # in o200k_base tokens, as all sizes here are
    read_price: float
    write_price: float
    needs_breakpoints: bool = False  # otherwise any prefix that was sent before matches
    marks_the_end: bool = False  # the provider puts a breakpoint after the last message
    lookback: int | None = None  # how far before a breakpoint an entry is found
    settings: tuple[Setting, ...] = ()  # those that must match too


def cache_rules(request: LoggedRequest, policy: AssemblePolicy) -> CacheRules:
    """The model decides rather than the format, since gateways offer each model in several."""
    model = request.model.lower()
    if "claude" in model or (request.format == "anthropic" and not _OTHER_MAKERS.search(model)):
        return _priced(model, policy.anthropic)._replace(
            needs_breakpoints=True,
            marks_the_end=request.has_own_mark,
            lookback=_CLAUDE_LOOKBACK,
            settings=CLAUDE_SETTINGS,
        )
    if "gemini" in model or request.format == "gemini":
        return _priced(model, policy.gemini)
    version = _GPT_VERSION.search(model)
    if version and (int(version[1]), int(version[2] or 0)) >= _FIRST_GPT_WITH_BREAKPOINTS:
        rules = _priced(model, policy.responses if request.format == "responses" else policy.openai)
        return rules._replace(
            needs_breakpoints=True,
            marks_the_end=not request.is_explicit,
            write_price=max(rules.write_price, _GPT_WRITE_PRICE),
            settings=GPT_SETTINGS,
        )
    return _priced(model, policy.openai)._replace(settings=GPT_SETTINGS if _OPENAI_MODEL.search(model) else ())


def _priced(model: str, provider: Provider) -> CacheRules:
    minimum = next((size for name, size in _MINIMUMS.items() if re.search(name, model)), provider.min_cacheable)
    return CacheRules(minimum / provider.scale, provider.read_price, provider.write_price)


def breakpoints(request: LoggedRequest, rules: CacheRules) -> list[int]:
    """The indices of the segments after which the provider stores the prefix, if it is long enough."""
    last = len(request.segments) - 1
    return [
        index
        for index, segment in enumerate(request.segments)
        if not rules.needs_breakpoints or segment.is_marked or (rules.marks_the_end and index == last)
    ]


class CacheUse(NamedTuple):
    """Each is the length of a prefix of the request, in tokens."""

    read: int
    held: int  # more than `read` if no breakpoint is near enough to find it


class PromptCache:
    def __init__(self) -> None:
        self._entries: set[int] = set()

    def send(self, request: LoggedRequest, rules: CacheRules) -> CacheUse:
        """Look the request up, and then store it."""
        prefixes = _prefix_hashes(request, rules)
        sizes = list(accumulate(segment.tokens for segment in request.segments))
        marked = breakpoints(request, rules)
        held = [index for index, prefix in enumerate(prefixes) if prefix in self._entries]
        found = _within_reach(held, marked, request.segments, rules.lookback)
        self._entries.update(prefixes[index] for index in marked if sizes[index] >= rules.minimum)
        return CacheUse(read=sizes[found[-1]] if found else 0, held=sizes[held[-1]] if held else 0)


def _prefix_hashes(request: LoggedRequest, rules: CacheRules) -> list[int]:
    hashes = []
    prefix = hash(request.model)
    for segment in request.segments:
        settings = [request.settings.get(each.name) for each in rules.settings if each.reaches(segment.account)]
        prefix = hash((prefix, segment.role, segment.text, *settings))
        hashes.append(prefix)
    return hashes


def _within_reach(held: list[int], marked: list[int], segments: list[Segment], lookback: int | None) -> list[int]:
    if not marked:
        return []
    if lookback is None:
        return [index for index in held if index <= marked[-1]]
    positions = _positions(segments)
    return [
        index
        for index in held
        if any(index <= mark and positions[mark] - positions[index] < lookback for mark in marked)
    ]


def _positions(segments: list[Segment]) -> list[int]:
    """Parallel calls count as one position, and so do their results."""
    positions = []
    position, last_kind = 0, ""
    for segment in segments:
        if segment.kind != last_kind or segment.kind not in ("call", "result"):
            position += 1
        positions.append(position)
        last_kind = segment.kind
    return positions
