import argparse
from contextlib import suppress

from tqdm import tqdm

from ctxledger.policies.errors import LedgerError, warn
from ctxledger.server.cli.shell import say, shell_caller
from ctxledger.server.render.terminal import printable, table
from ctxledger.server.setup.copying import CopySummary, DatabaseLostError, StorageCopy, reach_database
from ctxledger.tools.text.wording import plural

_MOST_IDS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", choices=["copy"], help="Copy what the other side lacks. It deletes nothing, and can be run again."
    )
    parser.add_argument("--back", action="store_true", help="Copy from the database to this machine instead.")


def run(args: argparse.Namespace) -> int:
    caller = shell_caller(args)
    url = caller.policy.storage.url
    if not url:
        raise LedgerError("Set storage.url in the policy first. It names the database, also for --back.")
    database, here = reach_database(url), str(caller.home)
    source, target = (database, here) if args.back else (here, database)
    say(f"Copying from {source} to {target}.")
    progress = tqdm(unit=" items", leave=False, disable=None)  # None shows it only on a terminal
    copy = StorageCopy(url, caller.home, back=args.back, advance=progress.update)
    is_finished = False
    try:
        with progress, suppress(DatabaseLostError):  # the last failure says why
            copy.run()
            is_finished = True
    finally:
        _say_summary(copy.summary, source, target)
        if not is_finished:
            warn("The copy stopped early. Run it again to copy the rest.")
    return 1 if copy.summary.failures else 0


def _say_summary(summary: CopySummary, source: str, target: str) -> None:
    counts = {"Memories": summary.memories, "Ledger totals": summary.totals, "Spills": summary.spills}
    rows = [(name, count.copied, count.already_there) for name, count in counts.items()]
    say(table(["", "Copied", "Already there"], rows))
    _say_forgotten(summary.forgotten_in_target, forgotten_in=target, kept_in=source)
    _say_forgotten(summary.forgotten_in_source, forgotten_in=source, kept_in=target)
    for failure in summary.failures:
        warn(f"Could not copy {printable(failure)}")


def _say_forgotten(ids: list[str], *, forgotten_in: str, kept_in: str) -> None:
    if not ids:
        return
    listed = ", ".join(map(printable, ids[:_MOST_IDS]))
    if len(ids) > _MOST_IDS:
        listed += f" and {plural(len(ids) - _MOST_IDS, 'other')}"
    say(f"Forgotten in {forgotten_in}, but still in {kept_in}: {listed}. No copy brings back what was forgotten.")
