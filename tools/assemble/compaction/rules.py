"""Find the plainly worded rules among the user's words, each with what is likely to have changed it.

Any other pin comes with everything that could revise it, and with all that could revise those. Over a hundred
messages that is nearly all that follows it, so in a small room the early rules would be the first to go.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ctxledger.tools.assemble.compaction.statements import RETRACTION, REVISION, subjects
from ctxledger.tools.tokens import count_tokens

# "A must-see" commands nothing, and 以后 in the middle of a clause mostly means "after".
_LASTING = re.compile(
    r"\b(?:never(?! ?mind)|always|must(?!-)|from now on|going forward|at all times|under no circumstances|forbid\w*)\b"
    r"|禁止|严禁|必须|务必|一定要|永远|始终|一律|从现在|不得|不许|不准|(?:^|[\W那你我们请今])以后|以后[都请别不只每]",
    re.I,
)
_ORDER = re.compile(
    r"(?:^|[.,;:!] |\b(?:please|and|but) )(?:don'?t|do not|avoid|only|remember|make sure|stick to|no \w+ing)\b"
    r"|\b(?:I|we) (?:\w+ly )?(?:prefer|dislike|hate|avoid|refuse|use)\b|\ballerg(?:ic|y|ies)\b"
    r"|不要|不能|只[能要用]|记住|(?:^|[，。请])别|讨厌|过敏|我们?不(?:吃|喝|喜欢)",
    re.I | re.M,
)
_NO_RULE, _PLAIN_RULE, _LASTING_RULE = range(3)  # "don't" is plain, and "never" lasts
_TERSE_TOKENS = 20  # a longer revision names what it is about, and "Spaces are fine" does not
_SAME_SUBJECT = 0.5  # of the subjects of the shorter of two statements
_EVERYDAY_USES = 10  # a word that more of the later statements have is shared by chance,
_FEW_SUBJECTS = 3  # unless a rule has hardly any other
_REMEMBERED_STATEMENTS = 5000


class Statement(NamedTuple):
    subjects: frozenset[str]
    strength: int
    revises: bool
    retracts: bool  # perhaps by no more than "No, ..."
    is_terse: bool
    is_question: bool


@lru_cache(_REMEMBERED_STATEMENTS)
def read_statement(text: str) -> Statement:
    strength = _NO_RULE
    if _LASTING.search(text):
        strength = _LASTING_RULE
    elif _ORDER.search(text):
        strength = _PLAIN_RULE
    return Statement(
        subjects=subjects(text),
        strength=strength,
        revises=bool(REVISION.search(text)),
        retracts=bool(RETRACTION.search(text)),
        is_terse=count_tokens(text) <= _TERSE_TOKENS,
        is_question=text.endswith(("?", "？")),
    )


def rule_bundles(said: Sequence[Statement]) -> list[int]:
    """For each rule, a set of bits: itself, and the later statements that must come with it. The firmest come first."""
    bundler = _Bundler(said)
    for number in reversed(range(len(said))):
        bundler.add(number)
    bundles = bundler.bundles
    rules = [number for number in bundles if said[number].strength]
    rules.sort(key=lambda number: (-said[number].strength, bundles[number].bit_count()))
    return [bundles[number] for number in rules]


class _Bundler:
    """Takes the statements from the last to the first, so that it holds only what came after the one in hand.

    One that is no rule has a bundle too, since a rule may bring it along, and it must not outlive its own retraction.
    """

    def __init__(self, said: Sequence[Statement]) -> None:
        self.bundles: dict[int, int] = {}
        self._said = said
        self._terse_revisions = 0  # their bundles; each may lift any rule
        # By subject: the statements that have it, its revisions' bundles, and those of its rules and terse remarks.
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._revisions: dict[str, int] = defaultdict(int)
        self._remarks: dict[str, int] = defaultdict(int)

    def add(self, number: int) -> None:
        each = self._said[number]
        bundle = 1 << number
        if each.strength or each.revises or not each.is_question:
            bundle |= self._likely_changes(each)
        if each.strength:
            bundle |= self._changes_to_rule(number)
        self.bundles[number] = bundle

        if each.revises and each.is_terse:
            self._terse_revisions |= bundle
        for word in each.subjects:
            self._holders[word].append(number)
            if each.revises:
                self._revisions[word] |= bundle
            elif each.strength or each.is_terse:
                self._remarks[word] |= bundle

    def _is_everyday(self, word: str) -> bool:
        return len(self._holders[word]) > _EVERYDAY_USES

    def _likely_changes(self, earlier: Statement) -> int:
        """Those that share a telling word with it, and either revise something or are on the same subject."""
        changes = 0
        sharing = {number for word in earlier.subjects if not self._is_everyday(word) for number in self._holders[word]}
        for number in sharing:
            later = self._said[number]
            fewest = min(len(earlier.subjects), len(later.subjects))
            if later.revises or len(earlier.subjects & later.subjects) >= _SAME_SUBJECT * fewest:
                changes |= self.bundles[number]
        return changes

    def _changes_to_rule(self, number: int) -> int:
        """A rule needs less to be in doubt: one word in common, a terse change of mind, or a "No" straight after it."""
        words = self._said[number].subjects
        changes = self._terse_revisions
        for word in words:
            changes |= self._revisions[word]
            if len(words) <= _FEW_SUBJECTS or not self._is_everyday(word):
                changes |= self._remarks[word]
        following = number + 1
        if following < len(self._said) and (self._said[following].revises or self._said[following].retracts):
            changes |= self.bundles[following]
        return changes
