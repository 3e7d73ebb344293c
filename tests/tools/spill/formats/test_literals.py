"""Python reprs and other near relatives of JSON."""

import json

import pytest

from ctxledger.tools.spill.formats.literals import as_json


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("[{'a': None, 'b': True}]", [{"a": None, "b": True}]),
        ("[(1, 'x'), (2,)]", [[1, "x"], [2]]),
        ("{'a': Decimal('1.50')}", {"a": "1.50"}),
        ("[datetime.date(2024, 1, 2)]", ["2024-01-02"]),
        ("[datetime.datetime(2024, 1, 2, 3, 4, tzinfo=datetime.timezone.utc)]", ["2024-01-02T03:04:00+00:00"]),
        ("[Row(id=1, name='None, (x)')]", [{"id": 1, "name": "None, (x)"}]),
        ("[<Record id=1 name='a'>]", [{"id": 1, "name": "a"}]),
        ("""["it's", 'say "hi"', 'a\\nb', '王']""", ["it's", 'say "hi"', "a\nb", "王"]),
        ("{ id: 1, tags: ['a'], }", {"id": 1, "tags": ["a"]}),
    ],
)
def test_a_literal_becomes_the_same_value_in_json(written, value):
    assert json.loads(as_json(written.encode()).json) == value


def test_a_call_is_never_run(tmp_path):
    made = tmp_path / "made"
    as_json(f"[open({str(made)!r}, 'w')]".encode())
    assert not made.exists()


def test_a_record_that_was_cut_off_is_left_out():
    assert json.loads(as_json(b"[{'a': 1}, {'a': 2}, {'a': 3, 'b': 'x").json) == [{"a": 1}, {"a": 2}]
