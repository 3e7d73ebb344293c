"""Tables as programs print them and people save them."""

import json

import pytest
from support.spills import query_text

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill.spiller import Spiller

ROWS = "".join(f"{number},item {number},{number}.5\n" for number in range(1, 11))
TABLE = "id,name,amount\n" + ROWS
MARKDOWN = "| id | amount |\n|---|---|\n" + "".join(f"| {number} | {number}.5 |\n" for number in range(1, 11))
COUNT_AND_SUM = "SELECT count(*), sum(amount) FROM t"


def answer(text, sql=COUNT_AND_SUM):
    return query_text(text, sql).split("\n")[1]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("\ufeff" + TABLE, id="BOM"),
        pytest.param(TABLE.replace("\n", "\r"), id="old Mac line ends"),
        pytest.param("Sales report,,\n,,\n" + TABLE, id="title"),
        pytest.param("".join(f"# setting {number}: on\n" for number in range(20)) + TABLE, id="long preamble"),
        pytest.param("id,name,amount\n,,(EUR)\n" + ROWS, id="units under the header"),
        pytest.param(TABLE.replace("5,item 5", "\n,,\n5,item 5"), id="empty rows"),
        pytest.param(TABLE.replace("5,item 5", "id,name,amount\n5,item 5"), id="repeated header"),
        pytest.param(TABLE + "Total,,60\n", id="total"),
        pytest.param(TABLE + "合计,,60\n", id="Chinese total"),
        pytest.param(TABLE + "合 计,,60\n", id="spaced Chinese total"),
        pytest.param(TABLE + ",Total amount,60\n", id="total of something"),
        pytest.param(TABLE + "-,共计,60\n", id="total after a dash"),
        pytest.param("id,name,amount\n--,----,------\n" + ROWS, id="rule under the header"),
        pytest.param("".join(f"> {line}\n" for line in MARKDOWN.splitlines()), id="quoted Markdown"),
        pytest.param("| | |\n|---|---|\n" + MARKDOWN.replace("|---|---|\n", ""), id="empty header above the names"),
        pytest.param(TABLE + "---\n", id="rule after the rows"),
        pytest.param(TABLE.replace("item 2", '"item 2'), id="one stray quote"),
        pytest.param(TABLE.replace("item 2", '"item 2').replace("item 8", 'item 8"'), id="two stray quotes"),
        pytest.param(TABLE.replace("item 2", '"item\n2"'), id="line break in a cell"),
        pytest.param(MARKDOWN + "| **Total** | **60** |\n", id="bold total"),
        pytest.param(MARKDOWN.replace("amount |", "amount | note |"), id="rows shorter than the header"),
        pytest.param(MARKDOWN + "\n(10 rows)\n", id="footer"),
    ],
)
def test_what_is_not_a_row_changes_neither_count_nor_sum(text):
    assert answer(text) == "10,60"


def test_a_table_with_no_header_keeps_its_first_row():
    assert answer(ROWS, "SELECT count(*), sum(c3) FROM t") == "10,60"


@pytest.mark.parametrize("text", ["id,name,amount\n", "| id | amount |\n|---|---|\n", '{"items": []}'])
def test_a_table_may_have_no_rows(text):
    assert answer(text, "SELECT count(*) FROM t") == "0"


def test_a_line_between_the_rows_is_reported_as_unread():
    reply = query_text(TABLE.replace("5,item 5", "connection reset\n5,item 5"), COUNT_AND_SUM)
    assert "1 line is not a row and was not read: 'connection reset'" in reply


def test_a_total_that_is_left_out_is_reported():
    assert "A total is not counted as a row" in query_text(TABLE + "Total,,60\n", COUNT_AND_SUM)


def test_a_company_named_total_is_a_row():
    assert answer("name,amount\nShell,50\nTotal,7\nEni,20\n") == "3,77"


@pytest.mark.parametrize("row", ["Total assets,US,7", "Total Wine,,7"])
def test_a_name_that_starts_with_total_is_a_row(row):
    assert answer(f"name,country,amount\nShell,UK,50\nEni,IT,20\n{row}\n") == "3,77"


def test_source_code_with_commas_is_not_a_table():
    code = "WITH scores AS (\n" + "  SELECT id, name, score FROM `a`\n  UNION ALL\n" * 10 + ")\n"
    assert answer(code, "SELECT count(*) FROM t WHERE text LIKE '%UNION%'") == "10"


PEOPLE = [(number, "Ana Silva" if number == 7 else "Bo", number + 0.5) for number in range(1, 21)]


def test_a_long_value_may_leave_one_space_between_aligned_columns():
    text = "id      name  amount\n" + "".join(f"{id:2} {name:>9}  {amount:6}\n" for id, name, amount in PEOPLE)
    assert answer(text) == "20,220"


def test_aligned_columns_may_be_padded_by_their_width_on_a_screen():
    rows = "".join(f"{id:2}  Bo    ok    {amount}\n" for id, _, amount in PEOPLE)
    assert answer("id  name  note  amount\n" + rows + "21  王芳        5\n") == "21,225"


