"""The bill of one host for a number of days."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path

from tqdm import tqdm

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import Policy
from ctxledger.server.bill.hosts import BilledHost
from ctxledger.server.bill.tally import BillTally
from ctxledger.server.render.terminal import PROGRESS_DELAY, printable
from ctxledger.tools.report.bill import Bill

_EARLIEST = date(2020, 1, 1)  # before either host existed; Windows has no local time for much earlier days


def host_bill(host: BilledHost, days: int, policy: Policy) -> Bill:
    """Today counts as one of the days. Progress is shown if standard error is a terminal."""
    if not host.files:
        raise LedgerError(f"There are no transcripts of {host.name} in {host.folder}.")
    today = date.today()
    first_day = today - timedelta(days=min(days - 1, (today - _EARLIEST).days))
    since = datetime.combine(first_day, time()).astimezone()
    sizes = _sizes_of_recent(host.files, since)
    tally = BillTally(host, since, policy)
    total = sum(sizes.values())
    with tqdm(total=total, desc="Reading", unit="B", unit_scale=True, delay=PROGRESS_DELAY, disable=None) as progress:
        for file, size in sizes.items():
            tally.add(file)
            progress.update(size)
    bill = tally.bill()
    if not bill.total.calls:
        problem = f"The transcripts in {host.folder} show no model call since {first_day}."
        raise LedgerError(printable(" ".join([problem, *(bill.notes or ["Try a larger --days."])])))
    return bill


def _sizes_of_recent(files: list[Path], since: datetime) -> dict[Path, int]:
    sizes = {}
    for file in sorted(files):
        with suppress(FileNotFoundError):  # hosts delete old transcripts when they start
            status = file.stat()
            if status.st_mtime >= since.timestamp():
                sizes[file] = status.st_size
    return sizes
