"""Check arguments against an upstream's JSON Schema, which is not trusted."""

from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from ctxledger.tools.text.jsonvalues import Json


def first_problem(schema: Json, arguments: Json) -> str:
    try:
        # An empty registry fetches no $ref.
        checker = _without_patterns(validators.validator_for(schema, Draft202012Validator))(schema, registry=Registry())
        error = None if "patternProperties" in str(schema) else best_match(checker.iter_errors(arguments))
    except Exception:  # the schema itself is broken
        return ""
    return f"{error.json_path.replace('$', 'arguments', 1)}: {error.message}" if error else ""


@cache
def _without_patterns(validator: Any) -> Any:
    """Python's regular expressions differ from JavaScript's, and a bad one could stall the server."""
    return validators.extend(validator, {"pattern": lambda *_: None})  # type: ignore[no-untyped-call]