def test_padded_ids_before_tabs_are_not_line_numbers():
    text = "  id\tname\tamount\n" + "".join(f"{id:4}\t{name}\t{amount}\n" for id, name, amount in PEOPLE)
    assert answer(text, "SELECT sum(id) FROM t") == "210"


def test_types_under_the_names_in_a_box_are_not_a_row():
    header = "┌─────┬────────┐\n│ id  ┆ amount │\n│ --- ┆ ---    │\n│ i64 ┆ f64    │\n╞═════╪════════╡\n"
    assert answer(header + "│ 1   ┆ 1.5    │\n│ 2   ┆ 2.5    │\n└─────┴────────┘\n") == "2,4"


@pytest.mark.parametrize("preamble", ["", "说明：单位为人\n" * 20, "说明,,\n" * 20])
def test_one_year_over_two_columns_is_part_of_the_header(preamble):
    text = preamble + "地区,2023,2023\n,男,女\n" + "".join(f"区{number},5,7\n" for number in range(30))
    assert answer(text, "SELECT count(地区), sum(女) FROM t") == "30,210"


@pytest.mark.parametrize("table", [TABLE, MARKDOWN])
def test_a_table_is_found_after_very_many_lines_of_prose(table):
    assert answer("word\n" * 50_000 + "\n" + table) == "10,60"


def test_the_empty_rows_of_a_converted_workbook_are_not_rows():
    group = "| 2024-01-02 | Ann | 2 |\n" * 99 + "| NaT | NaN | 2 |\n" + "| NaT | NaN | NaN |\n"
    assert answer("| day | name | amount |\n| --- | --- | --- |\n" + group * 5) == "500,1000"


def report(subtotal, gap="NaN"):
    groups = (f"d{n},Ann,1\n" + f"{gap},Bo,2\n" * 9 + subtotal.format(f"d{n}") for n in range(40))
    return "team,name,amount\n" + "".join(groups)


@pytest.mark.parametrize("subtotal", ["小计,NaN,19\n", "Subtotal,,19\n", "{},小计,19\n", "{} Total,all,19\n"])
def test_subtotals_are_not_rows(subtotal):
    assert answer(report(subtotal)) == "400,760"


def test_a_notice_counts_the_rows_between_hundreds_of_subtotals_exactly():
    text = "team,name,amount\n" + ("sales,Ann Smith,2\n" * 100 + "Subtotal,,200\n") * 400
    assert ", 40,000 rows" in Spiller(Caller(), "server/tool").guard(text)


@pytest.mark.parametrize("gap", ["", "NaN"])
def test_the_note_on_merged_cells_has_sql_that_fills_them_down(gap):
    text = report("小计,,19\n", gap)
    filled = query_text(text, COUNT_AND_SUM).partition("To fill down: ")[2].partition("FROM t)")
    assert answer(text, f"SELECT count(*), sum(amount) {filled[0]}{filled[1]} WHERE team = 'd7'") == "10,19"


@pytest.mark.parametrize("others", ["870", "2.5M"], ids=["in a column of numbers", "in a column of text"])
def test_an_unquoted_thousands_mark_moves_no_other_cell(others):
    text = "kind,amount,views\n" + f"buy,1.5,{others}\n" * 9 + "buy,2.5,1,204\n"
    reply = query_text(
        text, "SELECT kind, sum(amount) AS s, bool_or(to_number(views) = 1204) AS found FROM t GROUP BY 1"
    )
    assert reply.splitlines()[:2] == ["kind,s,found", "buy,16,true"]
    assert "too many cells" in reply


def test_a_cell_whose_lines_have_commas_is_one_cell_if_only_that_makes_a_row():
    text = 'id,name,status\n1,a,paid\n2,"sizes\n1,5\n2,5\n3,5",paid\n3,c,paid\n'
    assert query_text(text, "SELECT count(*) AS n FROM t WHERE status = 'paid'") == "n\n3"


def test_lines_of_code_that_end_in_commas_are_no_table():
    fields = "".join(f"    field_{letter}: unknown,\n" for letter in "abcdefghijklmnop")
    text = f"function make(\n{fields}    check: (a: A, b: B) => C\n) {{\n  return 1;\n}}\n"
    assert query_text(text, "SELECT text FROM t WHERE line = 1").startswith("text\nfunction make(")


def test_the_list_that_dpkg_prints_is_a_table():
    legend = "Desired=Unknown/Install/Remove/Purge/Hold\n| Status=Not/Inst/Conf-files\n|/ Err?=(none)/Reinst-required\n"
    header = "||/ Name       Version    Architecture Description\n+++-==========-==========-============-===========\n"
    rows = "".join(f"ii  package-{n}  1.{n}-2      amd64        does a thing\n" for n in range(10))
    assert query_text(legend + header + rows, "SELECT count(*) AS n FROM t WHERE Architecture = 'amd64'") == "n\n10"


