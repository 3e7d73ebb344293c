"""What callers pass, as JSON: the SDKs' objects, and the order of keys."""

import json
import re
from collections.abc import Iterable
from dataclasses import is_dataclass
from typing import Any, Protocol

import msgspec

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.text.jsonvalues import Json

# The model reads what is under these keys as it stands, and writes a call's arguments in its schema's order.
_ORDERED = frozenset(
    {"input", "args", "arguments", "response", "input_examples", "schema", "parameters"}
    | {"inputSchema", "input_schema", "output_schema", "parametersJsonSchema", "parameters_json_schema"}
    | {"responseJsonSchema", "response_json_schema"}
)


class SdkObject(Protocol):
    """A message, block, tool or usage of a provider's SDK."""

    def model_dump(self) -> dict[str, Any]: ...


def _dump_model(model: Any) -> Json:
    """An SDK's object as that SDK would send it. All three are built on pydantic."""
    if not hasattr(model, "model_dump"):
        raise TypeError(f"a {type(model).__name__} is not JSON")
    unsent = getattr(model, "__api_exclude__", None)  # what the SDK parsed for the caller
    fields: Json = model.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=unsent, warnings=False)
    return fields


_encode_sorted = msgspec.json.Encoder(order="sorted", enc_hook=_dump_model).encode
_encode = msgspec.json.Encoder(enc_hook=_dump_model).encode


def canonical_json(value: Any) -> bytes:
    """The same bytes for the same value, whatever the order of its keys."""
    try:
        return _encode_sorted(value)
    except UnicodeError:
        return _repaired(value, sort_keys=True)


def ordered_json(value: Any) -> bytes:
    """With the keys in the order in which they were given."""
    try:
        return _encode(value)
    except UnicodeError:
        return _repaired(value, sort_keys=False)


def _repaired(value: Any, *, sort_keys: bool) -> bytes:
    text = json.dumps(value, sort_keys=sort_keys, ensure_ascii=False, default=_dump_model)
    encode = _encode_sorted if sort_keys else _encode  # which write NaN as null, where `json` writes what is not JSON
    return encode(json.loads(without_surrogates(text)))


def without_surrogates(text: str) -> str:
    """Model APIs reject lone surrogates."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def in_sending_order(value: Any) -> Any:
    """With its keys sorted, except inside schemas, arguments and results."""
    if isinstance(value, list):
        return [in_sending_order(item) for item in value]
    if isinstance(value, dict):
        return {key: value[key] if key in _ORDERED else in_sending_order(value[key]) for key in sorted(value)}
    return value


def plain_arguments(arguments: Json) -> Json:
    """The arguments of `assemble_context` with dicts in place of the SDKs' objects."""
    plain = {}
    for name, value in arguments.items():
        try:
            plain[name] = _plain_items(value) if isinstance(value, list | tuple) else _plain(value)
        except (TypeError, ValueError) as error:
            raise LedgerError(f"{name} cannot be written as JSON: {error}.") from None
    system = plain.get("system")
    if isinstance(system, dict) and "parts" in system:  # Gemini's systemInstruction
        plain["system"] = system["parts"]
    return plain


def _plain_items(items: Iterable[Any]) -> list[Any]:
    return [item if isinstance(item, dict) else _plain(item) for item in items]


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        # A field that has its default is left out, but these say what the object is.
        kinds = {name: kind for name in ("type", "role") if isinstance(kind := getattr(value, name, None), str)}
        return kinds | _dump_model(value)
    return msgspec.to_builtins(value, enc_hook=_dump_model) if is_dataclass(value) else value
