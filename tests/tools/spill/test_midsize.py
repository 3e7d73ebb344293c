"""Results from 2,000 characters up to the limits, through both doors."""

import json

import pytest
from support.doors import DOORS, both_doors, wrap_only
from support.replies import pointer, pointer_argument, text_block, text_of
from support.unpacking import unpacked

ORDERS = [{"order_id": n, "customer": f"客户 {n}", "currency": "EUR", "amount": n * 2} for n in range(60)]
PRETTY = json.dumps(ORDERS, indent=2)
PROSE = "Nothing here can be said more briefly.\n" * 80


@pytest.fixture(scope="module")
def doors(tmp_path_factory):
    with both_doors(tmp_path_factory, name="claude-code") as doors:
        yield doors


@pytest.fixture(params=DOORS)
def door(doors, request):
    """A shared door. A test may change its policy, which is then put back."""
    yield doors[request.param]
    doors[request.param].set_spill_policy({})


def result_for(door, *texts, arguments=None, **fields):
    sent = {"content": [text_block(text) for text in texts], **fields}
    return door.call("do", result=sent, **arguments or {})


def texts_of(result):
    return [block["text"] for block in result["content"]]


def test_data_is_repacked_and_followed_by_its_pointer(door):
    repacked, label = texts_of(result_for(door, PRETTY))
    assert unpacked(json.loads(repacked)) == ORDERS
    assert label == f"[Repacked without loss. Original: spill://{pointer(label)}]"
    assert door.stored(label) == PRETTY


def test_sql_works_on_the_original(door):
    label = texts_of(result_for(door, PRETTY))[-1]
    assert door.text("spill_query", id=pointer(label), sql="SELECT sum(amount) AS s FROM t") == "s\n3540"


def test_a_pointer_argument_is_the_original(door):
    label = texts_of(result_for(door, "Found these:", PRETTY))[-1]
    echoed = text_of(door.call("do", text=pointer_argument(label)))
    assert door.stored(echoed) == PRETTY


def test_prose_stays_exact_and_gains_a_pointer(door):
    text, label = texts_of(result_for(door, PROSE))
    assert (text, label) == (PROSE, f"[Stored as spill://{pointer(label)}]")


def test_a_file_stays_exact(door):
    assert texts_of(result_for(door, PRETTY, arguments={"path": "orders.json"}))[0] == PRETTY


def test_an_embedded_resource_stays_exact(door):
    resource = {"type": "resource", "resource": {"uri": "repo://orders", "text": PRETTY}}
    assert door.call("do", result={"content": [resource]})["content"][0] == resource


def test_a_small_result_is_untouched(door):
    assert texts_of(result_for(door, PRETTY[:1999])) == [PRETTY[:1999]]


def test_a_repeated_result_is_given_again_in_full(door):
    assert result_for(door, PRETTY)["content"] == result_for(door, PRETTY)["content"]


@pytest.mark.parametrize("count", [60, 300])
def test_one_block_for_each_record_becomes_one_table(door, count):
    records = [{"order_id": n, "customer": f"buyer {n}"} for n in range(count)]
    blocks = [json.dumps(record, indent=2) for record in records]
    result = result_for(door, *blocks, structuredContent={"result": records})
    repacked, label = texts_of(result)
    assert unpacked(json.loads(repacked)) == records
    assert "structuredContent" not in result
    assert door.text("spill_query", id=pointer(label), sql="SELECT count(*) AS n FROM t") == f"n\n{count}"


def test_structured_content_that_repeats_a_file_gives_way_to_the_exact_text(door):
    result = result_for(door, PROSE, arguments={"path": "a.txt"}, structuredContent={"content": PROSE})
    assert "structuredContent" not in result
    assert texts_of(result)[0] == PROSE


def test_other_structured_content_is_repacked_in_place_with_its_own_pointer(door):
    result = result_for(door, "60 orders", structuredContent={"orders": ORDERS, "has_more": True})
    label = result["structuredContent"].pop("$ctxledger")
    assert unpacked(result["structuredContent"]) == {"orders": ORDERS, "has_more": True}
    assert json.loads(door.stored(label))["orders"] == ORDERS
    assert texts_of(result) == ["60 orders"]


def test_a_caveat_in_another_block_is_repeated_by_queries(door):
    label = texts_of(result_for(door, PRETTY + " ", "Results truncated at 60 rows."))[-1]
    assert "truncated at 60 rows" in door.text("spill_query", id=pointer(label), sql="SELECT count(*) FROM t")


def test_an_error_stays_an_error(door):
    assert result_for(door, PROSE, isError=True)["isError"]


@wrap_only
def test_a_client_that_is_no_known_host_gets_the_result_as_it_came(open_door):
    assert texts_of(result_for(open_door(), PRETTY)) == [PRETTY]


def test_the_policy_can_turn_off_each_step(door):
    door.set_spill_policy({"repack": False})
    assert texts_of(result_for(door, PRETTY))[0] == PRETTY
    door.set_spill_policy({"repack": False, "rules": [{"match": "do", "repack": True}]})
    assert "$rows" in texts_of(result_for(door, PRETTY))[0]
    door.set_spill_policy({"repack": False, "rules": [{"match": "do", "repack": True, "spill": "never"}]})
    assert texts_of(result_for(door, PRETTY)) == [PRETTY]


@wrap_only
def test_a_result_that_cannot_be_stored_passes_as_it_came(open_door, home):
    home.mkdir(exist_ok=True)
    (home / "spills").write_text("not a folder")
    assert texts_of(result_for(open_door(name="claude-code"), PRETTY)) == [PRETTY]
