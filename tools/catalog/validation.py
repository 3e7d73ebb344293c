"""Check arguments against an upstream's JSON Schema, which is not trusted."""

from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from ctxledger.tools.text.jsonvalues import Json


def first_problem(schema: Json, arguments: Json) -> str:
    """What is wrong with the arguments; empty if nothing is, or if the schema cannot be checked."""
    try:
        if "patternProperties" in str(schema):  # other keywords depend on its patterns, which are not run
            return ""
        validator = _without_patterns(validators.validator_for(schema, Draft202012Validator))
        checker = validator(schema, registry=Registry())  # an empty registry fetches no $ref
        error = best_match(checker.iter_errors(arguments))
    except Exception:  # the schema itself is broken
        return ""
    if error is None:
        return ""
    return f"arguments{error.json_path.removeprefix('$')}: {error.message}"


@cache
def _without_patterns(validator: Any) -> Any:
    """Python's regular expressions differ from JavaScript's, and a bad one could stall the server."""
    return validators.extend(validator, {"pattern": lambda *_: None})  # type: ignore[no-untyped-call]
