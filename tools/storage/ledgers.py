"""Choose the ledger that `storage.url` names."""

from functools import lru_cache
from pathlib import Path

from ctxledger.tools.storage.homes import tenants_with
from ctxledger.tools.storage.ledger import Ledger
from ctxledger.tools.storage.local.ledger import LEDGER_FILE, LocalLedger

_OPEN_LEDGERS = 32  # each local one holds three files open


@lru_cache(_OPEN_LEDGERS)
def ledger_at(url: str, home: Path, tenant: str) -> Ledger:
    """`home` is the tenant's own. Nothing is opened until it is used."""
    if not url:
        return LocalLedger(home)
    from ctxledger.tools.storage.postgres.ledger import SharedLedger

    return SharedLedger(url, tenant)


def ledger_tenants(url: str, home: Path) -> list[str]:
    """Those who have a ledger. `home` is the owner's."""
    if not url:
        return tenants_with(home, LEDGER_FILE)
    from ctxledger.tools.storage.postgres.ledger import tenants

    return tenants(url)
