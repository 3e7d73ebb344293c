"""Start an upstream from its entry. A remote one is reached through a bridge process, so all look like stdio."""

import json
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import UpstreamConfig
from ctxledger.server.upstream.child import Child

BRIDGE_VARIABLE = "CTXLEDGER_BRIDGE"  # not an argument, which other users could read
# What a program needs to run. Other variables may be another upstream's secrets.
_INHERITED = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_.*|TZ|TMPDIR|DISPLAY|WAYLAND_DISPLAY|XDG_.*|(HTTPS?|NO|ALL)_PROXY"
    r"|SSL_CERT_.*|.*_CA_(BUNDLE|CERTS)|(LOCAL)?APPDATA|HOME(DRIVE|PATH)|PATHEXT|COMSPEC|PROGRAMFILES.*|SYSTEM(DRIVE|ROOT)"
    r"|TE?MP|USER(NAME|PROFILE)|PROCESSOR_ARCHITECTURE|WINDIR",
    re.I,
)


def expand_variables(text: str) -> str:
    """`${VAR}` and `${VAR:-default}`, at the time of use, so that no secret is shown or stored with the policy."""

    def value(match: re.Match[str]) -> str:
        if not (found := os.environ.get(match[1]) or match[2]) and match[2] is None and match[1] not in os.environ:
            raise LedgerError(f"The environment variable {match[1]} is not set.")
        return found or ""

    return re.sub(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}", value, text)


def launch(name: str, entry: UpstreamConfig, stderr: IO[bytes] | None = None) -> Child:
    if entry.url:
        settings = {
            "name": name,
            "url": expand_variables(entry.url),
            "type": entry.type,
            "headers": expanded(entry.headers),
            "oauth": expanded(entry.oauth),
        }
        command = [sys.executable, "-P", "-m", "ctxledger.server.sdk.bridge"]
        return Child(command, os.environ | {BRIDGE_VARIABLE: json.dumps(settings)}, stderr=stderr)
    env = {key: value for key, value in os.environ.items() if _INHERITED.fullmatch(key)} | expanded(entry.env)
    command = [os.path.expanduser(expand_variables(part)) for part in (entry.command, *entry.args)]
    return Child(command, env, str(Path(expand_variables(entry.cwd)).expanduser()) if entry.cwd else None, stderr)


def expanded(values: Mapping[str, str]) -> dict[str, str]:
    return {key: expand_variables(value) for key, value in values.items()}
