from ctxledger.tools.memory.sections import split_sections


def sections(text):
    return list(split_sections(text, "notes.md"))


def test_a_section_has_its_line_and_the_titles_above_it():
    assert sections("Intro\n\n# A\none\n## B\ntwo\n\n# C\nthree\n") == [
        (1, (), "Intro"),
        (3, ("A",), "# A\none"),
        (5, ("A", "B"), "## B\ntwo"),
        (8, ("C",), "# C\nthree"),
    ]


def test_a_bare_heading_is_kept_only_if_no_subsection_carries_its_title():
    assert [section.text for section in sections("# A\n\n## B\n## C\n")] == ["## B", "## C"]


def test_front_matter_stays_whole_in_the_text_before_the_first_heading():
    front = "---\n# a comment\nowner: Ann\n---"
    assert sections(f"{front}\n# A\none") == [(1, (), front), (5, ("A",), "# A\none")]


def test_a_long_section_is_cut_between_paragraphs():
    paragraph = "\n".join(["word " * 20] * 25)
    assert [section.text for section in sections(f"{paragraph}\n\n{paragraph}")] == [paragraph, paragraph]


def test_a_long_section_with_no_blank_line_is_cut_between_lines_and_loses_none():
    text = "\n".join(f"line {number}" for number in range(3000))
    pieces = [section.text for section in sections(text)]
    assert max(map(len, pieces)) < 6100
    assert "\n".join(pieces) == text
