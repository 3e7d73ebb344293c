"""The quick way to answer a path agrees with the library wherever it answers."""

import random

import pytest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.formats.json_numbers import exact_json
from ctxledger.tools.spill.formats.json_value import load_loosely
from ctxledger.tools.spill.querying.path_syntax import compile_path, matches
from ctxledger.tools.spill.querying.quick_paths import quick_matches

KEYS = ['"a"', '"a"', '"b"', '"value"', '"é"', r'"\u0061"', '""']
LITERALS = [
    *("0", "1", "1.0", "-1", "2.5", "0.1", "0.10000000000000000001", "1e2", "9007199254740993", "9007199254740993.0"),
    *("123456789012345678901234567890", "true", "false", "null", '""', '"a"', '"b"', '"é"', r'"\ud83d\ude00"'),
]
SCALARS = [*LITERALS, "-0", "-0.0", "100", "1.50", "1E2", "1e-400", "9007199254740992", "0.12345678901234"]
ODD = ['"7"', "NaN", "1e999", r'"\ud83d"', '"\udce9"', '"\t"', "[1,]", r'{"\"": 1}']  # \udce9 stands for a stray byte


def value(pick, depth):
    if pick.random() < 0.002:
        return pick.choice(ODD)
    if depth == 0 or (depth < 3 and pick.random() < 0.4):
        return pick.choice(SCALARS)
    items = [value(pick, depth - 1) for _ in range(pick.randrange(7))]
    if pick.random() < 0.4:
        return f"[ {', '.join(items)}]"
    return "{" + ",\n".join(f"{pick.choice(KEYS)}: {item} " for item in items) + "}"


def step(pick):
    return f"[{pick.choice([*KEYS, '0', '1', '-1', '-3'])}]"


def condition(pick, depth=2):
    path = "@" + "".join(step(pick) for _ in range(pick.choice([0, 0, 1, 1, 1, 2])))
    sign, literal = pick.choice(["==", "!=", "<", "<=", ">", ">="]), pick.choice(LITERALS)
    forms = [path, f"{path} {sign} {literal}", f"{path} {sign} {literal}", f"{literal} {sign} {path}"]
    if depth > 0 and pick.random() < 0.3:
        left, right = condition(pick, depth - 1), condition(pick, depth - 1)
        forms = [f"{left} && {right}", f"({left} || {right})", f"!({left})"]
    return pick.choice(forms)


def segment(pick):
    others = ["[*]", "[*]", "[*]", "[1:]", "[::-2]", "[::0]", "[0,1]", "..a", "[?@.a == @.b]", "[?@.*]"]
    return pick.choice([step(pick), pick.choice(others), f"[?{condition(pick)}]"])


def test_it_gives_what_the_library_gives():
    pick, answered = random.Random(1), 0
    for _ in range(2000):
        data = value(pick, 3).encode("utf-8", "surrogateescape")
        path = "$" + "".join(segment(pick) for _ in range(pick.choice([1, 2, 2, 3])))
        try:
            query = compile_path(path)
        except LedgerError:
            continue
        if (quick := quick_matches(query, data)) is not None:
            notes = []
            assert exact_json(quick) == exact_json(matches(query, load_loosely(data, notes))), (path, data)
            assert not notes
            written = load_loosely(b"[%b]" % quick.as_lines().replace("\n", ",").encode(), notes)
            assert exact_json(written) == exact_json(quick), (path, data)
            answered += bool(quick)
    assert answered > 200


@pytest.mark.parametrize("path", ["$.rows[1].n", "$.rows[1:].n", "$.rows[?@.n > 1 && !@.gone].n", "$.*[?@.s == 'y'].n"])
def test_it_answers_plain_paths_and_filters(path):
    assert quick_matches(compile_path(path), b'{"rows": [{"n": 1, "s": "x"}, {"n": 2, "s": "y"}]}') == [2]
