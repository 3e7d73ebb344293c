"""Edit TOML through tomlkit, and check that what it writes still means the same."""

import re
import tomllib
from codecs import BOM_UTF8
from typing import Any

import tomlkit

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup.editor import KeyPath


class TomlEditor:
    def __init__(self, data: bytes) -> None:
        self._encoding = "utf-8-sig" if data.startswith(BOM_UTF8) else "utf-8"
        self._has_crlf = b"\r\n" in data
        self._document = tomlkit.parse(data.decode(self._encoding))

    @property
    def data(self) -> bytes:
        if not self._is_faithful():
            raise LedgerError(
                "This TOML layout cannot be edited safely. Put each server in a [mcp_servers.NAME] table."
            )
        text = tomlkit.dumps(self._document)
        if self._has_crlf:
            text = re.sub(r"\r?\n", "\r\n", text)
        return text.encode(self._encoding)

    @property
    def value(self) -> dict[str, Any]:
        return dict(self._document.unwrap())

    def set(self, keys: KeyPath, value: Any) -> None:
        parent = self._find(keys[:-1])
        if value == {}:
            parent[keys[-1]] = tomlkit.table(is_super_table=True)  # which gets no header line of its own
            return
        before = tomlkit.dumps(self._document)
        parent[keys[-1]] = value
        if isinstance(value, dict) and not self._is_faithful():
            # Among dotted keys, a new table would swallow the lines after it.
            inline = tomlkit.inline_table()
            inline.update(value)
            dotted_key = ".".join(map(str, keys))
            self._document = tomlkit.parse(f"{dotted_key} = {inline.as_string()}\n{before}")

    def insert_first(self, keys: KeyPath, value: Any) -> None:
        self._find(keys).insert(0, value)

    def delete(self, keys: KeyPath) -> None:
        del self._find(keys[:-1])[keys[-1]]

    def _find(self, keys: KeyPath) -> Any:
        item: Any = self._document
        for key in keys:
            item = item[key]
        return item

    def _is_faithful(self) -> bool:
        """Whether the text still says what the document holds. An empty table may have no text."""
        held = self.value
        empty_tables = {key: value for key, value in held.items() if value == {}}
        try:
            return tomllib.loads(tomlkit.dumps(self._document)) | empty_tables == held
        except tomllib.TOMLDecodeError:
            return False
