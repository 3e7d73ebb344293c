"""Where in a data folder each tenant's files are."""

from pathlib import Path

SPILLS = "spills"
TENANTS = "tokens"
_COPIES = "copies"


def tenant_home(owners_home: Path, tenant: str) -> Path:
    return owners_home / TENANTS / tenant if tenant else owners_home


def tenants_with(owners_home: Path, name: str) -> list[str]:
    """Those whose home has a file or folder of this name. The owner, who is "", comes first."""
    others = sorted(path.parent.name for path in owners_home.glob(f"{TENANTS}/*/{name}"))
    return ["", *others] if (owners_home / name).exists() else others


def copies_folder(home: Path, tenant: str = "") -> Path:
    """For local copies of shared spills. It is in the owner's home, so that one bound covers all tenants."""
    is_nested = home.parts[-2:] == (TENANTS, tenant)
    return (home.parent.parent if is_nested else home) / _COPIES
