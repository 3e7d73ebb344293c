import json

import pytest
from support.replies import pointer
from support.spills import PRICES, put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill import query
from ctxledger.tools.spill.spiller import Spiller, chunks_of

STOCK = json.dumps({"items": [{"item": "tea", "qty": 2}, {"item": "oil", "qty": 10}], "truncated": True})


def put_from(upstream, text):
    with Spiller(Caller(), f"{upstream}/tool", upstream).put(chunks_of(text)()) as spill:
        return spill.id


def test_a_query_joins_another_spill_and_carries_its_notes():
    other = f"spill://{put(STOCK)}"
    reply = query(put(PRICES), sql=f"SELECT sum(price * s.qty) total FROM t JOIN '{other}' s USING (item)")
    assert reply == f"total\n4\nNote: {other}: The data may be partial. Its source says truncated: true"


def test_an_unknown_spill_is_refused_as_it_is_for_id():
    with pytest.raises(LedgerError, match="There is no spill://abc123"):
        query(put(PRICES), sql="FROM 'spill://abc123'")


def test_a_pointer_that_is_only_a_string_need_not_exist():
    assert query(put(PRICES), sql="SELECT count(*) FROM t WHERE item <> 'spill://abc123'") == "count\n3"


def test_a_join_opens_no_file(tmp_path):
    file = tmp_path / "private.csv"
    file.write_text("a,b\nsecret,1\n")
    with pytest.raises(LedgerError, match=r"Permission Error|does not exist"):
        query(put(PRICES), sql=f"FROM 'spill://{put(STOCK)}', '{file}'")


@pytest.mark.parametrize(("other_upstream", "expected"), [("shop", "shop"), ("bank", "")])
def test_a_large_join_belongs_to_an_upstream_only_if_all_its_spills_do(other_upstream, expected):
    other = put_from(other_upstream, STOCK)
    notice = query(put_from("shop", PRICES), sql=f"SELECT range, qty FROM t, 'spill://{other}', range(2000)")
    (origin,) = Caller().store.origins(pointer(notice).removeprefix("spill://"))
    assert origin.upstream == expected


def test_a_caveat_that_is_kept_beside_a_joined_spill_is_repeated():
    other = put("k,v\na,1\nb,2\n")
    Caller().store.set_caveat(other, "Only the first page")
    reply = query(put(PRICES), sql=f"SELECT sum(v) s FROM 'spill://{other}'")
    assert reply == f"s\n3\nNote: spill://{other}: Only the first page"
