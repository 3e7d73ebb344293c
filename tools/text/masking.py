"""Hide what looks like a secret in text that is shown to a person."""

import re
from typing import Any

MASK = "***"
_NAME = r"[\w.-]{0,40}(?:token|key|secret|pass|pwd|auth|credential|cookie|bearer|header)[\w.-]{0,40}"
_KEYS = re.compile(
    rf"((?<![\w.-]){_NAME}[\"']?\s*[=:]\s*|\bbearer\s+|(?<!\S)--{_NAME}\s+|://(?=\S*@)|://[^?\s]*\?)\S+"
    r"|\b(?:sk|pk|ghp|gho|xox.|glpat|github_pat)[-_][\w-]+",
    re.I,
)


def without_keys(text: str) -> str:
    return _KEYS.sub(lambda match: (match[1] or "") + MASK, text)


def masked(value: Any, *, hide: bool = False) -> Any:
    """A config's values, with every variable and header hidden."""
    if isinstance(value, dict):
        return {key: masked(item, hide=hide or _is_secret(key, item)) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item, hide=hide) for item in value]
    return MASK if hide else without_keys(value) if isinstance(value, str) else value


def _is_secret(key: str, value: Any) -> bool:
    if isinstance(value, dict):  # otherwise it is a server, which may have any name
        return key in ("env", "headers", "http_headers")
    return bool(re.fullmatch(_NAME, key, re.I))
