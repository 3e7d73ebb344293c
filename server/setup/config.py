"""A host's config file, edited in place so that its comments, order and spacing stay."""

from pathlib import Path

from tomlkit.exceptions import TOMLKitError

from ctxledger.policies.errors import LedgerError
from ctxledger.server.setup.editor import ConfigEditor
from ctxledger.server.setup.json_editor import JsonEditor
from ctxledger.server.setup.toml_editor import TomlEditor


def read_if_exists(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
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
    except (ValueError, TOMLKitError, RecursionError) as error:
        line = getattr(error, "lineno", None) or getattr(error, "line", 1)  # as json and tomlkit name it
        reason = getattr(error, "msg", error)
        raise LedgerError(f"{path}:{line}: cannot be parsed: {reason}. The file was left as it is.") from None
    return config
