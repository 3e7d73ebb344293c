"""`/health` and `/ready`, as a load balancer sees them."""

import asyncio
import socket
import subprocess
import threading
from contextlib import contextmanager

import httpx2
import pytest
from support.commands import CTXLEDGER, posix_only, scratch_environment
from support.issuer import Issuer
from support.postgres import PASSWORD
from support.waiting import eventually, listener
from support.web import WEB

from ctxledger.policies.loader import LivePolicy
from ctxledger.server.serve import readiness as readiness_module
from ctxledger.server.serve.readiness import Readiness

READY = (200, {"status": "ready"})
UNAVAILABLE = (503, {"status": "storage unavailable"})


@contextmanager
def serving(folder, policy=None, **options):
    command = [*CTXLEDGER, "serve", "--transport", "http", "--port"]
    with listener(*command, env=scratch_environment(folder, policy), **options) as started:
        get(started[0], "/health")  # the port opens before the server is ready
        yield started


def get(port, path, **headers):
    return WEB.get(f"http://127.0.0.1:{port}{path}", headers=headers, timeout=60)


def readiness(port):
    reply = get(port, "/ready")
    return reply.status_code, reply.json()


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("probes")) as (port, _):
        eventually(lambda: readiness(port) == READY)
        yield port


@pytest.mark.parametrize("path", ["/health", "/ready"])
@pytest.mark.parametrize("host", ["192.0.2.7", "192.0.2.7:8765", "[2001:db8::7]:8765"])
def test_a_probe_may_name_the_replica_by_its_address(port, path, host):
    assert get(port, path, host=host).status_code == 200


def test_a_probe_may_send_no_host(port):
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rb") as reply:
        connection.sendall(b"GET /ready HTTP/1.0\r\n\r\n")
        assert reply.readline().split()[1] == b"200"


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/mcp", {"host": "192.0.2.7"}, 421),
        ("/ready", {"host": "rebound.example"}, 421),
        ("/ready", {"host": "[192.0.2.7"}, 421),
        ("/ready", {"origin": "https://page.example"}, 403),
    ],
)
def test_other_requests_are_still_checked_for_host_and_origin(port, path, headers, status):
    assert get(port, path, **headers).status_code == status


def test_readiness_follows_the_database_down_and_up_while_health_stays(tmp_path, database_url, outage):
    with serving(tmp_path, {"storage": {"url": database_url}}, stderr=subprocess.PIPE) as (port, process):
        eventually(lambda: readiness(port) == READY)
        with outage():
            eventually(lambda: readiness(port) == UNAVAILABLE)
            assert get(port, "/health").status_code == 200
            log = next(line for line in process.stderr if b"not ready" in line).decode()
        eventually(lambda: readiness(port) == READY)
    assert "Cannot use PostgreSQL" in log
    assert PASSWORD not in log


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("ALTER DATABASE {} SET default_transaction_read_only = on", "read-only"),
        (
            "CREATE SCHEMA ctxledger; CREATE TABLE ctxledger.versions AS SELECT 'spills' AS name, 999 AS version",
            "newer",
        ),
    ],
)
def test_a_database_that_answers_but_cannot_be_used_is_not_ready(policy, database_url, capsys, change, cause):
    import psycopg

    with psycopg.connect(database_url, autocommit=True) as db:
        db.execute(change.format(db.info.dbname))
    policy({"storage": {"url": database_url}})

    async def probe_until_it_says_why():
        readiness, log = Readiness(LivePolicy()), ""
        while "not ready" not in log:
            assert await readiness.status() == "storage unavailable"
            log += capsys.readouterr().err
        return log

    assert cause in asyncio.run(probe_until_it_says_why())


def test_probes_of_a_silent_database_are_answered_and_share_one_check(policy):
    pytest.importorskip("psycopg")

    async def probe_often():
        readiness = Readiness(LivePolicy())
        return set(await asyncio.gather(*(readiness.status() for _ in range(20))))

    with socket.create_server(("127.0.0.1", 0)) as silent:
        policy({"storage": {"url": f"postgresql://user@127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=60"}})
        assert asyncio.run(probe_often()) == {"storage unavailable"}
        with silent.accept()[0], pytest.raises(TimeoutError):
            silent.settimeout(0.05)
            silent.accept()


def test_slow_storage_takes_a_replica_out_only_once_its_last_success_is_old(monkeypatch):
    is_free = threading.Event()
    monkeypatch.setattr(readiness_module, "_check_data_folder", is_free.wait)
    monkeypatch.setattr(readiness_module, "_FRESH_SECONDS", -1)
    monkeypatch.setattr(readiness_module, "_LONGEST_WAIT", 0.2)

    async def probe():
        readiness = Readiness(LivePolicy("default"))
        is_free.set()
        statuses = [await readiness.status()]
        is_free.clear()
        statuses.append(await readiness.status())
        monkeypatch.setattr(readiness_module, "_TRUSTED_SECONDS", 0)
        statuses.append(await readiness.status())
        is_free.set()
        return statuses

    assert asyncio.run(probe()) == ["ready", "ready", "storage unavailable"]


def test_a_replica_that_can_check_no_token_is_not_ready_until_the_issuer_answers(tmp_path):
    with Issuer() as issuer:
        issuer.is_down = True
        oidc = {"issuer": issuer.url, "audience": "https://ctx.example/mcp"}
        with serving(tmp_path, {"http": {"oidc": oidc}}) as (port, _):
            assert readiness(port) == (503, {"status": "sign-in unavailable"})
            issuer.is_down = False
            eventually(lambda: readiness(port) == READY)


def test_a_data_folder_that_cannot_be_written_is_not_ready(home):
    async def probe():
        readiness = Readiness(LivePolicy("default"))
        home.write_text("a file, where the folder should be")
        return await readiness.status()

    assert asyncio.run(probe()) == "storage unavailable"


@posix_only
def test_a_replica_is_not_ready_once_it_is_told_to_stop(tmp_path):
    with serving(tmp_path) as (port, process), httpx2.Client() as client:
        eventually(lambda: readiness(port) == READY)
        process.terminate()
        try:
            answer = client.get(f"http://127.0.0.1:{port}/ready").json()
        except httpx2.TransportError:
            answer = "closed"
    assert answer in ({"status": "stopping"}, "closed")
