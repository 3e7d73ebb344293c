"""The settings of a request that providers document as part of the cached prefix."""

from typing import Any, NamedTuple

from ctxledger.tools.assemble.values import canonical_json
from ctxledger.tools.text.jsonvalues import Json, dig

_ACCOUNTS = ("tools", "system", "history")  # in the order of the prompt


class Setting(NamedTuple):
    name: str  # its path in the body
    first_account: str = "tools"  # a change loses this account and those after it
    defaults: tuple[Any, ...] = ()  # the values that are the same as giving none

    def reaches(self, account: str) -> bool:
        return _ACCOUNTS.index(account) >= _ACCOUNTS.index(self.first_account)


# On some models, thinking and effort lose the tools and the system prompt too. The messages are lost on all.
CLAUDE_SETTINGS = (
    Setting("speed", "system", ("standard",)),
    Setting("tool_choice", "history", ({"type": "auto"}, "auto")),
    Setting("thinking.type", "history", ("disabled",)),
    Setting("thinking.budget_tokens", "history"),
    Setting("output_config.effort", "history", ("high",)),
)
GPT_SETTINGS = (
    Setting("service_tier", defaults=("auto", "default")),
    Setting("parallel_tool_calls", defaults=(True,)),
    Setting("context_management", defaults=([],)),
    Setting("reasoning.effort"),
    Setting("text.format", defaults=({"type": "text"},)),
    Setting("text.verbosity", defaults=("medium",)),
    # The last three, by their names in Chat Completions.
    Setting("reasoning_effort"),
    Setting("response_format", defaults=({"type": "text"},)),
    Setting("verbosity", defaults=("medium",)),
)


def read_settings(body: Json) -> dict[str, str]:
    """By name, as JSON, each setting that is not at its default."""
    values = {}
    for setting in (*CLAUDE_SETTINGS, *GPT_SETTINGS):
        value = dig(body, *setting.name.split("."))
        if value is not None and value not in setting.defaults:
            values[setting.name] = canonical_json(value).decode()
    return values
