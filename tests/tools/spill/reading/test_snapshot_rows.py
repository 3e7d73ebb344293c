import re
from textwrap import indent

import pytest
from support.spills import put

from ctxledger.tools.spill import read

ROWS = {
    "table": """\
- row [ref=r{n}]:
  - cell "客户 {n};" [ref=a{n}]
  - cell "Paris" [ref=b{n}]
  - cell "Open" [ref=c{n}]
  - cell [ref=d{n}]:
    - button "Delete" [ref=delete{n}]
""",
    "list with tags": """\
- listitem [ref=r{n}]:
  - list [ref=a{n}]:
    - listitem [ref=b{n}]: 客户 {n};
    - listitem [ref=c{n}]: Open
  - button "Delete" [ref=delete{n}]
""",
    "plain boxes": """\
- generic [ref=r{n}]:
  - generic [ref=a{n}]:
    - link "客户 {n};" [ref=b{n}]:
      - /url: /customers
    - paragraph [ref=c{n}]: Open
  - generic [ref=d{n}]:
    - button "Delete" [ref=delete{n}]:
      - generic [ref=f{n}]: Delete
""",
    "no boxes": """\
- heading "客户 {n};" [level=3] [ref=r{n}]
- paragraph [ref=a{n}]: Paris
- paragraph [ref=b{n}]: Open
- button "Delete" [ref=delete{n}]
""",
}


def page(row, count=300):
    rows = "".join(row.format(n=n) for n in range(count))
    return put(f"### Page state\n```yaml\n- main [ref=e1]:\n{indent(rows, '  ')}```\n")


def buttons(reply):
    return re.findall(r"ref=delete(\d+)", reply)


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("context", [None, 2])
def test_a_hit_shows_the_button_of_its_own_row_and_no_other(kind, count, context):
    assert buttons(read(page(ROWS[kind], count), grep="客户 1;", context=context)) == ["1"]


@pytest.mark.parametrize("kind", ROWS)
def test_a_hit_on_a_button_shows_whose_it_is(kind):
    assert re.findall(r"客户 (\d+)", read(page(ROWS[kind]), grep="delete200")) == ["200"]


def test_many_hits_show_only_the_names_and_controls_of_their_rows():
    reply = read(page(ROWS["table"]), grep="Open")
    assert buttons(reply) == [str(n) for n in range(20)]
    assert "客户 19;" in reply
    assert "Paris" not in reply


def test_a_context_of_zero_gives_only_the_matching_line():
    assert len(read(page(ROWS["table"]), grep="客户 7;", context=0).splitlines()) == 2


def test_a_long_name_is_cut_but_keeps_its_ref():
    row = '- row [ref=r{n}]:\n  - cell "客户 {n};"\n  - button "' + "very " * 200 + '" [ref=delete{n}]\n'
    assert buttons(read(page(row), grep="客户 7;")) == ["7"]
