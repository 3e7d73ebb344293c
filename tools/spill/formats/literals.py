"""Rewrite what is nearly JSON as JSON: Python reprs, JavaScript literals, trailing commas, a value that was cut off.

Nothing is evaluated. Python's own parser takes seconds and a gigabyte for 10 MB, so it is given only the strings that
have escapes; the rest is rewritten by pattern, and the JSON parser then checks the whole.
"""

import ast
import json
import re
import warnings
from datetime import date, datetime, time, timedelta, timezone
from typing import NamedTuple

from ctxledger.tools.text.unicode import decode

_MOST_NESTING = 100
_JUDGED_CHARS = 200  # in which a word such as None shows that it is Python
_JUDGED_TOKENS = 100  # among which a single-quoted string shows it
_HOLE = "\0"  # stands for a token while the text between the tokens is rewritten
DOUBLE_QUOTED = r'"(?:[^"\\\n]++|\\.)*+"'  # a string on one line, as JSON, TOON and page snapshots also write it
STRING = rf"{DOUBLE_QUOTED}|'(?:[^'\\\n]++|\\.)*+'"
_ARGUMENTS = r"\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)"
_WHOLE_TOKEN = re.compile(
    rf"(?:{STRING})(?:\s*\n\s*(?:{STRING}))*+|(?:datetime\.\w+|Timestamp){_ARGUMENTS}|<(?!Record )[^<>\n]{{1,200}}>"
)
# A string that never ends takes all the rest. Otherwise each quote inside it would be tried in turn.
_TOKEN = re.compile(rf"""({_WHOLE_TOKEN.pattern}|["'](?s:.*))""")
_WORDS = {"True": "true", "False": "false", "None": "null", "nan": "null", "NaN": "null", "NaT": "null"}
_WORDS |= {"undefined": "null", "NULL": "null", "inf": "1e999", "Infinity": "1e999"}
_WORD = re.compile(rf"(?<![\w.])(?:{'|'.join(_WORDS)})\b")
_PYTHON_WORD = re.compile(r"\b(?:True|False|None|Decimal)\b")
# Decimal('1.5'), UUID('...'), b'...'
_WRAPPED_STRING = re.compile(rf"(?<![\w.])[A-Za-z_][\w.]*+(?:\({_HOLE}\)|(?<=[bur]){_HOLE})")
_CALL = re.compile(r"((?<![\w.])[A-Za-z_][\w.]*+)?\(([^()]*+)\)")
_KEYWORD = re.compile(r"(?<![\w.])([A-Za-z_]\w*+)=")
# The argument of `OrderedDict([('id', 1)])`, once its tuples are arrays.
_PAIR = re.compile(rf"\[({_HOLE}),((?:[^\[\]]++|\[[^\[\]]*+\])*+)\]")
_PAIRS = re.compile(rf"\[(?:{_PAIR.pattern}[,\s]*+)++\]")
_RECORD = re.compile(r"<Record ([^<>]*+)>")
_SET = re.compile(r"\{(\s*+[^{}:\[\]]++)\}")
_BARE_KEY = re.compile(r"([{,]\s*+)([\w$.-]++)(?=\s*:)")
_TRAILING_COMMA = re.compile(r",(?=\s*[\]}])")
_ELLIPSIS = re.compile(r",\s*\.\.\.(?: \d+ more items?)?(?=\s*[,\]}])")
_BRACKET = re.compile(r"[\[\]{}()]")
_CLOSERS = {"[": "]", "{": "}", "(": ")"}


class Rewritten(NamedTuple):
    json: bytes  # not yet checked
    form: str
    problem: str  # what was wrong with it
    is_cut: bool  # it stopped in the middle, and what was incomplete is left out


def as_json(data: bytes, first_line: int = 1) -> Rewritten:
    pieces = _TOKEN.split(decode(data).replace(_HOLE, ""))
    if len(pieces) > 1 and not _WHOLE_TOKEN.fullmatch(pieces[-2]):
        pieces[-3:] = ["".join(pieces[-3:])]
    tokens = pieces[1::2]
    frame = _HOLE.join(pieces[::2])
    has_python_token = any(token[0] != '"' for token in tokens[:_JUDGED_TOKENS])
    is_python = has_python_token or bool(_PYTHON_WORD.search(frame, 0, _JUDGED_CHARS))
    frame, is_cut = _closed(frame, tokens)
    problem = "" if is_python else _trailing_comma(frame, first_line)
    if ellipsis := _ELLIPSIS.search(frame):
        problem = f"The data is partial: it has {ellipsis[0].lstrip(',').strip()!r} in place of some items"
        frame = _ELLIPSIS.sub("", frame)
    between = _rewritten_frame(frame).split(_HOLE)
    pieces = [""] * (2 * len(between) - 1)
    pieces[::2] = between
    pieces[1::2] = map(_Tokens().__getitem__, tokens[: len(between) - 1])
    form = "Python literal" if is_python else "JSON"
    return Rewritten("".join(pieces).encode("utf-8", "backslashreplace"), form, problem, is_cut)


def _trailing_comma(frame: str, first_line: int) -> str:
    comma = _TRAILING_COMMA.search(frame)
    if not comma:
        return ""
    line = first_line + frame.count("\n", 0, comma.start())
    return f"The JSON has a trailing comma at line {line}, which was ignored"


