"""Totals and balances as reports and account books print them, and rows that only look like them."""

import pytest
from support.spills import query_text

from ctxledger.tools.spill import guard

COUNT_AND_SUM = "SELECT count(*), sum(amount) FROM t"
HEADER = "date,voucher,memo,amount\n"


def month(number):
    return "".join(f"2024-{number:02}-{day:02},V{number}-{day},rent,2\n" for day in range(1, 29))


def book(month_end=""):
    """336 rows that add up to 672, which is more than a sample holds."""
    months = (month(number) + month_end.format(month=number, so_far=56 * number) for number in range(1, 13))
    return HEADER + "".join(months)


def reply(text, sql=COUNT_AND_SUM):
    return query_text(text, sql).split("\n")


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(book("2024-{month:02}-28,,本期合计,56\n2024-{month:02}-28,,本年累计,{so_far}\n"), id="dated"),
        pytest.param(book(",,本月合计,56\n,,本年累计,{so_far}\n"), id="undated"),
        pytest.param(book("2024-{month:02}-28,all,Subtotal,56\n"), id="no empty cell"),
        pytest.param(book("Total for month {month},,,56\n"), id="named"),
        pytest.param(book() + "2024-12-31,,Total,672\n", id="total in a later column"),
        pytest.param(book() + "合\xa0\xa0计,,,672\n", id="spread out with non-breaking spaces"),
        pytest.param(book("Grand\xa0Total,,,56\n"), id="a non-breaking space between words"),
        pytest.param(book("总额,,,56\n"), id="a short Chinese label"),
        pytest.param(book(",,本月合計,56\n小計,,,56\n"), id="traditional Chinese"),
        pytest.param(book() + "Closing balance,,,999\n", id="balance for a date"),
        pytest.param(book().replace("2024-", "Jan ") + "Closing\xa0balance,,,999\n", id="balance under months' names"),
        pytest.param(book().replace(HEADER, HEADER + "OPENING BALANCE,,,999\n"), id="opening balance"),
    ],
)
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_total_is_left_out_and_reported(text, separator):
    _, figures, note = reply(text.replace(",", separator))
    assert figures == "336,672"
    assert "not counted as" in note


def test_a_total_is_quoted_so_that_its_figures_can_be_told_apart():
    text = "name,debit,amount\n" + "Ann,10,20\n" * 300 + 'Total,"3,000","6,000"\n'
    assert reply(text)[-1].endswith("""'Total,"3,000","6,000"'""")


def test_the_subtotals_of_groups_that_are_longer_than_the_sample_are_left_out():
    text = "team,name,amount\n" + ("x,Ann,2\n" * 300 + "x,Subtotal,600\n") * 3
    assert reply(text)[1] == "900,1800"


@pytest.mark.parametrize(
    ("row", "condition"),
    [
        ("2024-12-31,,Closing balance,999", "memo = 'Closing balance'"),
        ("2024-12-31,,Closing\xa0balance,999", "memo = 'Closing\xa0balance'"),
        ("2024-12-31,,期末余额,999", "memo = '期末余额'"),
        ("Solde d'arrêt,,,999", "date = 'Solde d''arrêt'"),
        ("2024-12-31,V13,Total,999", "memo = 'Total'"),
    ],
)
def test_a_row_that_may_be_a_total_is_kept_and_named(row, condition):
    _, figures, note = reply(f"{book()}{row}\n")
    assert figures == "337,1671"
    assert f"Rows with {condition} are counted" in note
    assert reply(f"{book()}{row}\n", f"{COUNT_AND_SUM} WHERE NOT {condition}")[1] == "336,672"


@pytest.mark.parametrize("row", ["制表：王芳,,审核：李强,", "Prepared by: Ann,,Approved by: Bo,"])
def test_signatures_under_each_page_are_not_rows(row):
    _, figures, note = reply(book(row + "\n"))
    assert figures == "336,672"
    assert "12 lines are not rows" in note


def test_a_status_that_starts_like_a_signature_is_data():
    assert reply("status,amount\n" + "Prepared by Bo,2\nPending,1\n" * 50)[1] == "100,150"


def test_a_small_payment_to_a_company_named_total_gets_no_note():
    assert reply(book() + "2024-12-31,V13,Total,1\n") == ["count,sum(amount)", "337,673"]


