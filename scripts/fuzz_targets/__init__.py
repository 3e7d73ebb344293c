"""What scripts/fuzz.py runs. A target is a function of bytes, which raises if a parser got them wrong.

A target passes over its parser's own refusals itself, so that a refusal of good input is still a finding. It runs in an
empty folder with a scratch CTXLEDGER_HOME. It never runs its input, nor opens a path or address that the input names.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

_MODULES = ("wire", "content", "rewriting", "arguments", "conversations", "configs", "memories", "skills")
_TESTS = Path(__file__).parents[2] / "tests"  # tests/support writes many of the seeds

Check = Callable[[bytes], None]


class Target(NamedTuple):
    check: Check
    seeds: list[bytes]
    takes_json: bool  # its inputs are JSON lines, and most mutations should keep them so


_targets: dict[str, Target] = {}


def target(*seeds: str, takes_json: bool = False) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        _targets[check.__name__] = Target(check, [seed.encode() for seed in seeds], takes_json)
        return check

    return register


def load_targets() -> dict[str, Target]:
    sys.path.append(str(_TESTS))
    for module in _MODULES:
        import_module(f"{__name__}.{module}")
    return _targets
