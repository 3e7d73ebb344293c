"""What carries over from one call to the next."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Annotated

import msgspec

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.text.jsonvalues import Json

_VERSION = 1
_LEAST_SCALE, _MOST_SCALE = 0.5, 4.0  # as the policy allows
_NOISE = 0.02  # a smaller change of scale would move the next compaction for nothing
_Natural = Annotated[int, msgspec.Meta(ge=0)]


class State(msgspec.Struct, array_like=True):
    version: int = _VERSION
    setting: str = ""  # a hash of the static part, the budget and the policy
    seen: _Natural = 0  # how many messages the history had
    history: str = ""  # a hash of those
    cut: tuple[_Natural, _Natural, _Natural] = (0, 0, 0)  # a plan.Cut
    scale: Annotated[float, msgspec.Meta(ge=_LEAST_SCALE, le=_MOST_SCALE)] = 1.0
    sent: _Natural = 0  # the last request's tokens by our count
    thinking_from: _Natural = 0  # thinking before this index is no longer valid
    guessed: bool = False  # whether that count held allowances for images or thinking
    injected: dict[_Natural, str] = msgspec.field(default_factory=dict)  # text that thinking is bound to, by place
    summary: str = ""  # what `summarise` wrote
    summarised: _Natural = 0  # the index after the messages that it was given

    def encode(self) -> str:
        return urlsafe_b64encode(msgspec.json.encode(self)).decode()

    def calibrate(self, usage: Json | int) -> None:
        """Correct the scale by what the provider counted for the last request."""
        if not self.sent:
            return
        measured = _input_tokens(usage) / self.sent
        if abs(measured / self.scale - 1) <= _NOISE:
            return
        # Allowances are generous, so a lower bill says nothing about the text.
        least = self.scale if self.guessed else _LEAST_SCALE
        self.scale = round(min(max(measured, least), _MOST_SCALE), 3)


def decode_state(text: str) -> State:
    try:
        state = msgspec.json.decode(urlsafe_b64decode(text), type=State)
    except ValueError:
        raise LedgerError("state is damaged. Pass it exactly as it was returned, or leave it out.") from None
    if state.version != _VERSION:
        raise LedgerError("state is from a newer ctxledger. Upgrade, or leave it out.")
    return state


def _input_tokens(usage: Json | int) -> int:
    """Anthropic counts cached tokens apart from `input_tokens`; OpenAI counts them in."""
    if isinstance(usage, int):
        tokens = usage
    elif usage.get("prompt_tokens"):
        tokens = _sum_of(usage, "prompt_tokens")
    else:
        tokens = _sum_of(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    if tokens <= 0:
        raise LedgerError("last_usage needs prompt_tokens or input_tokens.")
    return tokens


def _sum_of(usage: Json, *names: str) -> int:
    return sum(usage[name] for name in names if isinstance(usage.get(name), int))
