"""A host's server as an upstream of `serve`, and what the entry that runs `serve` needs for that.

Each host has its own syntax for variables, and some ask the user for a value. So the host goes on filling them in: a
value that holds one is *relayed*. It stays in the host's config, as a variable of our entry, and the upstream refers
to that.
"""

import math
import os
import re
from pathlib import Path
from typing import Any

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import UpstreamConfig
from ctxledger.policies.units import Duration
from ctxledger.server.setup.entries import GATEWAY_OPTION, ServerEntry
from ctxledger.server.setup.gateway.dialects import DIALECTS, HostDialect
from ctxledger.server.setup.gateway.file import GatewayFile
from ctxledger.server.upstream.address import identity
from ctxledger.tools.text.jsonvalues import Json, object_at
from ctxledger.tools.text.unicode import sendable

_RELAY_PREFIX = "CTXLEDGER_RELAY_"
_RELAY_DIGITS = 12
_LONGEST_START_SECONDS = 120  # that `serve` waits for
_LEAST_RAISED_TIMEOUT = 600  # seconds; no host that has a short limit by default has a longer one
_LONGEST_TIMEOUT = 2**53  # in the host's units; a float holds no larger one exactly
_GLOB_SIGN = re.compile(r"[*?\[]|^!")  # as `inherit_env` reads a name
_USUAL_APPROVALS = (None, "auto", "approve")


def why_not_movable(server: ServerEntry, dialect: HostDialect) -> str | None:
    """Going by its own entry."""
    fields = server.fields
    if server.project:
        return "it belongs to one project"
    if reason := server.why_not_wrappable():
        return reason
    if server.is_off:
        return "it is turned off, and its switch is the host's"
    if server.is_guarded:
        return "it runs ctxledger in a way of its own"
    if "/" in server.name or not server.name:
        return "serve cannot use its name"
    if unknown := [field for field in fields if not dialect.knows(field)]:
        return f"serve has nothing like its {unknown[0]}"
    if not _has_plain_values(server, dialect):
        return "one of its settings has an unusual type"
    if fields.get("startup_timeout_sec", 0) > _LONGEST_START_SECONDS:
        return f"serve waits only {_LONGEST_START_SECONDS} seconds for a start"
    if _has_own_approvals(fields):
        return "it has its own rules for approval"
    return _why_values_would_change(server, dialect)


def upstreams_of(gateway: GatewayFile) -> dict[str, UpstreamConfig]:
    # What the user gave to our own entry is for the policy's upstreams, and no moved server ever had it.
    withheld = ["CTXLEDGER_*", *object_at(_own_fields_before(gateway), "env")]
    return {server.name: _as_upstream(server, DIALECTS[gateway.host], withheld) for server in gateway.entries()}


def with_gateway(reader: Json, gateway: GatewayFile, path: Path) -> Json:
    """The fields of the entry that runs `serve`, with all that the moved servers need from the host."""
    dialect, servers = DIALECTS[gateway.host], gateway.entries()
    fields = reader | {"args": [*reader["args"], f"{GATEWAY_OPTION}{path}"]}
    values = [value for server in servers for value in (*_words_and_folder(server), *server.env.values())]
    if relayed := {_relay_name(value): value for value in values if dialect.has_variable.search(value)}:
        fields["env"] = object_at(reader, "env") | relayed
    if passed := [name for server in servers for name in server.fields.get(dialect.passed_variables, ())]:
        fields[dialect.passed_variables] = _without_repeats([*reader.get(dialect.passed_variables, ()), *passed])
    longest = max(_timeout(server.fields, dialect) for server in servers)
    if dialect.timeout and longest > _timeout(reader, dialect):
        fields[dialect.timeout] = max(longest, _LEAST_RAISED_TIMEOUT) * dialect.timeout_units_per_second
    return fields


def without_gateway(reader: ServerEntry, gateway: GatewayFile, path: Path) -> Json:
    """Undoes `with_gateway`, and keeps what has been changed in the entry since."""
    if not reader.gateway:
        return reader.fields
    fields = reader.fields | {"args": [word for word in reader.words[1:] if word != reader.gateway_word]}
    fields["env"] = {name: value for name, value in reader.env.items() if not name.startswith(_RELAY_PREFIX)}
    before = _own_fields_before(gateway)
    written = with_gateway({"args": []} | before, gateway, path) if gateway.servers else {}
    dialect = DIALECTS[gateway.host]
    for field in (dialect.passed_variables, dialect.timeout):
        if field in fields and fields[field] == written.get(field):
            fields[field] = before.get(field)
    return {name: value for name, value in fields.items() if value not in (None, {}) or value == before.get(name, "")}


