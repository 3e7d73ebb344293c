import pytest

from ctxledger.tools.text.masking import masked


@pytest.mark.parametrize("word", ["root:hunter2@tcp(localhost:3306)/db", "scott/hunter2@db:1521/orcl", "-phunter2"])
def test_a_database_password_in_an_argument_is_hidden(word):
    assert "hunter2" not in masked(word)


@pytest.mark.parametrize("word", ["@scope/server@1.2.3", "git@example.com:a/b.git", "-port", "/home/ana@work/db"])
def test_what_only_resembles_one_is_shown(word):
    assert masked(word) == word
