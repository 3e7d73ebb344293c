"""Hide secrets in text that is shown to a person."""

import os
import re
from collections.abc import Iterator
from typing import Any

MASK = "***"
_NAME = r"[\w.-]{0,40}(?:token|key|secret|pass|pwd|auth|credential|cookie|bearer|header)[\w.-]{0,40}"
_QUOTED = r""""(?:[^"\\\n]|\\.)*|'[^'\n]*"""  # up to its closing quote, or else to the line's end
_VALUE = rf"(?:{_QUOTED}|(?:basic|token) +)?"
_SCHEME = r"(?<!\S)(?>\S*?://)"  # only the first in a word is tried, so that the word is read once
_REST_OF_WORD = r"\S*"
_NAMED_SECRETS = (  # a secret is the first pattern's group, and what the second matches after that
    (rf"(?<![\w.-]){_NAME}[\"']?\s*[=:]\s*({_VALUE})", _REST_OF_WORD),  # api_key=..., "token": ...
    (r"(?:authorization|cookie):\s*()", ".*"),  # headers whose value has several words
    (rf"\bbearer\s+({_VALUE})", _REST_OF_WORD),
    (rf"(?<!\S)--{_NAME}\s+({_VALUE})", _REST_OF_WORD),  # --password ...
    (rf"{_SCHEME}(?=\S*@)()", _REST_OF_WORD),  # a URL with a user and a password
    (rf"{_SCHEME}[^?\s]*\?()", _REST_OF_WORD),  # a URL's query
    (r"\b((?:sk|pk|ghp|gho|xox.|glpat|github_pat)[-_][\w-])", r"[\w-]*"),  # a well-known kind of key
)
# Each only looks ahead, because what is taken for one secret may be the name of the next, as in "auth: token: abc".
_KEYS = [(re.compile(f"(?={start})", re.I), re.compile(rest)) for start, rest in _NAMED_SECRETS]
_UUID = r"[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}"
_RANDOM_WORD = re.compile(rf"{_UUID}|(?<![\w-])(?=[\w-]*?(?<![a-z\d])(?=[a-z]*\d)[a-z\d]{{12}})[\w-]+", re.I | re.A)

# The rest is for a server's settings, where any word can be a password. So only these are shown.
_REFERENCE = re.compile(r"(\$\{(?:env:)?\w+\})")  # names a secret without giving it away
_BESIDE_REFERENCE = re.compile(r"(?:bearer|basic|token) |\W?", re.I)
_OPTION = re.compile(r"(?P<name>-[a-zA-Z]|--[a-z][a-z-]*=?)(?P<value>.*)", re.S)
_PACKAGE = re.compile(r"(?:@[a-z-]+/[a-z-]+|[a-z-]*\bmcp\b[a-z-]*)(?:@latest|@[\d.]+)?")
# A URL that does not fit is hidden whole, as sqlserver://db;password=p@ss must be.
_URL = re.compile(
    rf"""(?P<scheme> [a-z]+:// )
         (?: (?P<login> [^/?#;,=\s]* ) @ )?
         (?P<host> (?: [\w.-] | {_REFERENCE.pattern} | \[[\da-f:]*\] )* (?: :\d+ | :{_REFERENCE.pattern} )? )
         (?P<path> /[^?#@]* | )
         (?P<query> [?#][^@]* | )""",
    re.VERBOSE,
)
_USUAL_SEGMENT = re.compile(r"|api|mcp|sse|v\d")
_PARAMETER = re.compile(r"(?P<name>[?#&](?:[a-z_]+=)?)(?P<value>[^&]*)", re.I)


def without_keys(text: str) -> str:
    """Hide what is named as a secret, or has the shape of a well-known key."""
    secrets = sorted((start, end) for start, end in _secrets_in(text) if start < end)
    pieces: list[str] = []
    hidden_until = 0
    for start, end in secrets:
        if start >= hidden_until:
            pieces += [text[hidden_until:start], MASK]
        hidden_until = max(hidden_until, end)
    return "".join(pieces) + text[hidden_until:]


def _secrets_in(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. They may overlap."""
    for start_pattern, rest_pattern in _KEYS:
        end = 0
        for start in start_pattern.finditer(text):
            is_inside_the_last = start.end(1) < end  # reading its rest again would take time by the square
            if not is_inside_the_last and (rest := rest_pattern.match(text, start.end(1))):
                end = rest.end()
                yield start.start(1), end


def without_random_words(text: str) -> str:
    return _RANDOM_WORD.sub(MASK, text)


def names_secret(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name, re.I))


def masked(entry: dict[str, Any]) -> dict[str, Any]:
    """An upstream's or a token's settings, less every value that could be a secret."""
    return {key: _masked_field(key, value) for key, value in entry.items()}


def _masked_field(key: str, value: Any) -> Any:
    if isinstance(value, dict):  # env, headers or oauth
        return {_bare_name(name): hidden(item) for name, item in value.items()}
    if key == "args":
        return [_masked_argument(word) for word in value]
    if key == "command" and " " in value:  # arguments may have been put beside it
        return _masked_argument(value)
    if key == "url":
        return _masked_url(value)
    if key == "token":
        return hidden(value)
    return value


def _masked_argument(word: str) -> str:
    if _PACKAGE.fullmatch(word) or _is_existing_path(word):
        return word
    if option := _OPTION.fullmatch(word):
        is_whole_name = option["name"].endswith("=") or len(option["name"]) == len("-p") or not option["value"]
        if is_whole_name:
            return option["name"] + hidden(option["value"])
    return _masked_url(word)


def _is_existing_path(word: str) -> bool:
    return os.path.isabs(word) and os.path.exists(word)


def _masked_url(text: str) -> str:
    url = _URL.fullmatch(text)
    if not url:
        return hidden(text)
    login = f"{hidden(url['login'])}@" if url["login"] else ""
    path = "/".join(each if _USUAL_SEGMENT.fullmatch(each) else hidden(each) for each in url["path"].split("/"))
    query = _PARAMETER.sub(lambda parameter: parameter["name"] + hidden(parameter["value"]), url["query"])
    return url["scheme"] + login + without_random_words(url["host"]) + path + query


def _bare_name(key: str) -> str:
    """YAML reads `{KEY=abc}` and `{KEY:abc}` as one name with no value."""
    return re.sub(r"(?s)([=:\s]).+", rf"\1{MASK}", key)


def hidden(secret: str) -> str:
    """Only its `${VAR}` references are left, with any punctuation or `Bearer` beside them."""
    pieces = _REFERENCE.split(secret)
    if len(pieces) == 1:
        return MASK if secret else ""
    return "".join(piece if _gives_nothing_away(piece) else MASK for piece in pieces)


def _gives_nothing_away(piece: str) -> bool:
    return bool(_REFERENCE.fullmatch(piece) or _BESIDE_REFERENCE.fullmatch(piece))
