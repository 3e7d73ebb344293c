import json
import random
import re
from threading import Event

import pytest
from support.replies import printed_call
from support.spills import put

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill import read
from ctxledger.tools.spill.reading import visible, words
from ctxledger.tools.spill.reading.matches import find_matches
from ctxledger.tools.spill.spiller import Spiller


def found(data, pattern):
    with Spiller(Caller(), "server/tool").put([data]) as spill:
        return [data[match.start : match.end] for match in find_matches(spill, pattern, 0, Event())]


@pytest.mark.parametrize(
    ("text", "pattern", "expected"),
    [
        ("un café noir", r"\bcafé\b", ["café"]),
        ("un café noir", r"\bcaf\b", []),
        ("un cafe\u0301 noir", r"\bcafe\b", []),
        ("un CAFÉ\r\n", r"(?i)\bcafé\b$", ["CAFÉ\r"]),
        ("un \x1b[31mcafé\x1b[0m", r"\b\Qcafé\E\b", ["café"]),
        ("José, Привет 错误", r"\w+", ["José", "Привет", "错误"]),
        ("发生ERROR了 ERRORS", r"\bERROR\b", ["ERROR"]),
        ("发生错误了 错误", r"\b错误\b", ["错误", "错误"]),
        ("é aa", r"a+\Q\E*a\b", ["aa"]),
        ("⚠️ERROR", r"\bERROR\b", ["ERROR"]),
        ("é \\b", r"\\b", ["\\b"]),
        ("aé 1", r"\b(?P<word>\x61\p{Ll})\040[[:digit:]]\b", ["aé 1"]),
        (json.dumps("发生错误了"), r"\b错误\b", [r"\u9519\u8bef"]),
        (json.dumps("café"), r"\bcaf\b", []),
    ],
)
def test_words_are_found_in_any_script(text, pattern, expected):
    assert found(text.encode(), pattern) == [each.encode() for each in expected]


@pytest.mark.parametrize(
    "pattern",
    [
        r"\b(a|aé|aéя)\b",
        r"\Bé\B",
        r"a\b.\bé",
        r"\b\w{2,3}\b",
        r"^\b.*?\b ",
        r"[^\W_]+\b$",
        r"[\w-]+",
        r"\W\b\b0",
        r"\b",
    ],
)
def test_words_are_those_of_pythons_own_patterns_across_pieces(pattern, monkeypatch):
    monkeypatch.setattr(words, "BLOCK", 32)
    monkeypatch.setattr(visible, "_MOST_IN_MEMORY", 100)
    text = "".join(random.Random(1).choices("aaééя01() _-😀\n", k=3000))
    expected = [match[0].encode() for line in text.split("\n") for match in re.finditer(pattern, line)]
    assert expected
    assert found(text.encode(), pattern) == expected


def test_the_next_call_goes_on_from_the_right_word():
    first = read(put("cafés 错误 café\n" * 30), grep=r"\bcafé\b")
    assert read(**printed_call(first, "spill_read")).startswith("[10 matches in 10 lines; all shown]")


@pytest.mark.parametrize("pattern", ["ERROR.*full", r"\bERROR caf. .+\b"])
def test_a_match_goes_across_bytes_that_are_not_utf8(pattern):
    line = b"ERROR caf\xe9 \xed\xa0\x80 \xa9 full"
    assert found(b"\xff\n" + line, pattern) == [line]
