"""An upstream's identity, which decides whose spills it may get back.

It comes from how the upstream is reached, because two projects may both have a `db`. Credentials count too, because
one address may serve two accounts.
"""

import json
import os
from typing import Any

from xxhash import xxh3_64_hexdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import UpstreamConfig
from ctxledger.policies.variables import expand_variables


def identity(*address: Any) -> str:
    """A short name for these values, the same in every process."""
    return xxh3_64_hexdigest(json.dumps(address).encode())


def upstream_identity(name: str, config: UpstreamConfig) -> str:
    """`name` is the one that the user gave it, if any."""
    if config.url:
        return identity(name, _expanded(config.url), _expanded_values(config.headers))
    # Any command may read its settings from the folder in which it runs.
    folder = os.path.realpath(os.path.expanduser(_expanded(config.cwd)))
    command = [_expanded(word) for word in (config.command, *config.args)]
    return identity(name, command, _expanded_values(config.env), folder)


def _expanded_values(values: dict[str, str]) -> dict[str, str]:
    return {name: _expanded(value) for name, value in sorted(values.items())}


def _expanded(text: str) -> str:
    try:
        return expand_variables(text)
    except LedgerError:  # a variable is not set, which the upstream's start reports
        return text
