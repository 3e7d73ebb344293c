import pytest

from ctxledger.tools.text.headings import find_headings, markdown_headings, rst_headings


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_markdown_headings_have_their_lines_and_levels(line_end):
    text = line_end.join(["Top", "===", "", "## C# *now* ##", "text\x0c\u2028", "", "中文", "---"])
    assert markdown_headings(text) == [(1, 2, 1, "Top"), (4, 4, 2, "C# *now*"), (7, 8, 2, "中文")]


@pytest.mark.parametrize(
    "block",
    [
        "```sh\n# comment\n```",
        "````\n```\n# comment\n```\n````",
        "- step\n  ```sh\n  # comment\n  ```",
        "    # comment",
        "<!--\n# comment\n-->",
        "> # quoted",
        "- item\n---",
        "#hashtag",
        "---\ntitle: Notes\n---",
        "---\n# comment\ntitle: Notes\n...",
    ],
)
def test_what_only_looks_like_a_markdown_heading_is_none(block):
    line = block.count("\n") + 3
    assert markdown_headings(f"{block}\n\n# Real") == [(line, line, 1, "Real")]


def test_text_between_two_rules_is_not_front_matter():
    assert [heading.title for heading in markdown_headings("---\n# One\ntext\n\n---\n# Two")] == ["One", "Two"]


def test_restructured_text_levels_follow_the_order_in_which_styles_appear():
    text = "=======\n Guide\n=======\n\nSetup\n=====\n安装\n~~~~\ntext\n\nUse\n===\n"
    assert rst_headings(text) == [(1, 3, 1, "Guide"), (5, 6, 2, "Setup"), (7, 8, 3, "安装"), (11, 12, 2, "Use")]


@pytest.mark.parametrize(
    "text",
    [
        "above\n\n----\n\nbelow",
        "Example\n::\n\n    Code\n    ----\n    # comment",
        "=== ===\na   b\n=== ===",
        "two lines\nof prose\n--------",
    ],
)
def test_what_only_looks_like_a_restructured_text_title_is_none(text):
    assert rst_headings(text) == []


@pytest.mark.parametrize(("name", "title"), [("a.RST", "Tilde"), ("a.md", "Hash"), ("", "Hash")])
def test_the_files_name_chooses_the_language(name, title):
    assert [heading.title for heading in find_headings("# Hash\n\nTilde\n~~~~~\n", name)] == [title]
