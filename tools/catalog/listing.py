"""What each upstream offers, kept on disk so that start-up never waits for one."""

import json
import re
from contextlib import suppress
from pathlib import Path

import msgspec
from xxhash import xxh3_64_hexdigest

from ctxledger.policies.errors import warn
from ctxledger.tools.text.files import write_atomically
from ctxledger.tools.text.jsonvalues import Json

FORMAT = 1
MAX_NAME = 48  # hosts allow about 60 characters, with our own name in front
_HASH_CHARS = 6


class Listing(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    capabilities: Json = msgspec.field(default_factory=dict)
    tools: list[Json] = msgspec.field(default_factory=list)
    prompts: list[Json] = msgspec.field(default_factory=list)
    resources: list[Json] = msgspec.field(default_factory=list)
    resourceTemplates: list[Json] = msgspec.field(default_factory=list)


def load_listing(path: Path) -> Listing | None:
    """A listing that cannot be read is fetched again."""
    with suppress(OSError, ValueError, RecursionError):
        listing = msgspec.convert(json.loads(path.read_bytes()), Listing)
        return listing if listing.format == FORMAT else None
    return None


def save_listing(path: Path, listing: Listing) -> None:
    try:
        write_atomically(path, json.dumps(msgspec.structs.asdict(listing)).encode())
    except OSError as error:
        warn(f"could not save {path}: {error}")


def exposed_name(server: str, name: str, prefix: str | None) -> str:
    """A name that hosts accept. It depends on nothing else in the catalog, so it never changes."""
    wanted = f"{server}__{name}" if prefix is None else prefix + name
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", wanted)
    # The server "a__b" with the tool "c" would get the same name as "a" with "b__c".
    is_ambiguous = "__" in server or server.endswith("_")
    if safe == wanted and len(safe) <= MAX_NAME and not is_ambiguous:
        return safe
    # A hash tells apart names that were changed or cut. The end is kept, since it names the tool.
    digest = xxh3_64_hexdigest(json.dumps([server, name]).encode())[:_HASH_CHARS]
    room = MAX_NAME - len(f"_{digest}")
    ending = safe[-room:].lstrip("_-")
    return f"{ending}_{digest}" if ending else digest
