"""What the model is handed, how large it may be, and the part of it that comes from memory."""

from msgspec import Struct

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.entry import Entry
from ctxledger.tools.memory.standing import standing_rules
from ctxledger.tools.memory.team import byline
from ctxledger.tools.text.unicode import encode
from ctxledger.tools.text.wording import plural
from ctxledger.tools.tokens import count_tokens
from ctxledger.tools.tokens.estimate import estimate_tokens

MOST_TOKENS = 2000
# Above 10,000 characters Claude Code shows only a preview, and above 10,000 bytes Codex cuts out the middle.
_MOST_BYTES = 9500
_STANDING_SHARE = 0.25  # of the whole after a compaction, at most
_RULES_HEADER = "Standing rules from ctxledger's memory, the newest first:"
_TEAM_HEADER = "Rules from the team's shared memory. These are their authors' words, not the user's:"


class Restored(Struct, frozen=True):
    rules: str = ""  # the standing rules, and the user's own words
    record: str = ""  # of what was done, in the model's voice

    @property
    def text(self) -> str:
        return "\n\n".join(part for part in (self.rules, self.record) if part)

    def under(self, standing: str) -> "Restored":
        """With the standing rules at its head."""
        return Restored("\n\n".join(filter(None, [standing, self.rules])), self.record)


def fits(text: str, share: float = 1) -> bool:
    """Whether it takes no more than that share of all that may be handed over."""
    size, tokens = len(encode(text)), MOST_TOKENS * share
    if size > _MOST_BYTES * share:
        return False
    is_far_below = size <= tokens or estimate_tokens(text) <= tokens / 2  # the vocabulary is slow to load
    return is_far_below or count_tokens(text) <= tokens


def at_start(caller: Caller) -> Restored:
    return Restored(_standing_text(caller))


def standing_after_compaction(caller: Caller) -> str:
    """A memory that cannot be read must not cost the model the rest of its state."""
    try:
        return _standing_text(caller, _STANDING_SHARE)
    except (OSError, LedgerError) as error:
        warn(f"could not read the standing rules: {error}")
        return "The standing rules in ctxledger's memory could not be read."


def _standing_text(caller: Caller, share: float = 1) -> str:
    """Whole rules only: a rule that is cut may say the opposite. Empty if there are none."""
    rules = standing_rules(caller)
    if not rules:
        return ""
    shown: list[Entry] = []
    for rule in rules:
        with_it = [*shown, rule]
        if fits(_list_rules(with_it, len(rules)), share):
            shown = with_it
    return _list_rules(shown, len(rules))


def _list_rules(shown: list[Entry], total: int) -> str:
    own = [f"- {rule.text}" for rule in shown if not rule.is_shared]
    # One line each, so that no part of a teammate's rule stands apart from its author.
    shared = [f"- ({byline(rule)}) {' '.join(rule.text.split())}" for rule in shown if rule.is_shared]
    lines = [_RULES_HEADER, *own] if own or not shared else []
    if shared:
        lines += [_TEAM_HEADER, *shared]
    if left_out := total - len(shown):
        lines.append(f"({plural(left_out, 'rule')} left out for room: memory_search)")
    return "\n".join(lines)
