"""A policy as YAML, and the policy's JSON Schema."""

import ast
from functools import cache
from inspect import getsource
from itertools import pairwise
from typing import Any

import msgspec
import yaml
from msgspec import inspect

from ctxledger.policies.chain import as_values
from ctxledger.policies.model import Policy
from ctxledger.policies.units import Quantity

_JSON_TYPES = {inspect.BoolType: "boolean", inspect.IntType: "integer", inspect.FloatType: "number"}
_EXTENDS = "The preset (`default` or `lean`) or the policy file that supplies every key which this file leaves out."


def to_values(policy: Policy) -> dict[str, Any]:
    """The policy as a person would write it."""
    return dict(_plain(policy))


def to_yaml(values: dict[str, Any]) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


def schema() -> dict[str, Any]:
    root = _schema(inspect.type_info(Policy))
    extends = {"type": "string", "description": _EXTENDS, "default": "default"}
    properties = {"extends": extends, **root["properties"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "properties": properties}


def _schema(kind: inspect.Type, default: Any = None) -> dict[str, Any]:
    """msgspec's own generator cannot write a default that is a size or a duration.

    A section's `default` may differ from its class's, as `assemble.anthropic` does.
    """
    match kind:
        case inspect.Metadata():
            return _schema(kind.type, default) | (kind.extra_json_schema or {})
        case inspect.UnionType():
            return _schema(kind.types[0], default)
        case inspect.ListType():
            return {"type": "array", "items": _schema(kind.item_type)}
        case inspect.DictType():
            return {"type": "object", "additionalProperties": _schema(kind.value_type)}
        case inspect.StructType():
            return {
                "type": "object",
                "description": kind.cls.__doc__,
                "properties": {
                    field.encode_name: _field_schema(field, default) | _description(kind.cls, field)
                    for field in kind.fields
                },
                "required": [field.encode_name for field in kind.fields if field.required],
                "additionalProperties": False,
            }
        case inspect.LiteralType():
            return {"enum": list(kind.values)}
        case inspect.CustomType(cls=quantity) if issubclass(quantity, Quantity) and "" in quantity.units:
            return {"type": ["integer", "string"]}  # it may be written without a unit
    return {"type": _JSON_TYPES.get(type(kind), "string")}


def _field_schema(field: inspect.Field, section: msgspec.Struct | None) -> dict[str, Any]:
    if section is not None:
        default = getattr(section, field.name)
    elif field.default_factory is not msgspec.NODEFAULT:
        default = field.default_factory()
    else:
        default = None if field.required else field.default
    described = _schema(field.type, default)
    if default is None or isinstance(default, msgspec.Struct):  # a section's defaults are given with its own keys
        return described
    return described | {"default": _plain(default)}


def _description(section: type, field: inspect.Field) -> dict[str, str]:
    """Empty for a key with no docstring. If that key is a section, its class's docstring describes it."""
    text = _key_docstrings(section).get(field.name)
    return {"description": text} if text else {}


@cache
def _key_docstrings(section: type) -> dict[str, str]:
    """By key. Python discards these strings, so they are read from the source."""
    definition = ast.parse(getsource(section)).body[0]
    docstrings = {}
    for statements in pairwise(ast.iter_child_nodes(definition)):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                docstrings[key] = " ".join(text.split())
    return docstrings


def _plain(value: Any) -> Any:
    return as_values(value, lambda leaf: leaf.human() if isinstance(leaf, Quantity) else leaf)
