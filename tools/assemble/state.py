"""What carries over from one call to the next."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from xxhash import xxh3_64_hexdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.message import Message

VERSION = 1
_SCALES = (0.5, 4.0)
Position = Annotated[int, msgspec.Meta(ge=0)]


class State(msgspec.Struct, array_like=True):
    version: int = VERSION
    setting: str = ""  # a hash of the static part, the budget and the policy
    seen: Position = 0
    history: str = ""  # a hash of the messages seen
    cut: tuple[Position, Position, Position] = (0, 0, 0)
    scale: Annotated[float, msgspec.Meta(ge=_SCALES[0], le=_SCALES[1])] = 1.0
    sent: Position = 0  # the last request's tokens by our count
    thinking_from: Position = 0
    guessed: bool = False  # whether that count held allowances for images or thinking
    injected: dict[Position, str] = msgspec.field(default_factory=dict)

    def encode(self) -> str:
        return urlsafe_b64encode(msgspec.json.encode(self)).decode()

    def calibrate(self, usage: Any) -> None:
        """Small differences are noise, and would move the next compaction for nothing."""
        if self.sent and abs((measured := input_tokens(usage) / self.sent) / self.scale - 1) > 0.02:
            # Allowances are generous, so a lower bill says nothing about the text.
            self.scale = round(min(max(measured, self.scale if self.guessed else _SCALES[0]), _SCALES[1]), 3)


def decode_state(text: str) -> State:
    try:
        state = msgspec.json.decode(urlsafe_b64decode(text), type=State)
    except ValueError:
        raise LedgerError("state is damaged. Pass it exactly as it was returned, or leave it out.") from None
    if state.version != VERSION:
        raise LedgerError("state is from a newer ctxledger. Upgrade, or leave it out.")
    return state


def history_hash(messages: Sequence[Message]) -> str:
    return xxh3_64_hexdigest(b"".join([message.digest for message in messages]))


def input_tokens(usage: Any) -> int:
    """Anthropic counts cached tokens apart from `input_tokens`; OpenAI counts them in."""
    if isinstance(usage, dict):
        names = (
            ["prompt_tokens"]
            if usage.get("prompt_tokens")
            else ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
        )
        usage = sum(count for name in names if isinstance(count := usage.get(name), int))
    if usage <= 0:
        raise LedgerError("last_usage needs prompt_tokens or input_tokens.")
    return int(usage)
