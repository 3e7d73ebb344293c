"""A tool, defined once for `serve`, `wrap`, the CLI and the reference."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import msgspec

from ctxledger.policies.errors import LedgerError, nearest
from ctxledger.policies.model import Policy
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.json_strings import parse_json_strings

_PLAINEST = ("string", "object", "number", "integer", "boolean", "array", None, "null")
# As msgspec words it: "Expected `int` <= 50 - at `context`", or "Expected `array` of length <= 20 - at `sources`".
_OUT_OF_RANGE = re.compile(
    r"Expected `\w+`(?P<of_length> of length)? (?P<sign>[<>])= (?P<bound>\S+) - at (?P<name>`.+`)"
)
_LONGEST_QUOTED_NAME = 60  # characters
READ_ONLY = {"readOnlyHint": True, "openWorldHint": False}


class Arguments(msgspec.Struct, frozen=True, kw_only=True):
    pass


def about(description: str) -> msgspec.Meta:
    """What a model is told of an argument."""
    return msgspec.Meta(description=description)


def always(_arguments: Arguments, _policy: Policy) -> bool:
    return True


def never(_arguments: Arguments, _policy: Policy) -> bool:
    return False


class Tool(NamedTuple):
    name: str
    description: str
    arguments: type[Arguments]
    function: Callable[[Any, Caller], Any]
    annotations: dict[str, bool] = READ_ONLY
    # Whether a call reads `caller.project`. Finding it may take a question to the host, so it is done only then.
    needs_project: Callable[[Any, Policy], bool] = never
    # Whether it uses `caller.upstreams`. Its function is then a coroutine; any other runs in a thread.
    needs_upstreams: bool = False
    # A second form of the call, for programs. It is not listed, so no model pays for it.
    unlisted: type[Arguments] | None = None
    # What is listed in place of `arguments`, where those have choices that most callers may not use.
    listed: type[Arguments] | None = None

    def listing(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": input_schema(self.listed or self.arguments),
            "annotations": self.annotations,
        }

    def parse(self, given: Any) -> Any:
        given = {} if given is None else parse_json_strings(given, _schema(self.arguments))
        if not isinstance(given, dict):
            raise LedgerError(f"{self.name}: the arguments must be an object.")
        names = self.arguments.__struct_fields__ + (self.unlisted.__struct_fields__ if self.unlisted else ())
        if unknown := [name for name in given if name not in names]:
            quoted = repr(unknown[0][:_LONGEST_QUOTED_NAME])
            raise LedgerError(f"{self.name} has no argument {quoted}. {nearest(unknown[0], names)}".strip())
        # Models send null for what they leave out, and numbers as strings.
        present = {name: value for name, value in given.items() if value is not None}
        form = self._form_of(present)
        if form is self.unlisted:
            present = parse_json_strings(present, _schema(form))
        try:
            return msgspec.convert(present, form, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise LedgerError(self._explain(error, form)) from None

    def _form_of(self, given: dict[str, Any]) -> type[Arguments]:
        """The listed form, unless an argument belongs only to the other."""
        listed = self.arguments.__struct_fields__
        only_unlisted = [name for name in given if name not in listed]
        if not self.unlisted or not only_unlisted:
            return self.arguments
        if only_listed := [name for name in given if name not in self.unlisted.__struct_fields__]:
            raise LedgerError(
                f"{self.name}: `{only_listed[0]}` and `{only_unlisted[0]}` belong to different forms of the call. "
                f"Give only {', '.join(listed)}; or leave out {', '.join(only_listed)}."
            )
        return self.unlisted

    def _explain(self, error: Exception, form: type[Arguments]) -> str:
        problem = str(error).replace("`$.", "`").replace(" | null", "")
        if out_of_range := _OUT_OF_RANGE.fullmatch(problem):
            problem = _allowed_range(out_of_range)
        message = f"{self.name}: {problem}."
        wrong_choice = re.fullmatch(r"Invalid enum value .*[`.](?P<field>\w+)`", problem)
        if wrong_choice and (choices := _choices(self.listed or form, wrong_choice["field"])):
            message += f" Valid: {', '.join(choices)}."
        return message

    def __call__(self, given: Any, caller: Caller) -> Any:
        return self.function(self.parse(given), caller)


def input_schema(arguments: type[Arguments]) -> dict[str, Any]:
    """The schema as it is listed."""
    schema = _schema(arguments)
    return _lean(schema, schema["$defs"])


@cache
def _schema(arguments: type[Arguments]) -> dict[str, Any]:
    """The whole schema, with the unions that a listing leaves out."""
    return msgspec.json.schema(arguments)


def _allowed_range(problem: re.Match[str]) -> str:
    bound = f"at {'most' if problem['sign'] == '<' else 'least'} {problem['bound']}"
    if problem["of_length"]:
        return f"{problem['name']} must have {bound} items"
    return f"{problem['name']} must be {bound}"


def _choices(arguments: type[Arguments], field: str) -> list[str]:
    """The words that a field takes, whether it is an argument or is inside one."""
    for definition in _schema(arguments)["$defs"].values():
        schema = definition.get("properties", {}).get(field, {})
        for form in schema.get("anyOf", [schema]):
            if "enum" in form:
                return list(form["enum"])
    return []


def _lean(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Keep only what a model needs: every other key is paid for on each turn."""
    if "anyOf" in schema:
        # Several hosts reject unions, so only the plainest form is advertised.
        schema = min(schema["anyOf"], key=lambda each: _PLAINEST.index(each.get("type"))) | schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].split("/")[-1]] | schema
    lean: dict[str, Any] = {key: schema[key] for key in ("type", "enum", "description") if key in schema}
    if "enum" in lean or not lean:
        lean = {"type": "string", **lean}
    if "properties" in schema:
        lean["properties"] = {name: _lean(each, definitions) for name, each in schema["properties"].items()}
    if lean.get("type") == "array":
        lean["items"] = _lean(schema.get("items", {}), definitions)
    if schema.get("required"):
        lean["required"] = schema["required"]
    return lean
