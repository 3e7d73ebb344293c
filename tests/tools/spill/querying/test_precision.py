import pytest
from support.spills import query_text

from ctxledger.policies.errors import LedgerError

AMOUNTS = ["1234.123456789012345678", "1234.123456789012345679", "0.000000000000000001"]
FLOATS = ["0.30000000000000004", "0.12345678901234568", "1.2345678901234568e-05", "1e-20"]
WIDE_RANGE = ["1e-50", "0.9433962264150944", "1.5e+60"]
FORMS = {
    "csv": ("v", lambda values: "id,v\n" + "".join(f"{n},{v}\n" for n, v in enumerate(values))),
    "json": ("v", lambda values: records('{"id":%d,"s":"a\\":1e5,","v":%s,"z":"[2.5e3]"}', values)),
    "nested": ("o.v", lambda values: records('{"id":%d,"o":{"v":%s}}', values)),
}


def records(template, values):
    return "[" + ",".join(template % each for each in enumerate(values)) + "]"


def ask(values, sql, form="csv"):
    column, write = FORMS[form]
    return query_text(write(values), sql.replace("@", column)).splitlines()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("values", [AMOUNTS, FLOATS, WIDE_RANGE])
def test_a_long_number_is_filtered_and_grouped_as_written(values, form):
    sql = " UNION ALL ".join(f"SELECT @, count(*) FROM t WHERE @ = {value} GROUP BY 1" for value in values)
    rows = [row for row in ask(values, sql, form)[1:] if not row.startswith("Note")]
    assert sorted(rows) == sorted(f"{value},1" for value in values)


@pytest.mark.parametrize("form", FORMS)
def test_long_decimals_add_up_exactly(form):
    assert ask(AMOUNTS, "SELECT sum(@) FROM t", form)[1:] == ["2468.246913578024691358"]


def test_numbers_inside_json_strings_are_left_alone():
    assert ask(AMOUNTS, "SELECT s, z FROM t LIMIT 1", "json")[1] == '"a"":1e5,",[2.5e3]'


def test_a_product_that_overflows_is_approximate_and_the_rest_stays_exact():
    header, row, note = ask(AMOUNTS, f"SELECT v, id * 2 AS n, v * v * v FROM t WHERE v = {AMOUNTS[1]}")
    assert header == "v,n,((v * v) * v)"
    assert row.split(",")[:2] == [AMOUNTS[1], "2"]
    assert float(row.split(",")[2]) == pytest.approx(float(AMOUNTS[1]) ** 3)
    assert "Products are approximate" in note


def test_a_product_that_fits_is_exact():
    assert ask(AMOUNTS, "SELECT v * 1.5 FROM t LIMIT 1")[1:] == ["1851.185185183518518517"]


def test_ratios_averages_and_correlations_of_long_decimals_work():
    row = ask(AMOUNTS, "SELECT max(v / v), avg(v), corr(v, v * v) FROM t")[1]
    assert [float(cell) for cell in row.split(",")] == pytest.approx([1, 822.748971, 1])


def test_an_overflow_after_the_first_rows_starts_the_result_again():
    sql = "SELECT CASE WHEN range = 299999 THEN v ELSE 0 END * v AS p FROM range(300000), t WHERE id = 0"
    assert "Products are approximate" in "\n".join(ask(AMOUNTS, sql))


def test_a_sum_that_overflows_is_approximate():
    _, total, note = ask(["9" * 20 + "." + "1" * 18] * 3, "SELECT sum(v) FROM t")
    assert float(total) == pytest.approx(3e20)
    assert "approximate" in note


def test_numbers_that_no_type_holds_stay_text():
    assert ask(["1e-50", AMOUNTS[0]], "SELECT v FROM t")[1:3] == ["1e-50", AMOUNTS[0]]


def test_columns_with_different_places_are_combined_without_rounding():
    text = f"a,b\n{AMOUNTS[0]},1.25\n0.5,2.50\n"
    assert query_text(text, "SELECT coalesce(a, b) FROM t").splitlines()[1] == AMOUNTS[0]


def test_to_number_keeps_every_place():
    assert ask([f"{v} ETH" for v in AMOUNTS], "SELECT sum(to_number(v)) FROM t")[1] == "2468.246913578024691358"


def test_to_number_says_when_it_is_approximate():
    reply = ask(["1e-30 kg", "2e-30 kg"], "SELECT max(to_number(v)) FROM t")
    assert reply[1] == "2e-30"
    assert "approximate" in reply[-1]


def test_a_path_filters_and_gives_a_long_number_as_written():
    text = FORMS["nested"][1](AMOUNTS)
    assert query_text(text, path=f"$[?@.o.v == {AMOUNTS[1]}].o") == f'{{"v":{AMOUNTS[1]}}}'


