import argparse
from contextlib import closing
from pathlib import Path

from ctxledger.policies.errors import LedgerError
from ctxledger.server.cli.shell import say, shell_caller
from ctxledger.server.hooks.folders import FAILURES, RESTORED
from ctxledger.tools.storage.homes import copies_folder, tenant_home
from ctxledger.tools.storage.ids import parse_id
from ctxledger.tools.storage.postgres.copies import Copies
from ctxledger.tools.storage.spills import spill_tenants, store_at
from ctxledger.tools.text.files import remove_file
from ctxledger.tools.text.wording import plural


def configure(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("id", nargs="?", metavar="ID", help="The pointer of the one spill to delete.")
    which.add_argument("--all", action="store_true", help="Delete every spill, of every host, project and token.")


def run(args: argparse.Namespace) -> None:
    caller = shell_caller(args)
    id = None if args.all else parse_id(args.id)
    url = caller.policy.storage.url
    failures = _delete_copies(caller.home, spare_held=not args.all)
    local = _purge_every_tenant("", caller.home, id, failures)  # spills from before `storage.url` was set are there
    shared = _purge_every_tenant(url, caller.home, id, failures) if url else 0
    if local and url:  # a spill that was copied is in both, so their sum would count it twice
        say(f"Deleted {plural(shared, 'spill')} from the database, and {local:,} from this machine.")
    elif local + shared or (args.all and not failures):
        say(f"Deleted {plural(local + shared, 'spill')}.")
    if failures:
        raise LedgerError(" ".join(dict.fromkeys(failures)))
    if args.id and not local + shared:
        raise LedgerError(f"There is no spill {args.id} to delete.")
    if url:
        say(
            "PostgreSQL still has their bytes in dead rows, its write-ahead log and any backups. "
            "Other replicas serve them no more, and delete their own copies when they are next used."
        )


def _purge_every_tenant(url: str, home: Path, id: str | None, failures: list[str]) -> int:
    """Says how many spills went. A store that fails is added to `failures`, and the others are still purged."""
    try:
        tenants = spill_tenants(url, home)
    except LedgerError as error:
        failures.append(str(error))
        return 0
    count = 0
    for tenant in tenants:
        try:
            with closing(store_at(url, tenant_home(home, tenant), tenant)) as store:
                count += store.purge(id)
        except (LedgerError, OSError) as error:
            failures.append(str(error))
    return count


def _delete_copies(home: Path, *, spare_held: bool) -> list[str]:
    """Any of them may hold a spill's text. Gives a sentence for each that stays."""
    failures = []
    copies = Copies(copies_folder(home))
    # A query may be about to open a held copy. If it is of the purged spill, its store deletes it.
    held = {copies.path(content) for content in copies.contents() if spare_held and not copies.evict(content)}
    folders = [home / RESTORED, home / FAILURES, copies.root]
    for file in [path for folder in folders for path in folder.rglob("*") if not path.is_dir() and path not in held]:
        try:
            remove_file(file)
        except OSError as error:
            failures.append(f"Could not delete {file}: {error.strerror}.")
    return failures
