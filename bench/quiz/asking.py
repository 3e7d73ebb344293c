"""Put the questions about one output to one proxy."""

import json
import re
from typing import NamedTuple

from ctxledger.tools.text.wording import call
from ctxledger.tools.tokens import count_tokens
from quiz.marking import holds, is_right, notice_answers
from quiz.question import Question


class Handle(NamedTuple):
    argument: str
    pattern: str  # finds it in a notice


HANDLES = {
    "ctxledger": Handle("id", r"spill://(\w+)"),
    "ctxtual": Handle("result_id", r'_id": "(.*?)"'),
    "jmunch": Handle("handle", r'e": "(h_.*?)"'),
}
_SQL_WORDS = "select from where and between like is not null group by join using count sum avg max round arg_min year"
_WORD = re.compile(r"[^\W\d]\w*")


class Attempt(NamedTuple):
    question: Question
    reply: str
    tokens: int = 0  # of the call and its reply
    fault: str = ""  # empty if the answer is right


class Sitting(NamedTuple):
    notice_tokens: int
    attempts: list[Attempt]


class NotAFirstTryError(Exception):
    """A plan needs something that the model has not been told."""


def ask(session, proxy, output, questions):
    notice = session.call("get", name=output)
    return Sitting(count_tokens(notice), [_attempt(session, proxy, notice, question) for question in questions])


def handle_in(notice, proxy):
    """As an argument of the proxy's tools."""
    handle = HANDLES[proxy]
    return {handle.argument: re.search(handle.pattern, notice)[1]}


def _attempt(session, proxy, notice, question):
    if notice_answers(question, notice):
        return Attempt(question, notice)
    plan = getattr(question, proxy)
    if plan is None:
        return Attempt(question, "", fault="no call can give it")
    if proxy == "ctxledger":
        try:
            plan = _first_try(plan, question, notice, session.tools)
        except NotAFirstTryError as error:
            return Attempt(question, notice, fault=str(error))
    arguments = handle_in(notice, proxy) | plan.arguments
    written = call(plan.tool, **arguments)
    reply = session.call(plan.tool, **arguments)
    fault = ""
    if session.last.get("isError") or not is_right(question.answer, reply):
        fault = f"{written} did not give {question.answer}"
    elif proxy == "ctxledger" and any(holds(reply, value) for value in question.misleading):
        fault = f"{written} also gave one of {question.misleading}"
    return Attempt(question, reply, count_tokens(written) + count_tokens(reply), fault)


def _first_try(plan, question, notice, tools):
    """The call with the notice's table names. Its words must come from what the model has read, or from SQL."""

    def table_name(placeholder):
        named = re.search(rf"\b(t\d+) \({re.escape(placeholder[1])}\)", notice)
        if not named:
            raise NotAFirstTryError(f"the notice names no table for {placeholder[1]}")
        return named[1]

    arguments = dict(plan.arguments)
    if "sql" in arguments:
        arguments["sql"] = re.sub(r"\{(\w+)\}", table_name, arguments["sql"])
    known = _words(question.text, notice, json.dumps(tools), _SQL_WORDS)
    unknown = _words(*arguments, *map(str, arguments.values())) - known
    if unknown:
        raise NotAFirstTryError(f"nothing has told the model of {sorted(unknown)}")
    return plan._replace(arguments=arguments)


def _words(*texts):
    return set(_WORD.findall(" ".join(texts).lower()))
