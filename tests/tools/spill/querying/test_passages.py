import json
import re
from textwrap import fill
from typing import NamedTuple

import pytest
from support.spills import put

from ctxledger.tools.spill import read

FILLER = "The service handles requests as usual. 服务运行正常。\n" * 6000
MANUAL = f"{FILLER}Certificates are rotated by renewCerts every night.\n{FILLER}数据库备份保留三十天。\n{FILLER}"


def test_an_english_question_finds_its_passage_and_names_the_lines():
    reply = read(put(MANUAL), search="When do we rotate the certificate?")
    assert "renewCerts" in reply
    assert re.match(r"\[lines (599\d|600[01])-600\d\]", reply)


def test_a_chinese_question_finds_its_passage():
    assert "三十天" in read(put(MANUAL), search="备份保留多久？")


@pytest.mark.parametrize(("question", "absent"), [("revoke certificates", "revoke"), ("备份 加密", "加密")])
def test_a_partial_match_names_the_word_that_the_text_lacks(question, absent):
    assert read(put(MANUAL), search=question).endswith(f'No match for "{absent}". The text may use other words.')


def test_absent_words_find_nothing():
    assert "No passage" in read(put(MANUAL), search="zebra")


def test_chinese_is_found_in_escaped_json():
    id = put("\n".join(json.dumps({"error": text}) for text in ("正常", "磁盘已满")))
    assert "磁盘已满" in read(id, search="磁盘满了吗")


def test_a_search_that_finds_nothing_repeats_that_the_data_is_partial():
    id = put(json.dumps({"has_more": True, "rows": [{"id": n, "name": "tea"} for n in range(50)]}))
    assert "has_more: true" in read(id, search="zebra")


def test_colour_codes_neither_hide_a_word_nor_are_shown():
    assert read(put("\x1b[31mtimeout\x1b[0m on upload\n"), search="timeout") == "[line 1]\ntimeout on upload"


class Language(NamedTuple):
    filler: str
    answer: str
    question: str


ENGLISH = Language(
    "The service handles requests as usual. ", "Certificates are rotated nightly. ", "rotate certificate"
)
CHINESE = Language("服务像往常一样处理请求。", "数据库备份保留三十天。", "备份保留多久？")
both_languages = pytest.mark.parametrize("language", [ENGLISH, CHINESE], ids=["English", "Chinese"])


def guide(language, paragraph):
    other = f"{language.filler * 3}\n\n" * 20
    return put(f"# Guide\n\n## Use\n\n{other}## Care\n\n### 维护\n\n{other}{paragraph}\n\n{other}## End\n\n{other}")


@both_languages
def test_a_passage_names_the_headings_above_it(language):
    header = read(guide(language, language.answer), search=language.question).splitlines()[0]
    assert header.endswith(" in Guide > Care > 维护]")


@both_languages
@pytest.mark.parametrize("width", [30, 5000])
def test_a_paragraph_is_shown_whole_however_it_is_wrapped(language, width):
    paragraph = fill(language.filler * 14 + language.answer + language.filler * 14, width)
    assert paragraph in read(guide(language, paragraph), search=language.question)


@both_languages
def test_of_a_huge_paragraph_whole_sentences_are_shown(language):
    paragraph = language.filler * 300 + language.answer + language.filler * 300
    passage = read(guide(language, paragraph), search=language.question).partition("\n")[2]
    assert passage.replace(language.filler.strip(), "").strip() == language.answer.strip()


def test_two_hits_in_one_paragraph_show_it_once():
    paragraph = ENGLISH.answer + ENGLISH.filler * 25 + ENGLISH.answer
    assert read(guide(ENGLISH, paragraph), search=ENGLISH.question, limit=2).count(ENGLISH.answer.strip()) == 2


def test_a_heading_that_matches_brings_its_first_paragraph():
    text = f"# Guide\n\n{'word ' * 37}\n\n## Certificates and their rotation\n\nEvery night.\n\n{FILLER}"
    assert "Every night." in read(put(text), search="certificate")


def test_a_small_reply_keeps_the_words_found_rather_than_the_start_of_their_paragraph():
    paragraph = ENGLISH.filler * 30 + ENGLISH.answer
    assert "Certificates" in read(guide(ENGLISH, paragraph), search=ENGLISH.question, max_chars=600)


def test_a_passage_past_the_outlined_part_is_given_no_heading():
    text = "--- Page 1 ---\n" + FILLER * 12 + "--- Page 2 ---\n" + ENGLISH.answer
    assert "Page 1" not in read(put(text), search=ENGLISH.question)


def test_a_passage_of_a_log_is_whole_lines():
    log = "".join(f"10:00:00 INFO Job {n} is done. Next one is up\n" for n in range(500))
    assert set(read(put(log), search="job 250").splitlines()[1:]) <= set(log.splitlines())


@both_languages
def test_markdown_in_a_json_string_has_its_headings_and_not_those_of_another_string(language):
    other = f"{language.filler * 3}\n\n" * 20
    pages = [f"# Old\n\n{other}", f"## Use\n\n{other}## Care\n\n### 维护\n\n{other}{language.answer}\n\n{other}"]
    header = read(put(json.dumps(pages)), search=language.question).splitlines()[0]
    assert header.endswith(" in Care > 维护]")


@pytest.mark.parametrize("number", range(215, 220))
def test_a_passage_of_a_snapshot_has_whole_rows_and_the_one_that_was_asked_for(number):
    def row(n):
        return f'  - row [ref=r{n}]:\n    - cell "ORD-{n}" [ref=c{n}]\n    - button "Delete" [ref=d{n}]\n'

    id = put("- table [ref=e1]:\n" + "".join(map(row, range(400))))
    passage = read(id, search=f"Delete button for ORD-{number}", limit=1).partition("\n")[2]
    shown = [int(each) for each in re.findall(r"ORD-(\d+)", passage)]
    assert number in shown
    assert passage == "".join(map(row, shown)).rstrip()


def test_a_passage_with_the_exact_identifier_comes_first():
    near_misses = "ORD-2170 and ORD-5 cost 217, and 217 more for ORD-6.\n\n" * 2000
    id = put(f"{near_misses}{FILLER[:900]}\n\nWe shipped ord-217.\n\n{FILLER[:900]}")
    assert "ord-217." in read(id, search="ORD-217", limit=1)


def test_a_passage_under_a_heading_with_the_identifier_comes_before_its_twins_elsewhere():
    def section(name, size):
        return f"## {name}\n\n{FILLER[:2000]}\n\nThe buffer size is {size} by default.\n\n"

    names = [f"fs.open{letter}Stream" for letter in "ABCDEFGH"]
    id = put("# Files\n\n" + "".join(section(name, 100 + number) for number, name in enumerate(names)))
    assert "is 105 by default" in read(id, search="default buffer size of fs.openFStream", limit=1)


def test_a_name_alone_finds_its_definition_before_the_body():
    body = "".join(f"    parser{number} = add(parser)\n" for number in range(200))
    id = put(f"import os\n\n\ndef other():\n    pass\n\n\ndef add_parser(parser):\n{body}")
    assert "def add_parser" in read(id, search="add_parser", limit=1)
