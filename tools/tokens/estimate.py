"""A cautious token count that needs no tokenizer, for processes that must stay small."""

import re
from functools import lru_cache
from math import ceil
from string import ascii_lowercase, ascii_uppercase, digits, punctuation

from ctxledger.tools.text.unicode import encode


def _class_table() -> bytes:
    """A table for `bytes.translate` that turns each byte into one letter for its class."""
    table = bytearray(b"x" * 128 + b"h" * 128)  # x is a control character, h a high byte: part of one beyond ASCII
    members = {
        "c": ascii_lowercase,  # consonants, once the vowels are taken out
        "v": "aeiouy",
        "U": ascii_uppercase,
        "d": digits,
        "p": punctuation,
        " ": " ",
        "n": "\n",
    }
    for letter, characters in members.items():
        for character in characters:
            table[ord(character)] = ord(letter)
    return bytes(table)


_CLASSES = _class_table()

# Tokens for each occurrence of a sequence of classes.
# Tokens start where the class changes. Runs of consonants or capitals mark text that is not words.
_WEIGHTS = {
    b"c": 0.13, b"v": 0.13, b"U": 0.6, b"d": 0.4, b"p": 0.35, b" ": 0.03, b"n": 0.5, b"x": 1.0,
    b"ccc": 0.7, b"cccc": 2.2, b"pp": 0.7, b"cU": 1.0, b"vU": 0.5,
    b" c": 0.45, b" v": 0.45, b" U": 0.5, b" d": 1.8, b" p": 0.3, b"pc": 0.55, b"pv": 0.55, b"pd": 0.5, b"dp": 0.6,
    b"dc": 1.0, b"dv": 1.0, b"dU": 0.8, b"cd": 0.7, b"vd": 0.7, b"Ud": 0.7, b"n ": 0.3, b"nd": 0.6, b"dn": 0.5,
    b"hc": 1.0, b"hv": 1.0, b"hd": 0.7, b"hU": 0.5, b" h": 0.3,
}  # fmt: skip
_ASCII = bytes(range(128))
# These patterns are compiled on first use, since that takes 2 ms of every start otherwise.
# Alphabets that the vocabulary covers well (Greek, Cyrillic, Hebrew, Arabic, Indic, Thai, kana), and accented Latin.
_ALPHABETS = "[\u0386-\u03ce\u0401-\u045f\u05d0-\u064a\u0900-\u0aff\u0b80-\u0e7f\u3041-\u30ff]+"
_ACCENTS = "[\u00c0-\u017f]"
# Latin letters, and Western and Chinese punctuation, that are a token each.
_SINGLES = "[\u00a0-\u017f\u1ea0-\u1ef9\u2010-\u2026\u3000-\u3011]+"
_HANGUL = "[\uac00-\ud7a3]"
_HANGUL_BYTES = 3

_PER_ALPHABET_LETTER = 0.8
_PER_EVERYDAY_CHARACTER = 1.1  # of Chinese or Korean
_PER_RARE_BYTE = 0.9
# Accents mark a language whose words split into more tokens than English ones.
_PER_FOREIGN_LETTER = 0.17
_LETTERS_PER_ACCENT = 150  # how much of the text around it one accent marks as foreign
_SAFETY_FACTOR = 1.06
_LONGEST_REMEMBERED = 50_000  # characters


def estimate_tokens(text: str) -> int:
    """At or above o200k_base's count on real text, usually by 10 to 40%, and never above the byte count."""
    return _remembered(text) if len(text) <= _LONGEST_REMEMBERED else _estimate(text)


@lru_cache(4)  # one result is measured by the guard, by repacking and by the ledger
def _remembered(text: str) -> int:
    return _estimate(text)


def _estimate(text: str) -> int:
    data = encode(text)
    classes = data.translate(_CLASSES)
    total = sum(classes.count(gram) * weight for gram, weight in _WEIGHTS.items())
    if not text.isascii():
        total += _other_scripts(data.translate(None, _ASCII).decode("utf-8", "surrogatepass"))
        letters = classes.count(b"c") + classes.count(b"v")
        total += _PER_FOREIGN_LETTER * min(letters, _LETTERS_PER_ACCENT * len(re.findall(_ACCENTS, text)))
    return min(len(data), ceil(total * _SAFETY_FACTOR))


def _other_scripts(text: str) -> float:
    """Tokens for a text with no ASCII in it. Each kind of character is counted by what goes when it is taken out."""
    without_alphabets = re.sub(_ALPHABETS, "", text)
    rest = re.sub(_SINGLES, "", without_alphabets)
    letters = len(text) - len(without_alphabets)
    singles = len(without_alphabets) - len(rest)
    # GB 2312 lists the everyday characters; the others, Hangul apart, take about a token a byte.
    chinese = rest.encode("gb2312", "ignore").decode("gb2312")
    hangul = len(re.findall(_HANGUL, rest))
    rare_bytes = len(encode(rest)) - len(encode(chinese)) - _HANGUL_BYTES * hangul
    everyday = len(chinese) + hangul
    return _PER_ALPHABET_LETTER * letters + singles + _PER_EVERYDAY_CHARACTER * everyday + _PER_RARE_BYTE * rare_bytes