def _rewritten_frame(frame: str) -> str:
    """The text between the tokens, as JSON."""
    if "<Record " in frame:  # asyncpg's rows
        frame = _RECORD.sub(lambda record: "(" + re.sub(r" (?=\w+=)", ", ", record[1]) + ")", frame)
    has_words = bool(re.search("[A-Za-z]", frame))
    if has_words:
        frame = _WRAPPED_STRING.sub(_HOLE, frame)
    if "{" in frame:
        frame = _SET.sub(r"[\1]", frame)
    frame = _without_calls(frame) if has_words else frame.replace("(", "[").replace(")", "]")
    if frame.count(":") > frame.count(_HOLE + ":"):
        frame = _BARE_KEY.sub(r'\1"\2"', frame)
    if has_words:
        frame = _WORD.sub(lambda word: _WORDS[word[0]] if frame[word.start() - 1] != '"' else word[0], frame)
    return _TRAILING_COMMA.sub("", frame)


def _without_calls(frame: str) -> str:
    """Tuples become arrays, `Row(a=1)` an object, and `int64(5)` its argument. The innermost go first."""

    def rewrite(call: re.Match[str]) -> str:
        name, inside = call.groups()
        if _KEYWORD.match(inside.lstrip()):
            return "{" + _KEYWORD.sub(r'"\1":', inside) + "}"
        if name and name.endswith(("Dict", "DictRow")) and _PAIRS.fullmatch(inside):
            return "{" + _PAIR.sub(r"\1:\2", inside[1:-1]) + "}"
        is_one_value = inside.lstrip()[:1] in ("[", "{") or (inside.strip() and "," not in inside)
        return inside if name and is_one_value else f"[{inside}]"

    for _ in range(_MOST_NESTING):
        if "(" not in frame:
            break
        frame = _CALL.sub(rewrite, frame)
    return frame


def _closed(frame: str, tokens: list[str]) -> tuple[str, bool]:
    """A value that was cut off, without its incomplete end and with its brackets closed."""
    quote = re.search("[\"']", frame)  # any that is left opens a string that never ends
    if not quote and sum(map(frame.count, _CLOSERS)) <= sum(map(frame.count, _CLOSERS.values())):
        return frame, False
    if quote and "\n" in frame[quote.start() :].rstrip():
        raise ValueError("a string is not closed on its line")
    frame, rest = (frame[: quote.start()], frame[quote.start() :]) if quote else (frame, "")
    stack = _open_brackets(frame)
    kept = next((depth for depth, each in enumerate(stack) if each.mark == "[" and each.last_item_end), None)
    if kept is not None:
        frame, stack = frame[: stack[kept].last_item_end], stack[: kept + 1]
    elif rest and frame.rstrip().endswith(":"):  # the string may be all the data there is
        del tokens[frame.count(_HOLE) :]
        tokens.append(re.sub(r"(?<!\\)((?:\\\\)*)\\(?:u[0-9a-fA-F]{0,3})?$", r"\1", rest.partition("\n")[0]) + rest[0])
        frame += _HOLE
    elif stack:
        frame = frame[: max(frame.rfind(",", stack[-1].start), stack[-1].start + 1)]
    return frame + "".join(_CLOSERS[each.mark] for each in reversed(stack)), True


class _Open:
    def __init__(self, mark: str, start: int) -> None:
        self.mark = mark
        self.start = start
        self.last_item_end = 0  # of the last array, object or tuple that is whole inside it


def _open_brackets(frame: str) -> list[_Open]:
    stack: list[_Open] = []
    for bracket in _BRACKET.finditer(frame):
        if bracket[0] in _CLOSERS:
            stack.append(_Open(bracket[0], bracket.start()))
        elif stack:
            stack.pop()
            if stack:
                stack[-1].last_item_end = bracket.end()
    return stack


class _Tokens(dict[str, str]):
    """Each token as a JSON string. Keys recur in every record, so they are remembered."""

    def __missing__(self, token: str) -> str:
        if token.startswith("Timestamp('"):  # pandas adds the zone's name, which the offset makes needless
            written = json.dumps(token.split("'")[1])
        elif token[0] not in "\"'":
            written = json.dumps(_moment(token) if token[0] == "d" else token)
        elif "\n" not in token and (token[0] == '"' or '"' not in token) and "\\" not in token:
            written = f'"{token[1:-1]}"'
        else:
            written = json.dumps(_unescaped(token))
        self[token] = written
        return written


def _unescaped(token: str) -> str:
    if token[0] == '"' and "\n" not in token:
        try:
            return str(json.loads(token, strict=False))
        except ValueError:
            pass
    try:
        with warnings.catch_warnings(action="ignore"):  # of an unknown escape, which then stays as it is
            return str(ast.literal_eval(f"({token})"))
    except (ValueError, SyntaxError):
        return token[1:-1]


def _moment(token: str) -> str:
    """`datetime.date(2024, 1, 2)` as 2024-01-02. One in a named zone keeps its own clock time."""
    kind, _, arguments = token.removeprefix("datetime.").partition("(")
    plain, _, zone = arguments.partition("tzinfo=")
    try:
        if kind == "timedelta":
            return str(_duration(arguments))
        numbers = [int(number) for number in re.findall(r"(?<![=\w])\d+", plain)]
        moment = {"date": date, "datetime": datetime, "time": time}[kind](*numbers)
        if re.search(r"(?i)\butc\b|tzutc", zone):
            moment = moment.replace(tzinfo=timezone(timedelta()))
        elif "timedelta(" in zone:
            moment = moment.replace(tzinfo=timezone(_duration(zone)))
    except (KeyError, TypeError, ValueError, OverflowError):
        return token
    return str(moment.isoformat())


def _duration(arguments: str) -> timedelta:
    return timedelta(**{unit: int(n) for unit, n in re.findall(r"\b(days|seconds|microseconds)=(-?\d+)", arguments)})
