"""Entries with no thread that were written together."""

from ctxledger.tools.memory import Entry, search
from ctxledger.tools.memory.store import memory_in

TALK = ["Bo: Postgres, I think.", "Ann: Thanks.", "Bo: Bye.", "Ann: Bye.", "Bo: Hi."]
QUESTION = "Ann: Which database shall we pick?"


def save(home, texts, *, pause):
    memory_in("", home, "").restore([Entry(text=text, written=1e9 + pause * place) for place, text in enumerate(texts)])


def texts(query):
    return [entry.text for entry in search(query).entries]


def test_an_answer_gains_from_the_question_that_was_written_just_before(home):
    save(home, [QUESTION, *TALK], pause=20)
    assert texts("Which database did Bo pick?")[:2] == [QUESTION, TALK[0]]


def test_entries_that_were_written_hours_apart_are_no_neighbours(home):
    save(home, [QUESTION, *TALK], pause=7200)
    assert texts("Which database did Bo pick?")[1] != TALK[0]


def test_an_unrelated_fact_in_the_burst_is_no_match(home):
    save(home, ["Why is the database slow?", "The logo is blue.", "Ann owns billing."], pause=1)
    assert texts("slow database") == ["Why is the database slow?"]


def test_a_weak_match_beside_the_best_does_not_pass_a_better_one(home):
    better, weak = "Each database backup is encrypted.", "The nightly build takes an hour."
    memory_in("", home, "").restore([Entry(text=better, written=1)])
    save(home, ["Is the nightly database backup slow?", weak], pause=1)
    assert texts("nightly database backup slow")[1:] == [better, weak]