def test_rows_that_a_path_selects_keep_every_digit():
    reply = query_text(FORMS["nested"][1](AMOUNTS), "SELECT sum(v) FROM t", path="$[*].o")
    assert reply.splitlines()[1] == "2468.246913578024691358"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(a) AS s FROM t UNION ALL SELECT sum(b) FROM t ORDER BY s DESC LIMIT 1",
        "SELECT greatest(sum(a), sum(b)) AS s FROM t",
        "WITH x AS (SELECT sum(a) AS p, sum(b * b) AS q FROM t) SELECT coalesce(p, q) AS s FROM x",
    ],
)
def test_sums_with_different_places_are_combined_without_rounding(sql):
    assert query_text(f"a,b\n{AMOUNTS[0]},1.25\n0.0,2.50\n", sql).splitlines() == ["s", AMOUNTS[0]]


def test_a_comparison_that_overflows_leaves_dates_comparable():
    text = f"a,b,d\n{AMOUNTS[0]},{'1' * 22}.5,2024-01-01\n0.5,0.25,2024-01-02\n"
    assert query_text(text, "SELECT a FROM t WHERE a < b AND d > '2023-01-01'").splitlines()[1] == AMOUNTS[0]


def test_a_long_number_in_toon_keeps_every_digit():
    assert query_text(f"r[2]{{id,v}}:\n  1,{AMOUNTS[0]}\n  2,0.5\n", "SELECT v FROM t").splitlines()[1] == AMOUNTS[0]


def test_a_nested_number_that_cannot_be_cast_is_not_lost():
    assert "123456789012e-30" in ask(["123456789012e-30", "2"], "SELECT o FROM t", "nested")[1]


@pytest.mark.parametrize(
    ("expression", "exact"),
    [
        ("coalesce(1.005, sum(b))", "1.005"),
        ("if(count(*) > 0, to_number('0.00000007') * 0.1, to_number(max(b))) + 1", "1.000000007"),
        ("CASE WHEN count(*) > 0 THEN to_number(max(a)) ELSE sum(b) END", AMOUNTS[0]),
        ("(SELECT max(v) FROM (VALUES (9.005), ((SELECT sum(b) FROM t))) AS x(v)) + 0 * count(*)", "9.005"),
    ],
)
def test_a_literal_or_a_quantity_is_not_rounded_to_the_places_of_a_sum(expression, exact):
    assert query_text(f"a,b\n{AMOUNTS[0]},1.25\n", f"SELECT {expression} AS s FROM t").splitlines() == ["s", exact]


def test_a_sum_beside_its_own_product_keeps_the_products_places():
    sql = "WITH s AS (SELECT sum(p) AS x FROM t) SELECT CASE WHEN x > 3 THEN x * 1.075 ELSE x END AS y FROM s"
    assert query_text("name,p\na,1.25\nb,2.50\n", sql).splitlines()[1] == "4.03125"


def test_to_number_takes_a_subquery():
    assert ask(["1.5k", "2k"], "SELECT to_number((SELECT min(v) FROM t))")[1] == "1500"


def test_decimals_that_no_widening_can_combine_are_said_to_be_rounded():
    reply = query_text(f"a,b\n{'1' * 22}.5,{AMOUNTS[0]}\n", "SELECT [a, b][1] + 3 = 3 AS s FROM t")
    assert "may be rounded" in reply


@pytest.mark.parametrize("terms", [100, 400])
def test_a_query_too_deep_to_adjust_is_refused_with_advice(terms):
    with pytest.raises(LedgerError, match="nested too deeply"):
        query_text("n\n1\n2\n", f"SELECT {'+'.join(['n'] * terms)} FROM t WHERE n < 1e5")


def test_to_number_says_when_a_sum_leaves_out_text():
    reply = ask(["3万", "十二万", "1.2k", "N/A", ""], "SELECT sum(to_number(v)) FROM t")
    assert reply[:2] == ["sum(to_number(v))", "31200"]
    assert 'Note: to_number gave NULL for text such as "十二万". Sums leave it out.' in reply


def test_to_number_has_no_note_for_a_missing_value():
    assert not any("gave NULL" in line for line in ask(["3万", "1.2k", "N/A", ""], "SELECT sum(to_number(v)) FROM t"))


def test_to_number_works_on_a_table_that_an_earlier_query_left_loaded():
    for weights, total in ((["5 kg", "7 kg"], "12"), (["1 kg", "2 kg"], "3")):
        assert ask(weights, "SELECT count(v) FROM t")[1] == "2"
        assert ask(weights, "SELECT sum(TO_NUMBER(v)) FROM t")[1] == total
