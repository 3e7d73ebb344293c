"""The list of trials, and what trials of several subjects use."""

from collections.abc import Callable
from typing import NamedTuple

MB = 10**6
GB = 10**9
MIB = 2**20
TRIALS = {}
_ENVELOPE = 1000  # bytes; more than the JSON around a text takes


class Trial(NamedTuple):
    run: Callable
    cap: int  # bytes


def trial(cap=GB):
    def register(run):
        TRIALS[run.__name__] = Trial(run, cap)
        return run

    return register


def near(limit, over):
    """The size of a text whose JSON is on one side of the limit."""
    return limit + _ENVELOPE if over else limit - _ENVELOPE


def padded_call(padding):
    """The parameters of a call of any size, whose reply holds "Hello."."""
    arguments = {"history": [{"role": "user", "content": "Hello."}], "window": 8000}
    return {"name": "assemble_context", "arguments": arguments, "_meta": {"padding": "x" * padding}}


def reply_pieces(over):
    """They add up to one side of a reply's limit. Their characters take two bytes, so counting those would not do."""
    return [f"{number:03} ééééééé." for number in range(401 if over else 395)]  # 20 bytes each, with a separator


def words(count):
    """Distinct, and each one term."""
    letters = "bcdfghjklm"
    return ["zq" + "".join(letters[int(digit)] for digit in f"{number:03}") for number in range(count)]
