import re

from ctxledger.tools.spill import guard, query

CARD = """\
    - article [ref=e{n}1]:
      - heading [level=3] [ref=e{n}2]:
        - link "Model {n}" [ref=e{n}3] [cursor=pointer]:
          - /url: "#m{n}"
      - paragraph [ref=e{n}4]: ¥{n}
      - text: In stock
"""
ROW = """\
    - row "INV-{n} 1 1 {n}.50" [ref=e{n}1]:
      - cell "INV-{n}" [ref=e{n}2]
      - cell "1" [ref=e{n}3]
      - cell "1" [ref=e{n}5]
      - cell "{n}.50" [ref=e{n}4]
"""


def page(item):
    """The items stand in two groups, each under its own heading."""
    groups = [
        f'  - heading "{title}" [level=2] [ref=h{start}]\n  - generic [ref=g{start}]:\n'
        + "".join(item.format(n=n) for n in range(start, start + 250))
        for title, start in (("Desks", 100), ("Chairs", 350))
    ]
    return "```yaml\n- main [ref=e1]:\n" + "".join(groups) + "```\n"


def test_the_notice_of_a_page_of_cards_shows_what_a_card_holds():
    assert "500 x article, from line 5:\nFirst: Model 100 | ¥100 | In stock\nLast: Model 599 |" in guard(page(CARD))


def test_the_name_of_a_row_is_not_shown_beside_the_cells_that_it_repeats():
    assert "First: INV-100 | 1 | 1 | 100.50\n" in guard(page(ROW))


def test_the_headings_outside_the_items_are_still_listed():
    assert 'h2 "Chairs"' in guard(page(CARD))


def test_the_sql_in_the_notice_gives_each_item_only_its_own_lines():
    notice = guard(page(CARD))
    items = re.search("SELECT .*", notice)[0]
    sql = f"SELECT count(*) n FROM ({items}) WHERE item LIKE '%article%¥%In stock' AND item NOT LIKE '%Chairs%'"
    assert query(re.search(r"spill://\w+", notice)[0], sql=sql).split() == ["n", "500"]