def _own_fields_before(gateway: GatewayFile) -> Json:
    return gateway.reader.fields if gateway.reader else {}


def _as_upstream(server: ServerEntry, dialect: HostDialect, withheld: list[str]) -> UpstreamConfig:
    def relayed(value: str) -> str:
        return f"${{{_relay_name(value)}}}" if dialect.has_variable.search(value) else value

    fields = server.fields
    if not _has_plain_values(server, dialect):  # only after an edit by hand
        raise LedgerError(f"The gateway's file has no command for {server.name}, or a setting of an unusual type.")
    inherited = ["*", *(f"!{name}" for name in withheld)]
    allowed = fields.get(dialect.allow_list)
    if allowed and dialect.allows_with_arguments:
        allowed = [name.partition("(")[0] for name in allowed]
    return UpstreamConfig(
        command=relayed(fields["command"]),
        args=[relayed(word) for word in server.words[1:]],
        env={name: relayed(value) for name, value in server.env.items()},
        inherit_env=fields.get(dialect.passed_variables, []) if dialect.passed_variables else inherited,
        cwd=relayed(fields.get("cwd", "")),
        description=fields.get("description", ""),
        disabled=server.is_off,
        timeout=Duration(_timeout(fields, dialect) if dialect.timeout in fields else _default_timeout(dialect)),
        allow_tools=allowed,
        deny_tools=fields.get(dialect.deny_list, []),
    )


def _default_timeout(dialect: HostDialect) -> int:
    """The host's own limit for our entry still applies."""
    return max(dialect.usual_timeout, _LEAST_RAISED_TIMEOUT)


def _timeout(fields: Json, dialect: HostDialect) -> int:
    """In seconds."""
    if limit := fields.get(dialect.timeout):
        return math.ceil(float(limit) / dialect.timeout_units_per_second)
    return dialect.usual_timeout


def _relay_name(value: str) -> str:
    return _RELAY_PREFIX + identity(value)[:_RELAY_DIGITS].upper()


def _words_and_folder(server: ServerEntry) -> list[str]:
    return [*server.words, server.fields.get("cwd", "")]


def _without_repeats(items: list[Any]) -> list[Any]:
    return [item for place, item in enumerate(items) if item not in items[:place]]


def _has_plain_values(server: ServerEntry, dialect: HostDialect) -> bool:
    fields = server.fields
    lists = [fields.get(name, []) for name in (dialect.allow_list, dialect.deny_list, dialect.passed_variables)]
    env = fields.get("env") or {}
    if not all(isinstance(each, list) for each in lists) or not isinstance(env, dict):
        return False
    texts = [*_words_and_folder(server), fields.get("description", ""), *env.values()]
    texts += [name for each in lists for name in each]
    limits = [fields.get(name, 1) for name in (dialect.timeout, "startup_timeout_sec")]
    return (
        fields.get("type", "stdio") == "stdio"
        and bool(fields.get("command"))
        and all(map(_is_plain_text, texts))
        and all(isinstance(limit, int | float) and 0 < limit < _LONGEST_TIMEOUT for limit in limits)
    )


def _is_plain_text(value: object) -> bool:
    """A process can be given neither a NUL nor a lone surrogate."""
    return isinstance(value, str) and "\0" not in value and sendable(value) == value


def _has_own_approvals(fields: Json) -> bool:
    """Codex's. One that only spares the user a question is safe to lose."""
    tools = fields.get("tools", {})
    if not isinstance(tools, dict) or fields.get("default_tools_approval_mode") not in _USUAL_APPROVALS:
        return True
    return any(rules not in ({"approval_mode": mode} for mode in _USUAL_APPROVALS) for rules in tools.values())


def _why_values_would_change(server: ServerEntry, dialect: HostDialect) -> str | None:
    words = _words_and_folder(server)
    if any(os.path.expanduser(word) != word for word in words):
        return "serve would expand the ~ in its command line; write the path in full"
    if dialect.expands_env_twice and any("$" in os.path.expandvars(word) for word in words):
        return "its command line has a $ that is not a variable which is set here"
    if globs := list(filter(_GLOB_SIGN.search, server.fields.get(dialect.passed_variables, ()))):
        return f"serve would read the {globs[0]} in its {dialect.passed_variables} as a pattern"
    refused = dialect.refused_variables
    if refused and (names := [name for name in server.env if refused.fullmatch(name)]):
        return f"the host keeps its {names[0]} from it, and serve would not"
    return None
