"""The password in `storage.url` is not printed, and goes to no other program."""

import subprocess
import traceback

import psutil
import pytest
from support.commands import CTXLEDGER, SCRIPTED, WRAP, cli_here, upstream
from support.postgres import PASSWORD
from support.replies import numbered, pointer
from support.spills import put
from support.waiting import free_port

from ctxledger.policies.errors import LedgerError

pytest.importorskip("psycopg")


def everything_printed(*args):
    done = subprocess.run([*CTXLEDGER, *args], input=b"a line\n" * 9000, capture_output=True)
    return (done.stdout + done.stderr).decode()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:CANARY/db",
        "postgresql://me:x/CANARY@127.0.0.1/db",
        "postgresql://me:x@CANARY@127.0.0.1/db",
        "postgresql://me:CANARY%zz@127.0.0.1/db",
        "postgresql://me:CANARY%ff@127.0.0.1/db",
        "postgresql://127.0.0.1/db?password=x&CANARY",
        "postgresql:/me:CANARY@127.0.0.1/db",
        "password=CANARY host",
    ],
)
def test_a_mistyped_url_is_refused_with_nothing_of_it_in_the_traceback(url):
    from ctxledger.tools.storage.postgres.database import database_at

    with pytest.raises(LedgerError, match="must look like") as refusal:
        database_at(url)
    assert "CANARY" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    "text", ["storage: {url:postgresql://me:CANARY@127.0.0.1/db}", "storage: {url: 'postgresql://me:CANARY/db'}"]
)
def test_a_slip_in_the_policy_does_not_show_it(policy, text):
    policy(text)
    printed = everything_printed("policy", "show")
    assert "storage" in printed
    assert "CANARY" not in printed


@pytest.mark.parametrize("command", ["report", "doctor", "storage copy", "purge --all", "memory list", "spill"])
def test_a_refused_login_does_not_show_it(policy, database_url, command):
    policy({"storage": {"url": database_url.replace(PASSWORD, "CANARY")}})
    printed = everything_printed(*command.split())
    assert "password authentication failed" in printed
    assert "CANARY" not in printed


def test_a_purge_that_is_refused_by_the_database_says_what_it_deleted_here(policy, database_url):
    put("text")
    policy({"storage": {"url": database_url.replace(PASSWORD, "CANARY")}})
    assert "0 spills from the database, and 1 from this machine" in everything_printed("purge", "--all")


@pytest.mark.parametrize(
    ("door", "variable"),
    [(WRAP, "DATABASE_URL"), (WRAP, "DB_SECRET"), (["serve"], "DB_SECRET")],
    ids=["wrap and the URL", "wrap and the password", "serve"],
)
def test_an_upstream_inherits_every_variable_but_that_one(policy, launch, monkeypatch, door, variable):
    url = f"postgresql://me:CANARY@127.0.0.1:{free_port()}/db"
    secret = url if variable == "DATABASE_URL" else "CANARY"
    monkeypatch.setenv(variable, secret)
    monkeypatch.setenv("OTHER_PASSWORD", "its own")
    policy(
        {
            "storage": {"url": url.replace(secret, f"${{{variable}}}")},
            "upstreams": {"scripted": upstream(SCRIPTED, prefix="", inherit_env=["*"])},
            "catalog": {"expose": "all"},
            "memory": {"model": "none"},
        }
    )
    host = launch(*door)
    assert [host.text("do", env=name) for name in (variable, "OTHER_PASSWORD")] == ["", "its own"]


def test_no_worker_for_a_query_or_a_script_gets_it(policy, launch, monkeypatch, database_url):
    monkeypatch.setenv("DATABASE_URL", database_url)
    policy({"storage": {"url": "${DATABASE_URL}"}, "memory": {"model": "none"}})
    spill = pointer(cli_here("spill", stdin=numbered(9000).encode()))
    host = launch("serve")
    host.text("spill_query", id=spill, sql="SELECT count(*) FROM t")
    host.text("script_run", code="1 + 1")
    workers = psutil.Process(host.process.pid).children(recursive=True)
    assert len(workers) >= 2
    assert [worker.cmdline() for worker in workers if PASSWORD in str([worker.environ(), worker.cmdline()])] == []
