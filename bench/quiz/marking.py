"""Whether a reply holds the right answer, and the control that a wrong or empty one does not pass."""

import json
import re
from contextlib import suppress

# Between values that stand together there may be one word, such as a JSON key.
_GAP = r"\W+(?:\w+\W+)?"


def is_right(answer, reply):
    if not answer:
        raise ValueError("Any reply would pass a question without an answer.")
    return all(holds(reply, value) for value in answer)


def holds(reply, value):
    return bool(re.search(_pattern(value), _unescaped(reply)))


def notice_answers(question, notice):
    return is_right(question.answer, notice) and bool(re.search(question.in_notice, _unescaped(notice)))


def passes_control(answer, reply):
    """An empty reply must fail. So must this right reply, if the truth were slightly different."""
    return not is_right(answer, "") and not is_right([_near_miss(value) for value in answer], reply)


def _near_miss(value):
    if isinstance(value, tuple):
        return (*value[:-1], _near_miss(value[-1]))
    if isinstance(value, int):
        return value + 1
    text = str(value)
    return text[:-1] + chr(ord(text[-1]) + 1)


def _pattern(value):
    """The whole value: 21 is not in 121, 21.5 or 21,000."""
    if isinstance(value, tuple):
        return _GAP.join(map(_pattern, value))
    if isinstance(value, int):
        return rf"(?<![\w.])(?:{value}|{value:,})(?!\w|\.\d|,\d{{3}}\b)"
    return rf"(?<!\w){re.escape(str(value))}(?!\w)"


def _unescaped(reply):
    """The peers reply in JSON."""
    with suppress(ValueError):
        reply = json.dumps(json.loads(reply), ensure_ascii=False)
    return reply.replace("\\n", "\n").replace('\\"', '"')
