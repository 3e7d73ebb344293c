import psutil
import pytest
from support.spills import PRICES, put, query_text
from support.waiting import eventually, is_gone

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill import read

ENDLESS = "SELECT sum(hash(range)) FROM range(10000000000000)"
COUNT = "SELECT count(*) FROM t"


def test_a_running_query_blocks_no_read_and_is_killed_on_cancellation(launch, policy):
    policy("memory: {model: none}")
    host, id = launch("serve"), put(PRICES)
    running = host.begin_call("spill_query", id=id, sql=ENDLESS)
    (worker,) = eventually(psutil.Process(host.process.pid).children)
    assert "tea" in host.text("spill_read", id=id)
    host.send({"method": "notifications/cancelled", "params": {"requestId": running}})
    eventually(lambda: is_gone(worker))


def test_a_query_is_stopped_at_the_time_limit(policy):
    policy("query: {timeout: 1s}")
    with pytest.raises(LedgerError, match="time limit of 1s"):
        query_text(PRICES, ENDLESS)


def test_a_query_is_stopped_at_the_memory_limit_and_the_next_one_works(policy):
    policy("query: {max_memory: 300MB}")
    with pytest.raises(LedgerError, match="emory"):
        query_text(PRICES, "SELECT length(repeat(item, 500000000)) FROM t")
    assert query_text(PRICES, COUNT) == "count\n3"


def test_a_lone_surrogate_in_a_question_reaches_the_worker():
    assert "tea" in read(put(PRICES), search="tea \ud800")
