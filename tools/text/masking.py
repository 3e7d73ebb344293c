"""Hide what looks like a secret in text that is shown to a person."""

import re
from typing import Any

MASK = "***"
_NAME = r"[\w.-]{0,40}(?:token|key|secret|pass|pwd|auth|credential|cookie|bearer|header)[\w.-]{0,40}"
_BEFORE_SECRET = (
    rf"(?<![\w.-]){_NAME}[\"']?\s*[=:]\s*",  # api_key=..., "token": ...
    r"\bbearer\s+",
    rf"(?<!\S)--{_NAME}\s+",  # --password ...
    r"://(?=\S*@)",  # a URL with a user and a password
    r"://[^?\s]*\?",  # a URL's query
)
_WELL_KNOWN_KEY = r"\b(?:sk|pk|ghp|gho|xox.|glpat|github_pat)[-_][\w-]+"
_KEYS = re.compile(rf"(?P<before>{'|'.join(_BEFORE_SECRET)})\S+|{_WELL_KNOWN_KEY}", re.I)


def without_keys(text: str) -> str:
    return _KEYS.sub(lambda match: (match["before"] or "") + MASK, text)


def masked(value: Any, *, hide: bool = False) -> Any:
    """A config's values, with every variable and header hidden."""
    if isinstance(value, dict):
        return {key: masked(item, hide=hide or _is_secret(key, item)) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item, hide=hide) for item in value]
    if hide:
        return MASK
    return without_keys(value) if isinstance(value, str) else value


def _is_secret(key: str, value: Any) -> bool:
    if isinstance(value, dict):  # otherwise it is a server, which may have any name
        return key in ("env", "headers", "http_headers")
    return bool(re.fullmatch(_NAME, key, re.I))
