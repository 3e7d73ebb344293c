"""Only the owner and the server's log learn where the database is."""

import pytest
from support.http_host import serving
from support.postgres import PASSWORD
from support.waiting import free_port

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.storage.spills import store_at

pytest.importorskip("psycopg")


def failure(url, home, tenant):
    with pytest.raises(LedgerError) as raised:
        store_at(url, home, tenant).usage()
    return str(raised.value)


def test_a_refused_login_is_explained_to_the_owner_and_once_to_the_log(database_url, home, capsys):
    url = database_url.replace(PASSWORD, "CANARY")
    for _ in range(2):
        assert failure(url, home, "ann") == (
            "Cannot use PostgreSQL: the connection was refused or lost. The call failed; try later. The server's log has more."
        )
    in_full = failure(url, home, "")
    assert "127.0.0.1" in in_full
    assert "CANARY" not in in_full
    assert capsys.readouterr().err == f"ctxledger: {in_full}\n"


def test_a_remote_caller_is_told_the_cause_without_the_address(tmp_path):
    policy = {"storage": {"url": f"postgresql://me:CANARY@127.0.0.1:{free_port()}/db"}}
    calls = {
        "spill_read": {"id": "0123456789ab"},
        "script_run": {"code": "save('text')"},
        "memory_write": {"text": "A fact."},
        "memory_search": {"query": "fact"},
    }
    with serving(tmp_path, policy) as ann:
        for tool, arguments in calls.items():
            text = ann.call(tool, **arguments)["content"][0]["text"]
            assert "Cannot use PostgreSQL: the connection was refused" in text
            assert "127.0.0.1" not in text
