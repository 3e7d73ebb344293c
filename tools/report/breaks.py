"""Explain why a request read less from the cache than the one that it continues had sent."""

import re
from os.path import commonprefix
from typing import NamedTuple

from msgspec import Struct

from ctxledger.tools.report.cache import CacheRules, CacheUse, breakpoints
from ctxledger.tools.report.causes import FIXES, break_cause
from ctxledger.tools.report.segments import LoggedRequest, Segment, size
from ctxledger.tools.text.masking import without_keys
from ctxledger.tools.text.wording import clip
from ctxledger.tools.tokens import count_tokens

_LEAD_CHARS = 50  # shown before a difference
_SHOWN_CHARS = 130
_LONGEST_KEY = 200  # so much more is read on both sides, so that a key is masked before it is cut


class CacheBreak(Struct, frozen=True):
    """Where the cache stops serving a request, and why."""

    place: str
    line: int
    cause: str
    before: str
    after: str
    lost_tokens: int
    cost: int  # in tokens at the full input price
    fix: str


class _Finding(NamedTuple):
    place: str
    line: int
    cause: str
    before: str = ""
    after: str = ""


class RequestPair:
    """A request beside the earlier one that it continues."""

    def __init__(
        self, old: LoggedRequest, new: LoggedRequest, rules: CacheRules, use: CacheUse, old_rules: CacheRules
    ) -> None:
        self._old, self._new, self._rules, self._use = old, new, rules, use
        self._old_marks = breakpoints(old, old_rules)
        self._same = _count_same(old.segments, new.segments)  # whole segments
        self._at = self._same_chars()  # and characters of the next
        self._setting = ""  # one whose change comes before any in the text
        if changed := self._changed_setting():
            self._same, self._setting = changed
            self._at = 0
        self.repeated = 0
        if old.model == new.model:
            self.repeated = size(new.segments[: self._same])
            if self._at:
                self.repeated += count_tokens(new.segments[self._same].text[: self._at])
        self.cached = use.read
        if not rules.needs_breakpoints and self.repeated >= rules.minimum:
            self.cached = max(use.read, self.repeated)

    def cache_break(self) -> CacheBreak | None:
        """A change is reported even where the request is too short to cache, but at no cost."""
        if self._old.model != self._new.model:
            return self._changed(_Finding("model", 1, "changed model", self._old.model, self._new.model))
        if self._setting and self._old_marks and self._same <= self._old_marks[-1]:
            was, now = (_shown(each.settings.get(self._setting, "the default"), 0) for each in (self._old, self._new))
            return self._changed(_Finding(self._setting, 1, "changed setting", was, now))
        if self._setting or not self._has_changed():
            return self._unmarked()
        if not self._old_marks:
            return self._unmarked() or self._changed(self._change())
        if self._same > self._old_marks[-1]:  # what follows the last breakpoint is free to change
            return self._unmarked()
        change = self._change()
        if self._is_in_tail() and self._is_much_unread():
            change = change._replace(cause="breakpoint after changing text")
        return self._changed(change)

    def _differs(self) -> bool:
        return self._same < min(len(self._old.segments), len(self._new.segments))

    def _changed_setting(self) -> tuple[int, str] | None:
        """The first segment that a changed setting reaches, and the setting's name."""
        old, new = self._old, self._new
        changed = [each for each in self._rules.settings if old.settings.get(each.name) != new.settings.get(each.name)]
        for index, segment in enumerate(new.segments[: min(self._same + 1, len(old.segments))]):
            for setting in changed:
                if setting.reaches(segment.account):
                    return index, setting.name
        return None

    def _same_chars(self) -> int:
        if not self._differs():
            return 0
        was, now = self._old.segments[self._same], self._new.segments[self._same]
        if was.role != now.role:
            return 0
        return len(commonprefix([was.text, now.text]))  # noqa: RUF071 (these are texts, not paths)

    def _has_changed(self) -> bool:
        """A last message that only grew still matches, unless the cache matches at breakpoints alone."""
        if not self._differs():
            return False
        old = self._old.segments
        grew = self._same == len(old) - 1 and self._at == len(old[-1].text)
        return self._rules.needs_breakpoints or not grew

    def _is_in_tail(self) -> bool:
        """Whether the change lies after all that the model had said."""
        return all(each.account == "history" and each.role != "assistant" for each in self._old.segments[self._same :])

    def _is_much_unread(self) -> bool:
        return self.repeated - self.cached >= max(self._rules.minimum, 1)

    def _change(self) -> _Finding:
        old, new, at = self._old.segments, self._new.segments, self._at
        was, now = old[self._same], new[self._same]
        start = max(now.text.rfind("\n", 0, at) + 1, at - _LEAD_CHARS)
        line = now.line + now.text.count("\n", 0, at)
        cause = break_cause(old, new, self._same, at)
        return _Finding(now.place, line, cause, _shown(was.text, start), _shown(now.text, start))

    def _changed(self, finding: _Finding) -> CacheBreak:
        """What the old request had stored is written again."""
        stored = size(self._old.segments[: self._old_marks[-1] + 1]) if self._old_marks else 0
        usable = min(stored, size(self._new.segments))
        lost = max(usable - self.cached, 0) if usable >= self._rules.minimum else 0
        return self._break(finding, lost, self._rules.write_price)

    def _unmarked(self) -> CacheBreak | None:
        """Text that is unchanged, but that the breakpoints do not let the cache serve."""
        marks = breakpoints(self._new, self._rules)
        held = self._use.held
        if marks and self.cached < held <= size(self._new.segments[: marks[-1] + 1]):
            return self._break(
                self._first_unread("breakpoint out of reach"), held - self.cached, self._rules.write_price
            )
        if self._is_much_unread():
            return self._break(self._first_unread("no breakpoint"), self.repeated - self.cached, price=1)
        return None

    def _first_unread(self, cause: str) -> _Finding:
        tokens = 0
        for segment in self._new.segments:
            tokens += segment.tokens
            if tokens > self.cached:
                break
        return _Finding(segment.place, segment.line, cause)

    def _break(self, finding: _Finding, lost: int, price: float) -> CacheBreak:
        cost = round(lost * (price - self._rules.read_price))
        return CacheBreak(**finding._asdict(), lost_tokens=lost, cost=cost, fix=FIXES[finding.cause])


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
