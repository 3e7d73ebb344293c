import json

import pytest
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill import guard, read

SNAPSHOT = """\
### Page state
```yaml
- main [ref=e1]:
  - heading "订单" [level=2] [ref=e2]
  - table "Orders" [ref=e3]:
    - row "A 1" [ref=e4]:
      - button "Pay" [ref=e5]
    - row "B 2" [ref=e40]
  - heading "Help" [level=2] [ref=e6]
```
"""
FILES = "/d/a.py:\ndef run():\n    pass\n\n---\n/d/说明.md:\n# 安装\n\ntext\n"
SHEETS = "## North\n| a | b |\n| --- | --- |\n| 1 | 2 |\n\n## 南区\n| c | d |\n| --- | --- |\n| 3 | 4 |\n"
RECORDS = {"users": [{"id": n} for n in range(3)], "orders": [{"sum": n} for n in range(3)]}
PAPER = "# Paper\n\n" + "Some words of the paper.\n" * 400 + "\n## Method\n\nWe count.\n"


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("# A\n\n## 安装\n\n```\n# no\n```\n### Deep\nx\n## C\n", "安装", "## 安装\n\n```\n# no\n```\n### Deep\nx\n"),
        ("# A\n\n## **Set** [up](u)\n\nx\n## C\n", "set up", "## **Set** [up](u)\n\nx\n"),
        ("# A\n\n## Use\n\nx\n# B\n\n## Use\n\ny\n", "B > Use", "## Use\n\ny\n"),
        ("Tool\n====\n\nOne\n----\n\nx\n\nTwo\n----\n", "One", "One\n----\n\nx\n\n"),
        ("\\section{One}\nx\n\\subsection{In}\n\\section*{Two}\n", "One", "\\section{One}\nx\n\\subsection{In}\n"),
        ("=== Page 1 ===\nx\n=== Page 2 ===\ny\n", "Page 2", "=== Page 2 ===\ny\n"),
        ("<html><h2>A &amp; B</h2><script>'<h2>x</h2>'</script><h2>C</h2>", "A & B", "<h2>A &amp; B</h2><script>'<h2>x</h2>'</script>"),
        ("<html><table id=out><table></table></table><p>", "out", "<table id=out><table></table></table>"),
        (SNAPSHOT, "e4", '    - row "A 1" [ref=e4]:\n      - button "Pay" [ref=e5]\n'),
        (SNAPSHOT, "订单", "".join(SNAPSHOT.splitlines(keepends=True)[3:8])),
        (FILES, "说明.md", "---\n/d/说明.md:\n# 安装\n\ntext\n"),
        (FILES, "run", "def run():\n    pass\n"),
        (SHEETS, "南区", "## 南区\n| c | d |\n| --- | --- |\n| 3 | 4 |\n"),
        (SHEETS, "t2", "| c | d |\n| --- | --- |\n| 3 | 4 |\n"),
        (json.dumps(RECORDS), "orders", json.dumps(RECORDS["orders"])),
        (json.dumps({"content": PAPER}), "Method", "## Method\n\nWe count.\n"),
    ],
    ids=[
        "Markdown", "marked-up title", "under a parent", "reStructuredText", "LaTeX", "PDF page", "HTML heading",
        "HTML element", "snapshot ref", "snapshot heading", "file", "function in a file", "sheet", "table by number",
        "JSON table", "heading in a JSON string",
    ],
)  # fmt: skip
def test_a_section_is_all_of_it_and_nothing_else(text, name, expected):
    assert read(put(text), section=name).partition("\n")[2] == expected


def test_a_manual_that_quotes_errors_is_a_document():
    chapter = "Option {}\n----------\n\nFor example::\n\n   tool: error: invalid value\n\n" + "It is plain.\n" * 900
    assert "Document, 12 headings" in guard("\n".join(chapter.format(n) for n in range(12)))


def test_a_log_with_banners_is_a_log():
    assert "Distinct error lines" in guard("## step one\n" + "10:00:00 ERROR disk full\n" * 3000)


def test_an_outline_of_only_the_start_says_so():
    assert "headings up to line" in guard(("## Part\n\n" + "word " * 300 + "\n\n") * 800)


def test_the_outline_of_similar_headings_is_spread_over_the_text():
    notice = guard("".join(f"## Rule {n}\n\n{'Staff follow the rules. ' * 30}\n\n" for n in range(220)))
    listed = [number for number in range(220) if f"Rule {number}\n" in notice]
    assert listed[0] == 0
    assert {number // 44 for number in listed} == set(range(5))


@pytest.mark.parametrize("numbering", ["", "{}. ", "4.{} ", "Article {}: ", "第{}条 "])
def test_a_short_section_with_a_title_of_its_own_is_listed_among_recurring_ones(numbering):
    sections = [(f"Topic {chr(0x4E00 + n % 40)}", "Staff follow the rules. " * 30) for n in range(160)]
    sections[97] = ("Termination", "Either party may end it.")
    notice = guard(
        "".join(f"## {numbering.format(n)}{title}\n\n{text}\n\n" for n, (title, text) in enumerate(sections))
    )
    assert "Termination\n" in notice
    assert "same titles" not in notice


def test_an_outline_says_when_it_has_shown_every_title():
    benefits = "".join(f"### {title}\n\n{'应当提交票据。' * 200}\n\n" for title in ("住宿费", "培训费", "体检费"))
    notice = guard("".join(f"## 分公司{chr(0x4E00 + n)}\n\n{benefits}" for n in range(20)))
    assert "### 体检费 (x20)\n" in notice
    assert "Not listed: 57 headings with these same titles" in notice


@pytest.mark.parametrize("title", ["**{}**", "[{}] - 2025-01-01", "`{}`"])
def test_a_changelog_whose_headings_open_with_markup_has_sections(title):
    text = "".join(f"## {title.format(f'1.{n}.0')}\n- change {n}\n" for n in range(5))
    assert read(put(text), section="1.3.0").endswith("\n- change 3\n")


def test_a_heading_is_found_by_some_of_its_words_but_not_by_part_of_a_number():
    pointer = put("# 手册\n\n## 第2章 部署\n\n甲\n\n## 第20章 维护\n\n乙\n\n## 1.2.3 Limits\n\nText\n")
    assert read(pointer, section="第2章").endswith("甲\n\n")
    assert read(pointer, section="维护").endswith("乙\n\n")
    for part_of_a_number in ("1.2", "2.3"):
        with pytest.raises(LedgerError, match="No section is named"):
            read(pointer, section=part_of_a_number)


@pytest.mark.parametrize(
    ("name", "heading"), [("Breaking changes", "Non-breaking changes"), ("2.0.0", "2.0.0-rc.1"), ("C++", "C# client")]
)
def test_a_heading_that_only_resembles_a_name_is_not_taken_for_it(name, heading):
    with pytest.raises(LedgerError, match="No section is named"):
        read(put(f"# Manual\n\n## {heading}\n\nText.\n"), section=name)
