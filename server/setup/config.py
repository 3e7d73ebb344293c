"""A host's config file, edited in place so that its comments, order and spacing stay."""

import json
import re
import tomllib
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, Protocol

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.text.jsonspan import Source, Span

Keys = tuple[str | int, ...]
_BOM = b"\xef\xbb\xbf"
_STRING = rb'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rb"(%b)|//[^\r\n]*|/\*.*?\*/|\A%b" % (_STRING, _BOM), re.S)
_TRAILING_COMMA = re.compile(rb"(%b)|,(?=\s*[\]}])" % _STRING)


class Config(Protocol):
    @property
    def data(self) -> bytes: ...

    @property
    def value(self) -> dict[str, Any]: ...

    def set(self, keys: Keys, value: Any) -> None:
        """Replace a value, or add it to an object that exists."""

    def insert_first(self, keys: Keys, value: Any) -> None: ...

    def delete(self, keys: Keys) -> None: ...


def read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def parse_config(path: Path, data: bytes, *, toml: bool) -> Config:
    try:
        data.decode()
        config: Config = _Toml(data) if toml else _Json(data)
        if not isinstance(config.value, dict):
            raise LedgerError(f"{path}:1: expected an object at the top. The file was left as it is.")
    except UnicodeError:
        raise LedgerError(f"{path} is not UTF-8. The file was left as it is.") from None
    except (ValueError, TOMLKitError, RecursionError) as error:
        line = getattr(error, "lineno", None) or getattr(error, "line", 1)
        raise LedgerError(
            f"{path}:{line}: cannot be parsed: {getattr(error, 'msg', error)}. The file was left as it is."
        ) from None
    return config


class _Toml:
    def __init__(self, data: bytes) -> None:
        self._bom, self._crlf = _BOM * data.startswith(_BOM), b"\r\n" in data
        self._document: Any = tomlkit.parse(data.decode("utf-8-sig"))

    @property
    def data(self) -> bytes:
        text = tomlkit.dumps(self._document)
        if not self._is_faithful():
            raise LedgerError(
                "This TOML layout cannot be edited safely. Put each server in a [mcp_servers.NAME] table."
            )
        return self._bom + (re.sub(r"\r?\n", "\r\n", text) if self._crlf else text).encode()

    @property
    def value(self) -> dict[str, Any]:
        return dict(self._document.unwrap())

    def set(self, keys: Keys, value: Any) -> None:
        parent = reduce(getitem, keys[:-1], self._document)
        before = tomlkit.dumps(self._document)
        parent[keys[-1]] = tomlkit.table(is_super_table=True) if value == {} else value
        if value and isinstance(value, dict) and not self._is_faithful():
            # Among dotted keys, a new table would swallow the lines after it.
            (inline := tomlkit.inline_table()).update(value)
            self._document = tomlkit.parse(f"{'.'.join(map(str, keys))} = {inline.as_string()}\n{before}")

    def _is_faithful(self) -> bool:
        """Whether the text still says what the document holds."""
        try:
            return tomllib.loads(tomlkit.dumps(self._document)) | self._emptied() == self.value
        except tomllib.TOMLDecodeError:
            return False

    def _emptied(self) -> dict[str, Any]:
        return {key: value for key, value in self.value.items() if value == {}}

    def insert_first(self, keys: Keys, value: Any) -> None:
        reduce(getitem, keys, self._document).insert(0, value)

    def delete(self, keys: Keys) -> None:
        del reduce(getitem, keys[:-1], self._document)[keys[-1]]


