import pytest

from ctxledger.tools.search.analyser import query_terms, spellings, split_speaker, terms


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("retries", "Retry"),
        ("went", "go"),
        ("café", "cafe"),
        ("ＡＢＣ", "abc"),
        ("Ann's", "Ann"),
        ("maxRetry", "MAX_RETRY"),
    ],
)
def test_forms_of_one_word_have_the_same_terms(one, other):
    assert terms(one) == terms(other)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HTTPPort", ["http", "port", "httpport"]),
        ("3380ba8", ["3380ba8"]),
        ("C++ C# C", ["c++", "c#", "c"]),
        ("it is IT", ["it"]),
        ("部署的", ["部", "署", "部署", "署的"]),
    ],
)
def test_text_is_split_into_terms(text, expected):
    assert terms(text) == expected


def test_a_chinese_question_word_is_not_sought():
    assert query_terms("为什么部署") == terms("部署")


def test_a_query_of_only_common_words_keeps_them():
    assert query_terms("The Who") == ["the", "who"]


@pytest.mark.parametrize(
    ("line", "speaker"),
    [("Ann Lee: hi", "Ann Lee"), ("小明：你好", "小明"), ("It went like this: badly", ""), ("at 9:30", "")],
)
def test_a_speaker_is_a_short_name_before_a_colon(line, speaker):
    assert split_speaker(line)[0] == speaker


@pytest.mark.parametrize("word", ["retry", "making", "bought"])
def test_a_word_starts_with_a_spelling_of_its_term(word):
    assert word.startswith(tuple(spellings(terms(word)[0])))
