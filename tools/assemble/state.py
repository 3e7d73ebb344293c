"""What carries over from one call to the next."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Annotated, Literal

import msgspec

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.formats.usage import has_openai_cache_writes, read_usage, request_tokens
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
    static: str = ""  # the static part's hash
    caching: Literal["unknown", "prefixes", "breakpoints"] = "unknown"  # what an OpenAI model's cache matches
    had_tail: bool = False  # whether any request has had text injected

    def encode(self) -> str:
        return urlsafe_b64encode(msgspec.json.encode(self)).decode()

    def calibrate(self, usage: Json | int, *, ran_tools: bool) -> None:
        """Learn from the last request's usage. `ran_tools` is whether the provider ran its own tools for the reply."""
        fields: Json = {"input_tokens": usage} if isinstance(usage, int) else usage
        if read_usage(fields).input <= 0:
            raise LedgerError("last_usage needs prompt_tokens, input_tokens or promptTokenCount.")
        if has_openai_cache_writes(fields):
            self.caching = "breakpoints"
        elif self.caching == "unknown" and not isinstance(usage, int):
            self.caching = "prefixes"
        tokens = request_tokens(fields, ran_tools=ran_tools)
        if tokens and self.sent:
            self._rescale(tokens / self.sent)

    def _rescale(self, measured: float) -> None:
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
