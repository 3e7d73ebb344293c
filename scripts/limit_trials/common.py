"""The list of trials, and what trials of several subjects use."""

from collections.abc import Callable
from typing import NamedTuple

MB = 10**6
GB = 10**9
MIB = 2**20
TRIALS = {}


class Trial(NamedTuple):
    run: Callable
    cap: int  # bytes


def trial(cap=GB):
    def register(run):
        TRIALS[run.__name__] = Trial(run, cap)
        return run

    return register


def words(count):
    """Distinct, and each one term."""
    letters = "bcdfghjklm"
    return ["zq" + "".join(letters[int(digit)] for digit in f"{number:03}") for number in range(count)]
