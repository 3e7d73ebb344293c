import pytest
from support.documents import SURROUNDINGS, reading_of
from support.spills import query_text


def orders(count, declared=None, delimiter=","):
    mark = delimiter.strip(",")
    rows = "".join(f"  {number},茶 {number},{number}.5\n" for number in range(1, count + 1))
    return f"orders[{declared or count}{mark}]{{id,name,amount}}:\n{rows}".replace(",", delimiter)


@pytest.mark.parametrize("surrounding", SURROUNDINGS)
def test_a_tabular_array_is_rows_whatever_is_around_it(surrounding):
    reading = reading_of(SURROUNDINGS[surrounding](orders(12)))
    assert (reading.forms, reading.rows, reading.notes) == (["TOON"], [12], "")


@pytest.mark.parametrize("delimiter", [",", "|", "\t"])
def test_sql_adds_a_column_with_each_delimiter(delimiter):
    assert query_text(orders(3, delimiter=delimiter), "SELECT sum(amount) FROM t").splitlines()[1] == "7.5"


def test_quotes_escapes_and_odd_numbers_stay_true():
    text = '[2]{"full name",v,ok}:\n  "Diaz, \\"Cy\\"\\n",3.10,true\n  "null",3.9,null\nDone: yes\n'
    assert reading_of(text).value == [
        {"full name": 'Diaz, "Cy"\n', "v": "3.10", "ok": True},
        {"full name": "null", "v": "3.9", "ok": None},
    ]


def test_keys_around_a_nested_table_are_kept():
    text = "ok: true\nresult:\n  tags[2]: a,b\n  rows[2]{id,geo{x,y}}:\n    1,2,3\n    4,5,6\n  none: []\ntotal: 2\n"
    rows = [{"id": 1, "geo": {"x": 2, "y": 3}}, {"id": 4, "geo": {"x": 5, "y": 6}}]
    assert reading_of(text).value == {"ok": True, "result": {"tags": ["a", "b"], "rows": rows, "none": []}, "total": 2}


def test_a_list_holds_objects_arrays_and_scalars():
    text = "items[4]:\n  - parts[1]{n}:\n      7\n    id: 1\n  - id: 2\n    at:\n      x: 1\n  - [2]: 1,2\n  - word\n"
    items = [{"parts": [{"n": 7}], "id": 1}, {"id": 2, "at": {"x": 1}}, [1, 2], "word"]
    assert reading_of(text).value == {"items": items}


def test_a_keyed_table_is_an_object():
    assert reading_of("[2:]{port}:\n  web: 80\n  db: 5432\n").value == {"web": {"port": 80}, "db": {"port": 5432}}


def test_pages_with_the_same_key_are_all_read():
    assert reading_of(orders(5) + orders(7)).rows == [5, 7]


def test_a_declared_length_that_differs_is_noted():
    assert "declares 500 rows but has 12" in reading_of(orders(12, declared=500)).notes


def test_a_row_that_is_cut_off_is_noted():
    assert "could not be read, such as '6,An'" in reading_of(orders(5, declared=6) + "  6,An").notes


def test_a_notice_samples_a_large_table_and_still_sees_its_last_keys():
    reading = reading_of(orders(30_000) + "has_more: true\n", is_thorough=False)
    assert not reading.is_exact
    assert reading.notes == "The data may be partial. Its source says has_more: true"


def test_a_log_with_process_ids_is_not_toon():
    assert "TOON" not in reading_of("sshd[412]: Accepted key\ncron[7]: started\n" * 10).forms


def test_an_empty_table_has_no_rows():
    assert reading_of("rows[0]{id,name}:\ntotal: 0\n").value == {"rows": [], "total": 0}
