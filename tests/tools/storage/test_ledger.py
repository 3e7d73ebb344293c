"""What a ledger must do, on both kinds of storage."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.commands import WRAP, cli_here
from support.replies import numbered
from support.waiting import eventually

from ctxledger.policies.model import SpillPolicy
from ctxledger.tools.storage.homes import tenant_home
from ctxledger.tools.storage.ledger import LedgerRecord, Total
from ctxledger.tools.storage.ledgers import ledger_at, ledger_tenants
from ctxledger.tools.storage.spills import store_at

TODAY = time.strftime("%Y-%m-%d")
HOUR = 3600
ASSEMBLE = """
from ctxledger.tools.assemble import assemble_context
assemble_context(history=[{"role": "user", "content": "hi"}], window=900)
"""


def event(tool="git/log", day=TODAY, largest=40):
    return Total(day, "spill", tool, 1, 10, 1, largest)


def count(ledger):
    return sum(total.events for total in ledger.totals(since=""))


def copy(source, target):
    return [target.take_in(record) for record in source.records()]


@pytest.fixture
def ledger_of(storage_url, home):
    return lambda tenant: ledger_at(storage_url, tenant_home(home, tenant), tenant)


@pytest.fixture
def ledger(ledger_of):
    return ledger_of("")


def test_events_of_one_day_and_tool_are_summed_whatever_its_name(ledger):
    name = "a\0'%s 中"
    ledger.add([event(name, largest=2**40), event(name), event(name, day="2001-01-01")], HOUR)
    assert ledger.totals(since=TODAY) == [Total(TODAY, "spill", name, 2, 20, 2, 2**40)]


def test_tenants_are_kept_apart_and_the_report_covers_all(ledger_of, storage_url, home, policy):
    ledger_of("").add([event()], HOUR)
    ledger_of("ann").add([event(), event()], HOUR)
    policy({"storage": {"url": storage_url}})
    assert {tenant: count(ledger_of(tenant)) for tenant in ledger_tenants(storage_url, home)} == {"": 1, "ann": 2}
    assert json.loads(cli_here("report", "--json"))["total"]["spills"] == 3


def test_a_day_is_kept_for_the_longest_time_that_a_writer_asked(ledger):
    ledger.add([event("a", day="2001-01-01")], HOUR)
    ledger.add([event("b", day="2001-01-01"), event("b", day="2001-01-02")], -1)
    assert [total.day for total in ledger.totals(since="")] == ["2001-01-01", "2001-01-01"]


def test_the_expired_days_of_a_tenant_who_never_comes_back_are_deleted(ledger_of, storage_url, home):
    gone = ledger_of("ann")
    gone.take_in(LedgerRecord("old", event(day="2001-01-01"), keep_for=-1))
    gone.take_in(LedgerRecord("new", event(), keep_for=HOUR))
    assert [record.id for record in gone.records()] == ["new"]
    store_at(storage_url, home, "").prune(SpillPolicy())
    assert gone.totals(since="") == [event()]


def test_a_corrupt_ledger_is_not_passed_off_as_an_empty_one(home, capsys):
    home.mkdir(parents=True, exist_ok=True)
    (home / "ledger.db").write_text("no database" * 100)
    assert ledger_at("", home, "").totals(since="") == []
    assert "is corrupt, so its totals are left out" in capsys.readouterr().err


def test_writers_that_name_tools_in_opposite_orders_lose_nothing(ledger):
    events = [event(f"tool {number}") for number in range(20)]
    with ThreadPoolExecutor(8) as writers:
        list(writers.map(lambda batch: ledger.add(batch, HOUR), [events, events[::-1]] * 12))
    assert [total.events for total in ledger.totals(since="")] == [24] * 20


def test_copies_between_several_ledgers_count_each_event_once(ledger, tmp_path):
    laptop, desktop = (ledger_at("", tmp_path / name, "") for name in ("laptop", "desktop"))
    for turn in (1, 2):
        for each in (ledger, laptop, desktop):
            each.add([event()], HOUR)
        for source, target in [(laptop, ledger), (desktop, ledger), (ledger, laptop), (ledger, desktop)]:
            copy(source, target)
        assert [count(each) for each in (ledger, laptop, desktop)] == [3 * turn] * 3
    assert copy(laptop, ledger) == [False] * 3


def test_a_short_program_has_its_event_written_before_it_exits(ledger, storage_url, policy):
    policy({"storage": {"url": storage_url}})
    subprocess.run([sys.executable, "-c", ASSEMBLE], check=True)
    assert count(ledger) == 1


def test_an_outage_fails_no_program(database_url, policy, outage):
    policy({"storage": {"url": database_url}})
    with outage():
        done = subprocess.run([sys.executable, "-c", ASSEMBLE], check=True, capture_output=True, text=True)
    assert done.stderr.startswith("ctxledger: the report will miss some events: Cannot use PostgreSQL")


def test_a_running_process_counts_again_after_an_outage(database_url, policy, outage, launch, home):
    policy({"storage": {"url": database_url}})
    host = launch(*WRAP)
    with outage():
        host.text("before", text=numbered(9000))
    host.text("after", text=numbered(9001))
    ledger = ledger_at(database_url, home, "")
    eventually(lambda: any(total.tool.endswith("/after") for total in ledger.totals(since="")))
