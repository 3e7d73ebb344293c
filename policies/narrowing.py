"""What a broken edit may still do: take access away. It never gives any."""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec.structs import replace

from ctxledger.policies.chain import PRESETS, is_same_file, locate
from ctxledger.policies.document import PolicyDocument, read_policy_file
from ctxledger.policies.errors import LedgerError
from ctxledger.policies.http import Grant, Oidc, Token
from ctxledger.policies.model import Policy
from ctxledger.policies.section import TEAM_LEVELS, TeamAccess
from ctxledger.policies.urls import host_of

_TOP_LEVEL_KEY = re.compile(rb"^(?=\w+:)", re.M)
_UNREADABLE = object()
_Holder = TypeVar("_Holder", Token, Grant)
_Item = TypeVar("_Item")


def narrowed(policy: Policy, path: Path) -> Policy:
    """`policy`, with only the access that the broken files at `path` clearly still give."""
    files = _Remains(path)
    oidc = _remaining_sign_in(policy, files, path)
    hosts = policy.http.allowed_hosts
    if isinstance(files.value("http"), dict):  # otherwise a slip would lock out the owner too
        hosts = _common(hosts, files.texts("http", "allowed_hosts"))
    if policy.http.oidc and not oidc:  # likewise
        hosts = [*hosts, host_of(policy.http.oidc.public_url)]
    http = replace(
        policy.http,
        tokens=_remaining_tokens(policy, files),
        oidc=oidc,
        allowed_hosts=hosts,
        allowed_origins=_common(policy.http.allowed_origins, files.texts("http", "allowed_origins")),
    )
    newly_denied = [pattern for pattern in files.texts("catalog", "deny") if pattern not in policy.catalog.deny]
    catalog = replace(policy.catalog, deny=policy.catalog.deny + newly_denied)
    stated_routes = files.items("spill", "routes")
    routes = [route for route in policy.spill.routes if {"from": route.source, "to": route.to} in stated_routes]
    upstreams = {
        name: replace(config, disabled=True) if _is_disabled(name, files) else config
        for name, config in policy.upstreams.items()
    }
    memory = replace(policy.memory, team=_remaining_team_access(policy.memory.team, [files.value("memory", "team")]))
    spill = replace(policy.spill, routes=routes)
    return replace(policy, http=http, catalog=catalog, spill=spill, upstreams=upstreams, memory=memory)


class _Remains:
    """What can still be made out in a policy's files. Every single value is text."""

    def __init__(self, path: Path) -> None:
        self._files: dict[Path, dict[str, Any]] = {}
        while path != PRESETS["default"] and os.path.exists(path):
            if any(is_same_file(path, earlier) for earlier in self._files):
                break
            values = self._files[path] = _readable_sections(path)
            base = values.get("extends")
            path = locate(base if isinstance(base, str) else "default", path.parent)

    def value(self, *keys: str) -> Any:
        """From the first file that sets it; None if none does."""
        for value in self._files.values():
            found: Any = value
            for key in keys:
                if isinstance(found, dict):
                    found = found.get(key)
                elif found:
                    found = _UNREADABLE
            if found is not None:
                return found
        return None

    def keys(self, *keys: str) -> set[str]:
        """Those of a section, in all the files."""
        found: list[Any] = list(self._files.values())
        for key in keys:
            found = [section.get(key) for section in found if isinstance(section, dict)]
        return {key for section in found if isinstance(section, dict) for key in section}

    def items(self, *keys: str) -> list[Any]:
        return _as_list(self.value(*keys))

    def texts(self, *keys: str) -> list[str]:
        return _texts(self.value(*keys))


def _readable_sections(path: Path) -> dict[str, Any]:
    """Where the file is not YAML, each top-level section is tried alone, so that a slip spoils only its own."""
    try:
        text = read_policy_file(path)
    except LedgerError:
        return {}
    if whole := _mapping(text):
        return whole
    sections: dict[str, Any] = {}
    for section in _TOP_LEVEL_KEY.split(text):
        name = section.partition(b":")[0].decode(errors="replace")
        sections |= _mapping(section) or {name: _UNREADABLE}
    return sections


