"""Check a request against the types of its provider's SDK."""

from functools import cache

from jsonschema import Draft202012Validator

from support.conversations import sent


def check_against_sdk(result, format):
    if format == "gemini":
        from google.genai import types

        types.GenerateContentConfig(system_instruction={"parts": result["system"]}, tools=result["tools"])
        for content in sent(result):
            types.Content.model_validate(content)
    else:
        _validator(format).validate([sent(result), result["tools"], result.get("system", [])])


@cache
def _validator(format):
    """By way of JSON Schema, because pydantic checks an Iterable only when it is read, and ignores unknown keys."""
    from pydantic import TypeAdapter

    if format == "anthropic":
        from anthropic.types.beta import BetaMessageParam as Message
        from anthropic.types.beta import BetaTextBlockParam as System
        from anthropic.types.beta import BetaToolUnionParam as Tool
    elif format == "openai":
        from openai.types.chat import ChatCompletionMessageParam as Message
        from openai.types.chat import ChatCompletionToolUnionParam as Tool

        System = None
    else:
        from openai.types.responses import ResponseInputItemParam as Message
        from openai.types.responses import ToolParam as Tool

        System = None
    schema = TypeAdapter(tuple[list[Message], list[Tool], list[System]]).json_schema()
    for definition in schema["$defs"].values():
        definition.setdefault("additionalProperties", False)
    return Draft202012Validator(schema)
