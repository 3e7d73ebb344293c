"""The private file that holds one config's moved servers, as the host had them. `serve --gateway=FILE` runs them."""

import json
from pathlib import Path

import msgspec

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup.backups import name_for
from ctxledger.server.setup.editor import TakenMember
from ctxledger.server.setup.entries import ServerEntry
from ctxledger.server.setup.hosts import HOSTS

_FORMAT = 1


class GatewayFile(msgspec.Struct):
    host: str
    format: int = _FORMAT
    servers: dict[str, TakenMember] = {}  # in the order of their moving
    reader: TakenMember | None = None  # the entry that runs `serve`, as it is without the gateway

    def entries(self) -> list[ServerEntry]:
        return [ServerEntry((HOSTS[self.host].key, name), each.fields) for name, each in self.servers.items()]

    def encode(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self), indent=2).encode()


def gateway_path(host: str, config: Path) -> Path:
    """Among the host's own settings. It has the only copy of the entries, and people delete or move a data folder."""
    return HOSTS[host].config().parent / ".ctxledger-servers" / f"{name_for(config)}.json"


def decode_gateway(data: bytes) -> GatewayFile:
    return msgspec.convert(json.loads(data), GatewayFile)


def read_gateway(path: Path) -> GatewayFile:
    try:
        gateway = decode_gateway(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        reason = error.strerror if isinstance(error, OSError) else f"it is damaged{_place_of(error)}"
        raise LedgerError(
            f"Cannot read {path}, which holds the moved servers: {reason}. Put that file right. If it is lost, "
            "delete it and the entry that names it; an earlier config may be in the data folder's backups."
        ) from None
    if gateway.format != _FORMAT or gateway.host not in HOSTS:
        raise LedgerError(f"A newer ctxledger wrote {path}. Upgrade to use it.")
    return gateway


def _place_of(error: Exception) -> str:
    """Without the text there, which may be a secret."""
    return f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
