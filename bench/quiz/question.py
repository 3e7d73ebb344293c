"""A question, and the one call that each proxy may make for it."""

from typing import NamedTuple

NEVER = r"(?!)"  # for `in_notice`: a sample may hold the value, but cannot show that it is the answer


class Call(NamedTuple):
    tool: str
    arguments: dict


class Question(NamedTuple):
    text: str
    answer: list  # values that a reply must all hold; those in a tuple must stand together, in order
    ctxledger: Call
    ctxtual: Call | None  # None if no one call of its tools can give the answer
    jmunch: Call | None
    in_notice: str = ""  # a pattern that a notice must also match, where it could hold the answer by chance
    misleading: tuple = ()  # values that ctxledger's reply must not hold; the peers are spared this


# ctxledger


def sql(text):
    """`{Q1}` stands for the name that the notice gives to the table titled Q1."""
    return Call("spill_query", {"sql": text})


def grep(pattern, **more):
    return Call("spill_read", {"grep": pattern, **more})


def search(words):
    return Call("spill_read", {"search": words})


def section(name):
    return Call("spill_read", {"section": name})


def last_lines(count):
    return Call("spill_read", {"offset": -count})


# ctxtual


def phrase(words, most=1):
    return Call("result_search", {"query": words, "max_results": most})


def steps(*each):
    return Call("result_query", {"steps": each})


def read_page(number):
    return Call("result_read", {"page": number})


# jmunch


def select(selector, **more):
    return Call("jmunch_slice", {"selector": selector, **more})


def lines_at(text, words, *, before=0, after=0):
    """A range of lines around the first with these words. The call that would find its number is not charged."""
    line = text.count("\n", 0, text.index(words)) + 1
    return select(f"{line - before}-{line + after}")


def aggregate(op, **more):
    return Call("jmunch_aggregate", {"op": op, **more})


def tail(count):
    return Call("jmunch_peek", {"n": count, "where": "tail"})