class _Json:
    """JSON with comments and trailing commas. Positions come from a copy in which those are blanked out."""

    def __init__(self, data: bytes) -> None:
        self._newline = b"\r\n" if b"\r\n" in data else b"\n"
        indent = re.search(rb'\n([ \t]+)"', data)
        self._indent = indent[1].decode() if indent else "  "
        self.data = data
        if not self._uncommented.strip():
            self.data += self._newline * bool(data.strip()) + b"{}" + self._newline

    @property
    def _uncommented(self) -> bytes:
        return _COMMENT.sub(_blank, self.data)

    @property
    def _plain(self) -> bytes:
        return _TRAILING_COMMA.sub(_blank, self._uncommented)

    @property
    def value(self) -> Any:
        return json.loads(self._plain.decode())

    def set(self, keys: Keys, value: Any) -> None:
        parent = self._find(keys[:-1])
        members = dict(parent.members())
        if old := members.get(str(keys[-1])):
            self._splice(old.start, old.end, self._render(value, self._margin(old.start)))
            return
        last = list(members.values())[-1] if members else None
        inline = last is not None and b"\n" not in self.data[parent.start : parent.end]
        margin = self._margin(last.start) if last else self._margin(parent.start) + self._indent.encode()
        text = self._render(keys[-1], b"") + b": " + self._render(value, None if inline else margin)
        # After any comment that ends the last member's line.
        at = len(self.data[: parent.end - 1].rstrip())
        closing = b"" if last or b"\n" in self.data[at : parent.end] else self._newline + self._margin(parent.start)
        has_comma = last is not None and b"," in self._uncommented[last.end : parent.end]
        self._splice(at, at, (b" " if inline else self._newline + margin) + text + b"," * has_comma + closing)
        if last and not has_comma:
            self._splice(last.end, last.end, b",")

    def insert_first(self, keys: Keys, value: Any) -> None:
        array = self._find(keys)
        first = next(array.items(), None)
        broken = first is not None and b"\n" in self.data[array.start : first.start]
        margin = self._margin(first.start) if first and broken else None
        text = self._render(value, margin) + b"," * (first is not None)
        gap = self._newline + margin if margin is not None else b""
        self._splice(array.start + 1, array.start + 1, gap + text + b" " * (first is not None and not broken))

    def delete(self, keys: Keys) -> None:
        parent, value = self._find(keys[:-1]), self._find(keys)
        plain = self._uncommented
        siblings = parent.items() if isinstance(keys[-1], int) else (each for _, each in parent.members())
        before = max((each.end for each in siblings if each.start < value.start), default=parent.start + 1)
        start = before + len(plain[before:]) - len(plain[before:].lstrip(b", \t\r\n"))
        # With the space in front of it, unless a comment on the line before needs its line end.
        start = len(self.data[:start].rstrip()) if plain[value.end :].lstrip(b" \t,")[:1] in b"\r\n" else start
        following = re.match(rb"\s*,", plain[value.end :])
        if following:
            comma = value.end + following.end() - 1
            self._splice(
                comma,
                comma + 1 + (self.data[comma + 1 : comma + 2] == b" " and self.data[start : start + 1].strip() != b""),
                b"",
            )
        self._splice(start if following else len(self.data[:start].rstrip(b" \t")), value.end, b"")
        if not following and (comma := plain.find(b",", before, start)) >= 0:
            self._splice(comma, comma + 1, b"")

    def _find(self, keys: Keys) -> Span:
        span = Source.of(self._plain).value()
        for key in keys:
            span = list(span.items())[key] if isinstance(key, int) else dict(span.members())[key]
        return span

    def _margin(self, position: int) -> bytes:
        line = self.data[self.data.rfind(b"\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(b" \t"))]

    def _render(self, value: Any, margin: bytes | None) -> bytes:
        text = json.dumps(value, ensure_ascii=False, indent=None if margin is None else self._indent)
        return text.encode("utf-8", "backslashreplace").replace(b"\n", self._newline + (margin or b""))

    def _splice(self, start: int, end: int, text: bytes) -> None:
        self.data = self.data[:start] + text + self.data[end:]


def _blank(match: re.Match[bytes]) -> bytes:
    return match[1] or re.sub(rb"[^\r\n]", b" ", match[0])
