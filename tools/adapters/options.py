"""What the user tells an adapter."""

from collections.abc import Callable, Sequence
from typing import Required, TypedDict

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.tools.core.caller import HomeChoice, PolicyChoice, python_caller
from ctxledger.tools.text.jsonvalues import Json


class Options(TypedDict, total=False):
    """Each is passed to `assemble_context`, and means what it does there."""

    window: Required[int]
    reserved_output: int | None
    pins: Sequence[str]
    summarise: Callable[[list[Json]], str] | None
    policy: PolicyChoice
    home: HomeChoice


def check_options(options: Options) -> None:
    """Raise for a mistake when the agent is built, and not in the middle of its first run."""
    for name in options:
        if name not in Options.__annotations__:
            raise LedgerError(f"An adapter has no option {name!r}. {nearest(name, Options.__annotations__)}".strip())
    if "window" not in options:
        raise LedgerError("An adapter needs `window`, the model's context window in tokens.")
    python_caller(options.get("policy"), options.get("home"))
