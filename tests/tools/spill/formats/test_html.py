import pytest
from support.documents import SURROUNDINGS, reading_of
from support.spills import query_text

HEAD = "<thead><tr><th>id</th><th>name</th><th>amount</th></tr></thead>\n"


def rows(count):
    return "".join(f"<tr><td>{n}</td><td><b>茶</b> {n}</td><td>{n}.5</td></tr>\n" for n in range(1, count + 1))


def orders(count, before="", after=""):
    return f"<table>\n{before}{HEAD}<tbody>\n{rows(count)}</tbody>{after}</table>\n"


def first_row(text, sql):
    return query_text(text, sql).splitlines()[1]


@pytest.mark.parametrize("surrounding", SURROUNDINGS)
def test_a_table_is_rows_whatever_is_around_it(surrounding):
    reading = reading_of(SURROUNDINGS[surrounding](orders(12)))
    assert (reading.forms, reading.rows, reading.notes) == (["HTML table"], [12], "")


def test_a_footer_is_not_added_to_the_sum():
    text = orders(3, after='<tfoot><tr><td colspan="2">All orders</td><td>7.5</td></tr></tfoot>')
    assert first_row(text, "SELECT sum(amount) FROM t") == "7.5"
    assert "1 footer row, such as 'All orders 7.5'" in reading_of(text).notes


def test_spanning_cells_keep_the_others_in_their_columns():
    text = (
        "<TABLE><TR><TH rowspan=2>region<TH colspan=2>sales<TR><TH>Q1<TH>Q2"
        "<TR><TD colspan=3>Asia<TR><TD rowspan=2>east<TD>1<TD>2<TR><TD>3<TD>4<TR><TD>west<TD colspan=2>5</TABLE>"
    )
    reading = reading_of(text)
    assert reading.columns == [["region", "sales Q1", "sales Q2"]]
    assert "1 full-width row, such as 'Asia'" in reading.notes
    assert first_row(text, "SELECT sum(\"sales Q2\") FROM t WHERE region = 'east'") == "6"


def test_a_figure_that_spans_rows_is_noted():
    text = f"<table>{HEAD}<tr><td>1<td>a<td rowspan=2>9.5<tr><td>2<td>b</table>"
    assert "such as '9.5', is repeated" in reading_of(text).notes


def test_a_cell_is_the_text_that_a_browser_shows():
    text = f"<table>{HEAD}<tr><td>1<td>R&amp;D<br>lab<script>x()</script><td>2</table>"
    assert first_row(text, "SELECT name FROM t") == "R&D lab"


def test_each_table_of_a_minified_page_has_its_caption_or_heading():
    body = f"{'<i></i>' * 10_000}{orders(3, '<caption>Open</caption>')}<h2>Paid <i>up</i></h2>{orders(4)}"
    reading = reading_of(f"<html><body>{body}</body></html>".replace("\n", ""))
    assert (reading.titles, reading.rows) == (["Open", "Paid up"], [3, 4])


def test_a_table_that_lays_out_the_page_gives_way_to_the_one_inside():
    assert reading_of(f"<table><tr><td>Menu</td><td>{orders(4)}</td></tr><tr><td>a<td>b</table>").rows == [4]


def test_a_cut_off_table_gives_its_whole_rows_and_says_so():
    reading = reading_of(f"<table>{HEAD}{rows(5)}<tr><td>6</td><td>An")
    assert reading.rows == [5]
    assert "cut off" in reading.notes


def test_a_notice_samples_a_large_table():
    reading = reading_of(orders(6000), is_thorough=False)
    assert not reading.is_exact
    assert reading.rows[0] == pytest.approx(6000, rel=0.1)


def test_a_mention_of_the_tag_is_prose():
    assert reading_of("Use a <table> element for data.\n").forms == []
