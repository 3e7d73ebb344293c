"""A total among the last rows is known by its arithmetic, whatever its label."""

from decimal import Decimal

import pytest
from support.spills import query_text

from ctxledger.tools.spill import guard

COUNT_AND_SUM = "SELECT count(*), sum(amount) FROM t"
LEFT_OUT = "Note: A total is not counted as a row"
IN_DOUBT = "Note: A row at the end is counted, but may be a total"


def invoices(count):
    return [["no", "date", "buyer", "amount"], *([f"RE-{n}", "2024-01-02", "Ann", "20"] for n in range(count))]


def as_csv(rows):
    return "".join(",".join(row) + "\n" for row in rows)


def as_sheet(rows):
    """As markitdown prints it."""
    head, *body = ("| " + " | ".join(cell or "NaN" for cell in row) + " |\n" for row in rows)
    return head + "| --- " * len(rows[0]) + "|\n" + "".join(body)


def as_html(rows):
    return "<table>" + "".join("<tr><td>" + "</td><td>".join(row) + "</td></tr>" for row in rows) + "</table>"


def reply(text):
    return query_text(text, COUNT_AND_SUM).split("\n")[1:]


def named_amounts(amounts):
    return "name,amount\n" + "".join(f"item {n},{amount}\n" for n, amount in enumerate(amounts))


@pytest.mark.parametrize(
    ("form", "count", "start"),
    [
        (as_csv, 600, ["Summe", "", ""]),
        (as_csv, 600, ["", "", ""]),
        (as_csv, 600, ["", "", "Yhteensä"]),
        (as_sheet, 600, ["Итого", "", ""]),
        (as_html, 600, ["", "", ""]),
    ],
)
def test_a_last_row_that_holds_the_sums_is_left_out_and_reported(form, count, start):
    figures, note = reply(form([*invoices(count), [*start, str(20 * count)]]))
    assert figures == f"{count},{20 * count}"
    assert note.startswith(LEFT_OUT)


def test_it_needs_no_empty_cell_under_many_rows():
    assert reply(named_amounts(range(1, 41)) + "Gesamt,820\n") == ["40,820", f"{LEFT_OUT}: 'Gesamt,820'"]


CITIES = [["city", "orders", "price", "amount"], *([f"City {n}", f"{n}", "9.5", f"{n}00.25"] for n in range(1, 7))]


def test_a_few_rows_prove_a_precise_sum_though_a_column_has_an_average():
    figures, note = reply(as_csv([*CITIES, ["Overall", "21", "9.5", "2101.5"]]))
    assert figures == "6,2101.5"
    assert note.startswith(LEFT_OUT)


@pytest.mark.parametrize("form", [as_sheet, as_html])
def test_a_footnote_under_a_total_hides_no_total_and_is_no_row(form):
    figures, *notes = reply(form([*CITIES, ["Ogółem", "21", "", "2101.5"], [""] * 4, ["Źródło: GUS", "", "", ""]]))
    assert figures == "6,2101.5"
    assert "Źródło: GUS" in notes[0]


def test_of_an_invoices_net_tax_and_gross_only_the_tax_is_a_row():
    text = "Posten;Menge;amount\n" + "Beratung;2;1.000,25\n" * 8 + "Netto;;8.002,00\nMwSt;;1.520,38\nBrutto;;9.522,38\n"
    assert reply(text) == ["9,9522.38", "Note: 2 totals are not counted as rows, such as 'Netto;;8.002,00'"]


def test_a_count_of_rows_that_includes_the_total_is_no_sign_of_partial_data():
    rows = "".join(f" City {n} | {n}00.25\n" for n in range(1, 7))
    figures, note = reply(f"  city  | amount\n--------+--------\n{rows}        | 2101.5\n(7 rows)\n")
    assert figures == "6,2101.5"
    assert note.startswith(LEFT_OUT)


def test_decimal_commas_thousands_marks_and_refunds_are_added_rightly():
    text = "Nr;Kunde;amount\n" + "RE-1;Ann;1.200,10\nRE-2;Bo;-200,05\n" * 150 + "Summe;;150.007,50\n"
    count, total = reply(text)[0].split(",")
    assert (count, Decimal(total)) == ("300", Decimal("150007.50"))


def test_a_row_that_is_left_out_is_not_also_said_to_be_counted():
    assert reply("date,buyer,amount\n" + "2024-01-02,Ann,20\n" * 300 + "Summe,,6000\n") == [
        "300,6000",
        f"{LEFT_OUT}: 'Summe,,6000'",
    ]


def test_a_notice_neither_counts_it_nor_shows_it_as_the_last_row():
    notice = guard(as_csv([*invoices(3000), ["Summe", "", "", "60000"]]))
    assert ", 3,000 rows" in notice
    assert "Last: RE-2999," in notice


def test_a_notice_of_a_table_too_large_to_add_up_names_the_row_and_a_query_leaves_it_out():
    text = as_csv([*invoices(30_000), ["Summe", "", "", "600000"]])
    assert IN_DOUBT in guard(text)
    assert reply(text)[0] == "30000,600000"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(named_amounts([1, 1, 2, 1, 5]), id="small counts"),
        pytest.param(named_amounts([100, 200, 300, 400, 1000]), id="a few round prices"),
        pytest.param("step,paid,amount\na,2024-01-05,1000\nb,2024-02-05,1500\nc,2024-03-05,2750\nd,,5250\n", id="a few terms"),
        pytest.param(as_csv([*invoices(30), ["", "2024-01-31", "Payment", "600"]]), id="a date of its own"),
        pytest.param(as_csv([*invoices(30), ["RE-30", "2024-01-31", "Ann", "600"]]), id="a full row"),
        pytest.param(as_csv([*invoices(30), ["Summe", "", "", "580"]]), id="a cell was edited"),
        pytest.param("city,item,amount\n" + "Oslo,tea,10\nOslo,oil,25\nOslo,,35\n" * 3 + ",,105\n", id="subtotals"),
    ],
)  # fmt: skip
def test_a_row_that_is_not_proven_to_be_a_total_is_kept_and_named(text):
    figures, note = reply(text)
    assert figures.startswith(f"{len(text.splitlines()) - 1},")
    assert note.startswith(IN_DOUBT)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(named_amounts(range(1, 41)) + ",5000\n", id="a large group with no name"),
        pytest.param(named_amounts([1, *(2**n for n in range(25))]), id="a series that doubles"),
    ],
)
def test_a_large_last_row_that_is_data_gets_no_note(text):
    (figures,) = reply(text)
    assert figures.startswith(f"{len(text.splitlines()) - 1},")
