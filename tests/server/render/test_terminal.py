import pytest

from ctxledger.server.render.terminal import printable, table


def test_numbers_and_percentages_are_set_to_the_right():
    assert table(["Name", "Count", "Share"], [["a", 1200, "5%"], ["b", 7, "50%"]]).splitlines() == [
        "Name  Count  Share",
        "a     1,200     5%",
        "b         7    50%",
    ]


@pytest.mark.parametrize("four_cells_wide", ["中文", "cafe\u0301"])
def test_columns_line_up_by_width_on_the_screen(four_cells_wide):
    assert table(["Name", "N"], [[four_cells_wide, 1]]).splitlines() == ["Name  N", f"{four_cells_wide}  1"]


def test_a_table_with_no_rows_is_its_headings():
    assert table(["Name", "N"], []) == "Name  N"


def test_control_characters_are_spelled_out():
    assert printable("中\x1b[2J\n\ud800") == "中\\x1b[2J\\n\\ud800"
