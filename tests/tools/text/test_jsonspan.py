import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxledger.tools.text import jsonspan
from ctxledger.tools.text.jsonnesting import nests_deeper
from ctxledger.tools.text.jsonspan import ByteSource, serialise
from ctxledger.tools.text.unicode import decode

TEXT = st.text('a"\\\n[]{},:u中😀\ud800 ', max_size=90)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=30,
)


def rebuild(span):
    if span.kind == b"{":
        return {key: rebuild(value) for key, value in span.members()}
    if span.kind == b"[":
        items = [rebuild(item) for item in span.items()]
        assert span.length == len(items)
        return items
    return decode(b"".join(span.text())) if span.kind == b'"' else span.load()


@given(st.lists(VALUES, max_size=8), st.booleans(), st.sampled_from([None, 1]), st.integers(24, 200), st.integers(0, 3))
def test_the_streaming_reader_agrees_with_the_standard_parser(value, ascii, indent, chunk, depth):
    data = json.dumps(value * 3, ensure_ascii=ascii, indent=indent).encode("utf-8", "backslashreplace")
    with pytest.MonkeyPatch.context() as patch:
        # Small sizes, so that small values take the paths that large ones do.
        sizes = {"CHUNK": chunk, "_NEAR": 64, "_WINDOW": 256, "_LARGE_VALUE": chunk // 4, "_LOADED_AT_ONCE": chunk}
        for name, size in (sizes | {"_WALK_DEPTH": depth, "_WALK_MEMBERS": 2, "_SHORT_CONTAINER": chunk % 2}).items():
            patch.setattr(jsonspan, name, size)
        span = ByteSource.of(data + b' "]').value()
        assert span.end == len(data)
        assert rebuild(span) == json.loads(data)
        assert list(span.values()) == json.loads(data)
        assert b"".join(serialise(span)) == data


@given(VALUES)
def test_plain_values_are_serialised_as_the_standard_library_does(value):
    assert b"".join(serialise(value)) == json.dumps(value, separators=(",", ":")).encode()


@pytest.mark.parametrize(("most", "expected"), [(2, True), (3, False)])
def test_nesting_is_counted_across_chunks_and_not_inside_strings(most, expected):
    assert nests_deeper([b'[["[[', b'\\"[[",', b"{}]]"], most) is expected


def test_deep_nesting_is_measured_without_recursion():
    data = b"[" * 100_000 + b"]" * 100_000
    assert ByteSource.of(data + b"]").value().end == len(data)


@pytest.mark.parametrize("data", [b"", b'{"a":', b'["a', b'["a\\', b"[1,]", b'{"a" 1}', b"[" * 99, b'"\xe4'])
def test_malformed_json_is_an_error(data):
    with pytest.raises(ValueError):
        rebuild(ByteSource.of(data).value())


def test_a_number_that_is_too_long_to_walk_is_refused_and_not_cut():
    with pytest.raises(ValueError, match="digits"):
        ByteSource.of(b"1." + b"0" * 5000 + b"e9").value().load()


def test_a_strings_text_keeps_bytes_that_are_not_utf8(monkeypatch):
    monkeypatch.setattr(jsonspan, "CHUNK", 25)
    span = ByteSource.of(b'"%b"' % (b"caf\xe9\\n\\u00e9\xff\xfe\\ud800\t\xe4\xb8\xad" * 30)).value()
    assert b"".join(span.text()) == b"caf\xe9\n\xc3\xa9\xff\xfe\xed\xa0\x80\t\xe4\xb8\xad" * 30
