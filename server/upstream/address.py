"""An upstream's identity, which decides whose spills it may get back.

It comes from how the upstream is reached, because two projects may both have a `db`. Secrets are left out, so that
rotating one changes nothing. Only what is plainly a secret is: to leave out more would make two servers one.
"""

import os
import re
from collections.abc import Mapping

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import UpstreamConfig
from ctxledger.server.upstream.guard import identity
from ctxledger.server.upstream.launch import expand_variables

_SECRET = r"(?:token|secret|password|passwd|authorization|cookie|(?:api|access|secret)[-_]?key|(?<![a-z])(?:key|pat))"
_SECRET_NAME = re.compile(rf"{_SECRET}$", re.I)
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)[^{}]*\}")
_SECRET_VALUE = re.compile(
    rf"(?P<named>{_SECRET}(?:=|: ?)(?:bearer |basic )?)[^\s&;]+"  # --token=..., ?api_key=..., Authorization: ...
    r"|(?P<user>://[^\s/:@]*:)[^\s/@]+(?=@)"  # a URL's password
    r"|\b(?:sk|ghp|gho|xox.|glpat|github_pat)[-_][\w-]{20,}",
    re.I,
)


def upstream_identity(name: str, config: UpstreamConfig) -> str:
    """`name` is the one that the user gave it, if any."""
    if config.url:
        return identity(name, _public(config.url), _public_values(config.headers))
    # Any command may read its settings from the folder in which it runs.
    folder = os.path.realpath(os.path.expanduser(_public(config.cwd)))
    return identity(name, _public_words([config.command, *config.args]), _public_values(config.env), folder)


def _public_words(command: list[str]) -> list[str]:
    """Without the word after an option such as `--api-key`."""
    return [
        _public(word)
        for before, word in zip(["", *command], command, strict=False)
        if not (before.startswith("-") and "=" not in before and _SECRET_NAME.search(before))
    ]


def _public_values(values: Mapping[str, str]) -> dict[str, str]:
    return {name: _public(value) for name, value in sorted(values.items()) if not _SECRET_NAME.search(name)}


def _public(text: str) -> str:
    expanded = _VARIABLE.sub(_value_unless_secret, text)
    return _SECRET_VALUE.sub(lambda match: match["named"] or match["user"] or "", expanded)


def _value_unless_secret(variable: re.Match[str]) -> str:
    try:
        return variable[0] if _SECRET_NAME.search(variable[1]) else expand_variables(variable[0])
    except LedgerError:  # it is not set, which the upstream's start reports
        return variable[0]
