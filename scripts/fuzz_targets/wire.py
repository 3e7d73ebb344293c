"""JSON as it arrives, against Python's own parser, and the masking of secrets in what is shown."""

import json
from contextlib import suppress
from typing import Any

from ctxledger.server.wire.lines import Line
from ctxledger.server.wire.parsing import as_valid_json, envelopes, is_message, load_whole, reply_id, salvage
from ctxledger.tools.text import jsonspan
from ctxledger.tools.text.jsonlines import InvalidJsonError, salvage_values
from ctxledger.tools.text.masking import MASK, masked, without_keys
from ctxledger.tools.text.unicode import decode
from fuzz_targets import target
from fuzz_targets.common import NOT_JSON, ROW, as_text, json_or_not

_LONGEST_NUMBER = 40  # bytes, below the shrunken `_NEAR`
_SECRET = "Zq7Zq7"
_NAMED_SECRETS = (
    f"password={_SECRET}",
    f'"api_key": "two {_SECRET}"',
    f"Authorization: Basic {_SECRET}",
    f"Cookie: a=1; b={_SECRET}",
    f"bearer {_SECRET}",
    f"--token {_SECRET}",
    f"https://me:{_SECRET}@host",
    f"https://host/?q={_SECRET}",
    f"ghp_{_SECRET}",
)


@target(f"[{ROW}, {ROW}, {ROW}, {ROW}]", r'{"a": "\ud83d\ude00 中 \\", "b": [[], {}, "]", -1e5, NaN]}')
def walker(data: bytes) -> None:
    """Walking valid JSON gives what `json.loads` gives. The chunks are shrunk so that short inputs cross them."""
    jsonspan.CHUNK, jsonspan._NEAR, jsonspan._WALK_DEPTH = 64, 48, len(data) % 4
    jsonspan._SHORT_CONTAINER = len(data) % 2  # or a short input would skip the walker
    jsonspan._WINDOW, jsonspan._LARGE_VALUE, jsonspan._LOADED_AT_ONCE = 768, 16, 16
    expected = json_or_not(data)
    try:
        span = jsonspan.ByteSource.of(data).value()
        walked = _walked(span)
    except ValueError:
        assert expected is NOT_JSON or any(len(token) > _LONGEST_NUMBER for token in data.split(b","))
        return
    except RecursionError:  # of `_walked`
        return
    if expected is not NOT_JSON:
        assert repr(walked) == repr(span.load()) == repr(expected)
        assert span.end == len(data.rstrip())
        if isinstance(expected, list):
            assert repr(list(span.values())) == repr(expected)
            assert span.length == len(expected)


def _walked(span: jsonspan.Span) -> Any:
    if span.kind == b"{":
        return {key: _walked(value) for key, value in span.members()}
    if span.kind == b"[":
        return [_walked(item) for item in span.items()]
    return decode(b"".join(span.text())) if span.kind == b'"' else span.load()


@target(
    f'{{"jsonrpc":"2.0","id":1,"result":{ROW}}}\n',
    '[{"method":"a","params":{}},{"error":{"code":1},"id":"x"}]\n',
    'ready{"id":2,"result":{"a":"cut{"jsonrpc":"2.0","id":3,"result":{}}\n',
)
def messages(data: bytes) -> None:
    """A valid message is read as it is, and whatever is passed on from a broken line is valid JSON."""
    line, expected = Line(data), json_or_not(data)
    reply_id(line)
    if rest := salvage(line):
        assert data.endswith(rest.data)
    if is_message(expected):
        assert repr([load_whole(message) for message in envelopes(line)]) == repr([expected])
    passed_on = []
    with suppress(ValueError):
        passed_on = [as_valid_json(message) for message in envelopes(line)]
    for message in passed_on:
        json.loads(b"".join(jsonspan.serialise(message)).decode())


@target(f'{ROW}\n{{"cut": \n{ROW}\n{{\n "a": 1\n}}\n[{ROW}]', f"{ROW}\n{ROW}")
def json_records(data: bytes) -> None:
    """Records come in the order of their lines, and lines that are all objects are all read."""
    text = as_text(data)
    records = list(salvage_values(text, "log"))
    numbers = [number for number, _ in records]
    assert numbers == sorted(numbers)
    lines = [json_or_not(line) for line in text.split("\n")]
    if all(isinstance(line, dict) for line in lines):
        assert repr(records) == repr(list(enumerate(lines, 1)))
    for number, record in records:
        assert 1 <= number <= len(lines)
        assert not isinstance(record, InvalidJsonError) or str(record).startswith("log:")


@target('failed: "auth": "a\\" | --key', "me:p@db:1433;user=sa|/v1?a=${B}&c", "Bearer ${env:KEY}|[::1]:80/mcp#x")
def masking(data: bytes) -> None:
    """A planted secret is hidden whatever surrounds it, and masking adds nothing to a text but the mask."""
    text = as_text(data)
    if _SECRET in text:
        return
    before, _, after = text.partition("|")
    named = _NAMED_SECRETS[len(data) % len(_NAMED_SECRETS)]
    assert _SECRET not in without_keys(f"{before} {named} {after}")
    assert all(piece in text for piece in without_keys(text).split(MASK) if "*" not in piece)

    value = f"{before}{_SECRET}!{after}"  # with that mark, the secret cannot be the name of a variable or a host
    urls = [f"db://{before}{mark}{_SECRET}!{after}" for mark in ("", ":", "/", ";password=")]
    urls += [f"db://me:{_SECRET}@{text}", f"db://host?password={before}{_SECRET}"]
    settings = {"args": [value, f"--db={value}", *urls], "env": {"KEY": value}, "token": value, "url": urls[0]}
    assert _SECRET not in repr(masked(settings))