def _mapping(text: bytes) -> dict[str, Any]:
    with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
        if isinstance(values := yaml.load(text, yaml.BaseLoader), dict):
            return values
    return {}


def _remaining_tokens(policy: Policy, files: _Remains) -> dict[str, Token]:
    tokens = {}
    for name, token in policy.http.tokens.items():
        entry = files.value("http", "tokens", name)
        if not isinstance(entry, dict) or entry.get("token") != token.token:
            continue
        stated = Token(token.token, _texts(entry.get("upstreams")))
        team = _remaining_team_access(token.team, [entry.get("team")])
        tokens[name] = replace(_with_remaining_upstreams(token, [stated], policy, files), team=team)
    return tokens


def _remaining_sign_in(policy: Policy, files: _Remains, path: Path) -> Oidc | None:
    old = policy.http.oidc
    stated = _stated_sign_in(files, path) if old else None
    if not old or not stated:
        return None
    if (old.issuer, old.audience, old.subject_claim) != (stated.issuer, stated.audience, stated.subject_claim):
        return None
    grants = []
    for grant in old.grants:
        if alike := [each for each in stated.grants if each.condition == grant.condition]:
            team = _remaining_team_access(grant.team, [each.team for each in alike])
            grants.append(replace(_with_remaining_upstreams(grant, alike, policy, files), team=team))
    scopes = _joined(old.required_scopes, stated.required_scopes)
    return replace(old, grants=grants, deny=_joined(old.deny, stated.deny), required_scopes=scopes)


def _stated_sign_in(files: _Remains, path: Path) -> Oidc | None:
    """None if the section has a mistake of its own, since a misspelt key may be the one that keeps someone out."""
    values = {key: files.value("http", "oidc", key) for key in files.keys("http", "oidc")}
    section = {key: None if value == "" else value for key, value in values.items()}  # `deny:` alone is no mistake
    with suppress(LedgerError, yaml.YAMLError, RecursionError):
        document = PolicyDocument(path, yaml.safe_dump({"http": {"oidc": section}}).encode())
        return msgspec.convert(document.values["http"]["oidc"], Oidc)
    return None


def _with_remaining_upstreams(old: _Holder, stated: list[_Holder], policy: Policy, files: _Remains) -> _Holder:
    before = [upstream for upstream in policy.upstreams if old.may_use(upstream)]
    still_named = [upstream for upstream in before if any(each.may_use(upstream) for each in stated)]
    after = [upstream for upstream in still_named if _is_clearly_offered(upstream, files)]
    return old if after == before else replace(old, upstreams=[glob.escape(each) for each in after])


def _remaining_team_access(old: TeamAccess, stated: list[Any]) -> TeamAccess:
    widest = max((TEAM_LEVELS.index(level) for level in stated if level in TEAM_LEVELS), default=0)
    return TEAM_LEVELS[min(widest, TEAM_LEVELS.index(old))]


def _is_clearly_offered(upstream: str, files: _Remains) -> bool:
    """A `catalog` that cannot be read may deny its tools."""
    return isinstance(files.value("upstreams", upstream), dict) and files.value("catalog") is not _UNREADABLE


def _is_disabled(upstream: str, files: _Remains) -> bool:
    entry = files.value("upstreams", upstream)  # whole, since it replaces that of a base
    stated = _texts(entry.get("disabled")) if isinstance(entry, dict) else []
    return any(yaml.SafeLoader.bool_values.get(text.lower()) for text in stated)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _texts(value: Any) -> list[str]:
    return [item for item in _as_list(value) if item and isinstance(item, str)]


def _joined(old: list[_Item], new: list[_Item]) -> list[_Item]:
    return old + [item for item in new if item not in old]


def _common(old: list[str], new: list[str]) -> list[str]:
    return [item for item in old if item in new]