def test_code_that_is_indented_with_tabs_is_no_table():
    text = "sub run {\n" + "".join(f"\t\tmy $name_{n} = shift;\n#\t\tprint $name_{n};\n" for n in range(20)) + "}\n"
    assert query_text(text, "SELECT text FROM t WHERE line = 1").startswith("text\nsub run {")


def test_an_amount_with_a_currency_settles_the_mark_of_other_columns():
    text = '金额,数量\n"¥29,824.50","1,786"\n"¥1,505.50",411\n'
    assert query_text(text, "SELECT max(数量) AS n FROM t") == "n\n1786"


def test_records_by_id_are_a_table_though_the_first_is_unlike_the_others():
    packages = {"": {"name": "app", "workspaces": []}}
    packages |= {f"node_modules/p{n}": {"version": "1.0.0", "resolved": "r", "dev": True} for n in range(20)}
    text = json.dumps({"lockfileVersion": 3, "packages": packages})
    assert query_text(text, "SELECT count(*) AS n, count(dev) AS dev FROM t") == "n,dev\n21,20"


def test_a_house_number_is_not_taken_for_the_thousands_of_the_amount_before_it():
    text = "id,amount,address\n1,50,1 High St\n2,60,2 Low Rd\n3,70,9 Elm St\n4,80,221, Baker St\n5,90,7 Oak Rd\n"
    assert query_text(text, "SELECT max(amount) AS n FROM t").startswith("n\n90")


def test_prices_with_a_currency_and_thousands_are_numbers():
    assert query_text('name,price\na,"$1,200"\nb,"$4,200"\nc,$100\n', "SELECT sum(price) AS n FROM t").startswith(
        "n\n5500"
    )


def test_rows_that_end_in_json_are_a_table_without_a_header():
    text = "".join(f'user_{each}\tlogin\t{{"ip":"{each}"}}\n' for each in "abcdefg")
    assert query_text(text, "SELECT count(*) AS n FROM t WHERE c2 = 'login'").startswith("n\n7")


def test_quotes_are_trusted_where_only_that_makes_every_row_fit():
    text = 'id,name,status\n1,a,paid\n2,"i,A\n4, ",paid\n3,"\nb\n,d,e\nf\n,g,h\n",paid\n4,h,paid\n'
    assert query_text(text, "SELECT count(*) AS n FROM t WHERE status = 'paid'") == "n\n4"


def test_a_cell_of_several_lines_is_not_taken_for_rows_because_its_second_line_starts_with_a_number():
    text = TABLE + '11,"Rooms 1,2\n12,Mill Lane,\nEast,Wing,\nOld,Town,\nYork,UK,",0\n12,item 12,0\n'
    assert query_text(text, COUNT_AND_SUM) == "count,sum(amount)\n12,60"


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(TABLE, id="table"),
        pytest.param("10:59:59 reply: <all>" + "".join(f"<a><id>{n}</id><amount>{n}.5</amount></a>" for n in range(1, 11)) + " " * 200 + "</all>\n", id="long line"),
        pytest.param("10:59:59 reply: <all>\n" + "".join(f"<a><id>{n}</id><amount>{n}.5</amount></a>\n" for n in range(1, 11)) + "</all>\n", id="starts in a log line"),
    ],
)  # fmt: skip
def test_data_is_found_in_the_middle_of_a_long_log(data):
    log = "".join(f"10:{n // 60 % 60:02}:{n % 60:02} INFO step {n} is done\n" for n in range(20_000))
    assert answer(log + data + log) == "10,60"


@pytest.mark.parametrize("padding", ["\t", "\xa0", "\u3000"])
def test_padding_is_not_part_of_a_cell(padding):
    text = "id,amount\n" + "".join(f"A{number}{padding},{padding}2\n" for number in range(50))
    assert answer(text, COUNT_AND_SUM + " WHERE id = 'A7'") == "1,2"


def test_macros_whose_values_are_lined_up_are_not_a_table():
    text = "".join(f"#define EM_{number}\t{number}\t/* machine {number} */\n" for number in range(90))
    assert answer(text, "SELECT count(text) FROM t") == "90"


def test_a_stray_word_among_local_dates_is_named_with_sql_that_reads_the_others():
    text = "day,amount\n" + "".join(f"{day:02}.01.2024,2\n" for day in range(1, 29)) + "pending,2\n"
    advice = query_text(text, "SELECT max(day) FROM t").partition("'pending' is not a plain date")[2]
    as_date = advice.partition("; use ")[2].removesuffix(".").replace("(x,", "(day,")
    assert answer(text, f"SELECT max({as_date}) FROM t") == "2024-01-28"


def test_an_error_does_not_advise_changing_a_locked_setting():
    with pytest.raises(LedgerError, match="lambda x") as refusal:
        query_text(TABLE, "SELECT list_transform([1], x -> x + 1)")
    assert "SET" not in str(refusal.value)
