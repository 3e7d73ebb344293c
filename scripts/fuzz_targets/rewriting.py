"""Text that is rewritten, and must still say the same: repacking, and Python or YAML as JSON."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

import yaml
from support.unpacking import spelled, unpacked

from ctxledger.tools.spill.formats.literals import as_json
from ctxledger.tools.spill.formats.yaml_json import yaml_as_json
from ctxledger.tools.spill.repack.data import repack_data
from ctxledger.tools.spill.repack.forms import repack
from ctxledger.tools.spill.repack.padding import repack_padding
from ctxledger.tools.spill.repack.records import NESTED
from ctxledger.tools.spill.repack.snapshot import repack_snapshot
from fuzz_targets import target
from fuzz_targets.common import NOT_JSON, ROW, as_text, json_or_not

_ORDERS = [{"id": id, "currency": "EUR", "customer_name": "中", "total": {"net": id / 2, "tax": 0}} for id in range(5)]


def _strings_opened(value: Any) -> Any:
    """One form for JSON inside a string, whether or not it was taken out of it."""
    if isinstance(value, str) and value.startswith(("[", "{")) and json_or_not(value) is not NOT_JSON:
        return {NESTED: _strings_opened(spelled(value))}
    if isinstance(value, dict):
        return {key: _strings_opened(item) for key, item in value.items()}
    return [_strings_opened(item) for item in value] if isinstance(value, list) else value


@target(json.dumps(_ORDERS), json.dumps({"a": json.dumps(_ORDERS)}), f"[{ROW}, {ROW}, {ROW}, {ROW}]", takes_json=True)
def repacked_json(data: bytes) -> None:
    """A reader that knows only what the keys say gets every value back, spelt as it was."""
    text = as_text(data)
    packed = repack_data(text)
    if packed != text and json_or_not(text) is not NOT_JSON:
        assert _strings_opened(unpacked(spelled(packed))) == _strings_opened(spelled(text))


@target(
    "| a    |   b |\n|------|----:|\n| x \\| |   1 |\n|   y  | 2.5 |\n",
    '- list [ref=e1]:\n  - link "a" [ref=e2] [cursor=pointer]:\n    - text: b\n',
    f"Rows: {_ORDERS!r}",
    json.dumps(_ORDERS, indent=1)[:-30],
)
def repacked_text(data: bytes) -> None:
    """Tables lose only padding, and snapshots only their marks."""
    text = as_text(data)
    repack(text)
    padding, marks = re.compile("[ -]"), re.compile(r"ref=|cursor=|[\[\] -]")
    assert padding.sub("", repack_padding(text)) == padding.sub("", text)
    assert marks.sub("", repack_snapshot(text)) == marks.sub("", text)


@target(
    r"[{'a': None, 'b': (1, 'x\n'), 'c': -1.5e-07}, {'a': True, 'b': (), 'c': " + '"it\'s"}]',
    "[Row(a=Decimal('1.5'), b=datetime.date(2024, 1, 2)), <Record a=1>, OrderedDict([('id', 1)]), {a: undefined,}, ...",
)
def python_literals(data: bytes) -> None:
    """What `repr` writes of plain data becomes the JSON that `json.dumps` writes of it."""
    with suppress(ValueError):
        as_json(data)
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(as_text(data))
        expected = json.loads(json.dumps(value, allow_nan=False))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return
    has_word_as_key = re.search("(?:None|True|False):", repr(value))  # which keeps Python's spelling
    if isinstance(value, list | dict) and not has_word_as_key:
        assert json.dumps(json_or_not(as_json(repr(value).encode()).json), default=repr) == json.dumps(expected)


@target("items:\n- &a {id: 1, n: 'x'}\n- <<: *a\n  t: |\n    two\n    lines\n---\n- \"\\u4e2d\"\n- ~\n")
def yaml_values(data: bytes) -> None:
    """A string that PyYAML wrote comes back as it was. Any other input is rewritten or refused."""
    text = as_text(data)
    if text.replace("\n", "").isprintable():
        value = {"items": [{"text": f"a {text}"}]}
        assert json.loads(yaml_as_json(yaml.safe_dump(value, allow_unicode=True).encode()).json) == value
    with suppress(ValueError):
        yaml_as_json(data)
