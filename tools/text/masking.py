"""Hide what looks like a secret in text that is shown to a person."""

import re
from itertools import pairwise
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

# The rest is for configs, where `${VAR}` names a secret without giving it away.
_SECRET_MAPPINGS = ("env", "headers", "http_headers", "oauth")
_REFERENCE = re.compile(r"(\$\{(?:env:)?\w+\})")
_SCHEME = re.compile(r"(?:bearer|basic|token) ", re.I)
_PUNCTUATION = re.compile(r"\W?")
_SECRET_FLAG = rf"(?:--?{_NAME}|--(?:pat|pw|user)|-[Hkptu])"
_CONFIG_SECRETS = [
    re.compile(rf"(?P<before>{before})(?P<secret>{secret})", re.I | re.S)
    for before, secret in (
        (r"\$\{(?:env:)?\w+:-", r"[^}]+"),  # a variable's default
        (r"://", r"\S+(?=@)"),  # a URL's user and password
        (
            r"(?<![^\s=])[\w.-]+[:/](?!//)",
            r"[^\s@]+(?=@(?:\w+\(|//|[\w.-]+[:/]))",
        ),  # root:...@tcp(db), scott/...@db:1521
        (r"(?<!\S)(?-i:-p)", r"(?=\S*\d)\S+"),  # as mysql takes a password
        (r"://[^?#\s]*[?#](?:[\w.-]+=)?|&[\w.-]+=", r"[^&\s]+"),  # the values of its query
        (rf"(?<![\w.{{-]){_NAME}[\"']?\s*[=:]\s*", r"\$\{\w+\}(?=&)|.+"),  # api_key=..., "token": ...
        (rf"(?<!\S){_SECRET_FLAG}[\s=]+|\bbearer\s+", r".+"),
        (r"(?<!\S)(?:--env=)?(?-i:[A-Z][A-Z\d_]*)=", r".+"),  # a variable, as after `docker run -e`
        ("", _WELL_KNOWN_KEY),
        (r"(?<![a-z\d])", r"[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}"),  # a UUID
        (r"(?<![\w{-])", r"(?=[\w-]*?(?<![a-z\d])(?=[a-z]*\d)[a-z\d]{16})[\w-]+"),  # a word that looks random
    )
]


def without_keys(text: str) -> str:
    return _KEYS.sub(lambda match: (match["before"] or "") + MASK, text)


def masked(value: Any, *, hide: bool = False) -> Any:
    """A config's values, with every variable, header and credential hidden."""
    if isinstance(value, dict):
        return {
            _bare_name(key) if hide else key: masked(item, hide=hide or _is_secret(key, item))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [masked(item, hide=hide or _is_secret_flag(before)) for before, item in pairwise([None, *value])]
    if hide:
        return _hidden(str(value))
    return _without_secrets(value) if isinstance(value, str) else value


def _is_secret(key: str, value: Any) -> bool:
    if isinstance(value, dict):  # otherwise it is a server, which may have any name
        return key in _SECRET_MAPPINGS
    return bool(re.fullmatch(_NAME, key, re.I))


def _is_secret_flag(word: Any) -> bool:
    return isinstance(word, str) and bool(re.fullmatch(_SECRET_FLAG, word, re.I))


def _bare_name(key: str) -> str:
    """YAML reads `{KEY=abc}` and `{KEY:abc}` as one name with no value."""
    return re.sub(r"(?s)([=:\s]).+", rf"\1{MASK}", key)


def _without_secrets(text: str) -> str:
    for pattern in _CONFIG_SECRETS:
        text = pattern.sub(lambda match: match["before"] + _hidden(match["secret"]), text)
    return text


def _hidden(secret: str) -> str:
    """Only its `${VAR}` references are left, with any punctuation or `Bearer` beside them."""
    pieces = _REFERENCE.split(secret)
    if len(pieces) == 1:
        return MASK
    return "".join(piece if _gives_nothing_away(piece) else MASK for piece in pieces)


def _gives_nothing_away(piece: str) -> bool:
    return bool(_REFERENCE.fullmatch(piece) or _SCHEME.fullmatch(piece) or _PUNCTUATION.fullmatch(piece))
