"""Page snapshots and padded tables, and when a form is used at all."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st

from ctxledger.tools.spill.repack.forms import repack
from ctxledger.tools.spill.repack.padding import repack_padding
from ctxledger.tools.spill.repack.snapshot import repack_snapshot

SNAPSHOT = """### Page
- Page URL: https://example.com/
```yaml
- generic [active] [ref=e1]:
  - link "Say \\"[ref=e9]\\"" [ref=f1e2] [cursor=pointer]:
    - /url: /help
  - 'heading "第一章: 总则" [level=2] [ref=e3]'
  - paragraph [ref=e4]: see [ref=e5] [cursor=pointer]
  - text: - 5
```"""
CELLS = st.sampled_from(["", "a", "王 芳", "3.10", "-5", "a  b", r"a\|b", "-"])


def test_a_snapshot_keeps_every_name_mark_and_ref():
    assert repack_snapshot(SNAPSHOT).splitlines()[1:-1] == [
        "- Page URL: https://example.com/",
        "```yaml",
        "generic [active] e1:",
        '  link "Say \\"[ref=e9]\\"" f1e2 pointer:',
        "    /url: /help",
        "  'heading \"第一章: 总则\" [level=2] e3'",
        "  paragraph e4: see [ref=e5] [cursor=pointer]",
        "  text: - 5",
    ]


def test_a_ref_never_runs_into_the_text_after_it():
    assert repack_snapshot("- cell [ref=e2]3") == "cell [ref=e2]3"


def test_a_snapshot_comes_with_its_legend():
    repacked = repack("".join(f'- button "Buy" [ref=e{n}] [cursor=pointer]\n' for n in range(60)))
    assert "[ref=e7]" in repacked.legend


@given(st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=5), st.sampled_from(["\n", "\r\n"]))
def test_a_padded_table_keeps_every_cell(rows, line_end):
    lines = ["| " + " | ".join(cell.ljust(8) for cell in row) + " |" for row in [["x", "y", "z"], *rows]]
    lines.insert(1, "|:---------|----------|---------:|")
    header, rule, *body = repack_padding(line_end.join(lines)).split(line_end)
    assert (header, rule) == ("|x|y|z|", "|:---|---|---:|")
    assert [re.split(r"(?<!\\)\|", line)[1:-1] for line in body] == rows


def test_psql_numbers_lose_their_padding_and_an_indented_text_does_not():
    table = " n    | step\n------+---------\n    5 | Sort\n 1200 |   Scan\n(2 rows)"
    assert repack_padding(table) == "n|step\n---+---\n5|Sort\n1200|   Scan\n(2 rows)"


def test_a_table_with_a_bar_inside_a_value_is_left_alone():
    table = "| command    | what |\n|------------|------|\n| ls | wc    | n    |"
    assert repack_padding(table) == table


def test_lines_with_bars_between_plain_rules_are_no_table():
    text = '{"title": "Docs | Acme"}\n---\n{"title": "Help | Acme"}'
    assert repack_padding(text) == text


def test_a_form_that_saves_under_a_tenth_is_not_used():
    assert repack(json.dumps({"title": "A story", "text": "Once upon a time. " * 200}, indent=2)) is None