def test_the_kinds_of_an_invoices_lines_are_data():
    text = "invoice,kind,amount\n" + "".join(f"A{n},Subtotal,10\nA{n},Tax,2\n" for n in range(300))
    assert reply(text, COUNT_AND_SUM + " WHERE kind = 'Subtotal'")[1] == "300,3000"


def test_a_notice_counts_exactly_where_total_is_a_common_category():
    rows = (f"town {n},{kind},{n % 7}\n" for n in range(5000) for kind in ("Urban", "Total"))
    assert ", 10,000 rows" in guard("place,kind,amount\n" + "".join(rows))


def test_the_note_on_headings_has_sql_that_fills_them_down():
    groups = (f"Account {n},,,\n" + ",2024-01-02,Ann,2\n" * 5 + f"Total for Account {n},,,10\n" for n in range(30))
    text = "account,date,name,amount\n" + "".join(groups)
    note = reply(text)[-1]
    assert "Rows such as 'Account 0' may be headings of groups" in note
    filled = note.partition("To fill down: ")[2]
    assert reply(text, f"SELECT count(amount), sum(amount) {filled} WHERE account = 'Account 7'")[1] == "5,10"


def test_a_pivot_tables_subtotals_are_left_out_though_a_row_has_shifted():
    group = "| {0} | Ann | 2 |\n" * 9 + "| {0} | Bo | Jr | 2 |\n| {0} Total | NaN | 20 |\n"
    text = "| region | rep | amount |\n|---|---|---|\n" + "".join(map(group.format, ["North", "South", "East"]))
    assert reply(text)[1] == "30,60"


def lines(template, times):
    return "".join(map(template.format, range(1, times + 1)))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("land,area,people,share\n" + lines("L{0},Total,9{0},\nL{0},Urban,{0},80\n", 20), id="census"),
        pytest.param("land,area,kind,people\n" + lines("L{0},Total,,9{0}\nL{0},Urban,town,{0}\n", 20), id="census with a gap"),
        pytest.param("口径,月份,收入\n" + lines("本月,2024-{0:02},11\n本年累计,2024-{0:02},109\n", 12), id="year to date"),
        pytest.param("指标,2022,2023\n新增用户,10,12\n活跃用户,50,60\n累计用户,,120\n", id="cumulative measure"),
        pytest.param("number,column,length\n1,name,255\n2,email,255\n3,city,80\n4,subtotal,\n5,total,\n", id="schema"),
        pytest.param("id,payee,memo,amount\n" + lines("{},Shell,fuel,60\n", 299) + "300,Total,,12\n", id="a later id"),
        pytest.param("id,payee,memo,amount\n0,Eni,refund,-5\n" + lines("{},Shell,fuel,60\n", 9) + "10,Total,,12\n", id="a refund"),
        pytest.param("invoice,kind,amount\n" + lines("A{},Shipping,5\n", 250) + lines("A{},Subtotal,80\n", 250), id="sorted kinds"),
    ],
)  # fmt: skip
def test_rows_that_only_look_like_totals_are_all_kept(text):
    assert reply(text, "SELECT count(*) FROM t")[1] == str(text.count("\n") - 1)


@pytest.mark.parametrize("row", ["DNF,Bo,,0", "Cy,,,"])
def test_a_row_that_only_lacks_values_gets_no_note(row):
    text = "place,name,club,points\n" + lines("{},Ann,Oslo,7\n", 20) + f"{row}\n"
    assert reply(text, "SELECT count(*) FROM t") == ["count", "21"]


def test_a_notice_shows_a_sheets_title_before_the_data_and_not_its_signatures_as_the_last_row():
    head = "| Payroll for May | Unnamed: 1 | Unnamed: 2 |\n|---|---|---|\n| name | team | amount |\n"
    notice = guard(head + lines("| Ann {} | sales | 2 |\n", 9000) + "| Prepared by: Bo | NaN | NaN |\n")
    assert 'Text before: "Payroll for May"' in notice
    assert "Last: Ann 9000" in notice


def test_a_note_that_holds_for_several_sheets_is_given_once():
    sheet = "## Month {}\n| name | amount |\n|---|---|\n| Ann | 2 |\n| Bo | 3 |\n| Total | 5 |\n\n"
    answer = query_text(lines(sheet, 3), COUNT_AND_SUM)
    assert "6,15" in answer
    assert answer.count("A total is not counted") == 1
    assert "In each of t1, t2, t3: A total" in answer
