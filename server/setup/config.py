"""A host's config file, edited in place so that its comments, order and spacing stay."""

import json
import re
import time
from codecs import BOM_UTF8
from pathlib import Path

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup.editor import ConfigEditor
from ctxledger.server.setup.hosts import HOSTS
from ctxledger.server.setup.json_editor import JsonEditor
from ctxledger.server.setup.toml_editor import TomlEditor

BOM_FIX = "Save it as UTF-8 without a BOM."
_WRITE_SECONDS = 0.5  # a file that is younger than this may be only half written


def read_if_exists(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def read_config(path: Path, *, toml: bool) -> tuple[bytes | None, ConfigEditor]:
    """The file's bytes and an editor for them. It waits for a host that is in the middle of writing."""
    while True:
        data = read_if_exists(path)
        try:
            return data, parse_config(path, data or b"", toml=toml)
        except LedgerError:
            if abs(time.time() - path.stat().st_mtime) < _WRITE_SECONDS:
                time.sleep(_WRITE_SECONDS)
            if read_if_exists(path) == data:
                raise


def bom_problem(host: str, path: Path, data: bytes | None) -> str | None:
    if HOSTS[host].rejects_bom and data and data.startswith(BOM_UTF8):
        return f"{host} cannot read {path}, because it starts with a byte order mark (BOM)."
    return None


def parse_config(path: Path, data: bytes, *, toml: bool) -> ConfigEditor:
    """An editor for `data`. `path` is only for errors."""
    try:
        data.decode()
        config: ConfigEditor = TomlEditor(data) if toml else JsonEditor(data)
        if not isinstance(config.value, dict):
            raise LedgerError(f"{path}:1: expected an object at the top. The file was left as it is.")
    except UnicodeError:
        raise LedgerError(f"{path} is not UTF-8. The file was left as it is.") from None
    except (ValueError, RecursionError) as error:
        line, reason = _locate(error)
        raise LedgerError(f"{path}:{line}: cannot be parsed: {reason}. The file was left as it is.") from None
    return config


def _locate(error: Exception) -> tuple[int, str]:
    if isinstance(error, json.JSONDecodeError):
        return error.lineno, error.msg
    # tomllib has the line only in its message. What it goes on to quote from the file may be a secret.
    line = re.search(r"\(at line (\d+)", str(error))
    return int(line[1]) if line else 1, re.split(r" \(", str(error))[0]
