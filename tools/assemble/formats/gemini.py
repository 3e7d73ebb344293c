"""Gemini's `contents`: turns of the `user` and the `model`, made of parts. Its cache needs no marks.

The API takes each field in camelCase or in snake_case, and the Python SDK writes the latter.
"""

from collections import Counter
from typing import Any

from ctxledger.tools.assemble.formats.blocks import cut_readable, encrypted_tokens, media_as_images
from ctxledger.tools.assemble.formats.interface import (
    ArgumentCutter,
    ProviderFormat,
    RequestLayout,
    TextEdit,
    ToolOutline,
)
from ctxledger.tools.assemble.message import Message, MessageParts, ToolCall, ToolResult
from ctxledger.tools.assemble.result import ProviderRequest
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.tokens import count_tokens

_ROLES = {"user": "user", "model": "assistant", "system": "system", "function": "user", "tool": "user"}
_CALL = ("functionCall", "function_call")
_RESULT = ("functionResponse", "function_response")
_MEDIA = ("inlineData", "inline_data", "fileData", "file_data")
_SIGNATURE = ("thoughtSignature", "thought_signature")
_DECLARATIONS = ("functionDeclarations", "function_declarations")


class GeminiFormat(ProviderFormat):
    name = "gemini"
    history_roles = ("user", "assistant")
    history_key = "contents"
    system_keys = ("systemInstruction", "system_instruction")
    splits_replies = True  # a streamed reply is often kept chunk by chunk

    def claims(self, value: Json) -> bool:
        return value.get("parts") is not None and "content" not in value

    def tidy(self, value: Json) -> None:
        """The SDK's `model_dump()` writes null for each field that a part does not use."""
        for part in _parts(value):
            for holder in (part, _field(part, _CALL), _field(part, _RESULT)):
                for key in [key for key, item in (holder or {}).items() if item is None]:
                    del holder[key]

    def read(self, value: Json) -> MessageParts:
        role = value.get("role") or "user"
        if role not in _ROLES or "content" in value:
            raise ValueError("a Gemini turn has `parts`, and the role user or model")
        parts = MessageParts(_ROLES[role], "\n".join(part["text"] for part in _text_parts(value)))
        seen: Counter[str] = Counter()
        for part in _parts(value):
            parts.thinking_tokens += encrypted_tokens(_field(part, _SIGNATURE))
            if call := _field(part, _CALL):
                parts.calls.append(ToolCall(_id(call, seen), call["name"], to_json(call.get("args", {}))))
            elif result := _field(part, _RESULT):
                parts.results.append(_read_result(result, seen))
                parts.images += len(result.get("parts", ()))
            elif media := _field(part, _MEDIA):
                parts.images += media_as_images(media, str(_field(media, ("mimeType", "mime_type"))))
            elif part.get("thought"):
                parts.thinking_tokens += count_tokens(part.get("text", ""))
            elif "text" not in part:
                parts.other_tokens += count_tokens(to_json(part))
        return parts

    def plain(self, role: str, text: str) -> Json:
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}

    def system_message(self, content: str | list[Json]) -> Json:
        if isinstance(content, str):
            return self.plain("system", content)
        parts = [{"text": part["text"]} if part.get("type") == "text" else part for part in content]
        return {"role": "system", "parts": parts}

    def transcript(self, message: Message) -> str:
        lines = [message.role]
        for part in _parts(message.value()):
            if result := _field(part, _RESULT):
                heading = {key: item for key, item in result.items() if key != "response"}
                lines += [to_json(heading), _result_text(result)]
            else:
                lines.append(part["text"] if "text" in part else to_json(part))
        return "\n".join(lines)

    def set_text(self, value: Json, text: str) -> None:
        first, *others = _text_parts(value)
        first["text"] = text
        for part in others:
            part["text"] = ""  # it may carry a signature
        value["parts"] = [part for part in _parts(value) if part != {"text": ""}]

    def edit_texts(self, value: Json, edit: TextEdit) -> None:
        for part in _text_parts(value):
            part["text"] = edit(part["text"])

    def set_result(self, value: Json, number: int, text: str) -> None:
        result = _all(value, _RESULT)[number]
        key = _sole_text_key(result) or ("error" if _has_failed(result) else "output")
        result["response"] = {key: text}

    def cut_arguments(self, value: Json, cut: ArgumentCutter) -> None:
        for call in _all(value, _CALL):
            if shorter := cut(to_json(call.get("args", {}))):
                call["args"] = shorter

    def cut_attachments(self, value: Json, cut: TextEdit) -> None:
        for part in _parts(value):
            is_attachment = "text" not in part and not _field(part, (*_CALL, *_RESULT, *_MEDIA))
            if is_attachment or part.get("thought"):
                cut_readable(part, cut)

    def owns_tool(self, tool: Json) -> bool:
        is_declaration = "name" in tool and "type" not in tool
        return is_declaration and not {"inputSchema", "input_schema", "strict"} & tool.keys() and _is_gemini(tool)

    def define_tool(self, outline: ToolOutline) -> Json:
        return outline.heading | {"parametersJsonSchema": outline.schema}

    def render(self, layout: RequestLayout, tools: list[Json]) -> ProviderRequest:
        declarations = [tool for tool in tools if "name" in tool]
        grouped = [{"functionDeclarations": declarations}] if declarations else []
        return ProviderRequest(
            stable_prefix=[message.value() for message in (*layout.frozen, *layout.recent)],
            volatile_tail=[message.value() for message in layout.volatile],
            system=[part for message in layout.system for part in _parts(message.value())],
            tools=grouped + [tool for tool in tools if "name" not in tool],
        )


def ungrouped_tools(tool: Json) -> list[Json]:
    """Gemini lists many functions in one tool. Any other tool is given back as it is."""
    declarations = _field(tool, _DECLARATIONS)
    if declarations is None:
        return [tool]
    rest = {key: item for key, item in tool.items() if key not in _DECLARATIONS and item is not None}
    functions = [{key: item for key, item in each.items() if item is not None} for each in declarations]
    return [*functions, rest] if rest else functions


def _is_gemini(declaration: Json) -> bool:
    """`parameters` takes only Gemini's own schemas, whose types are in capitals, and rejects much of JSON Schema."""
    schema = declaration.get("parameters")
    return not isinstance(schema, dict) or str(schema.get("type")).isupper()


def _field(holder: Json, spellings: tuple[str, ...]) -> Any:
    return next((holder[key] for key in spellings if holder.get(key) is not None), None)


def _parts(value: Json) -> list[Json]:
    parts = value.get("parts") or []
    if not isinstance(parts, list) or not all(isinstance(part, dict) for part in parts):
        raise ValueError("parts must be a list of objects")
    return parts


def _text_parts(value: Json) -> list[Json]:
    return [part for part in _parts(value) if "text" in part and not part.get("thought")]


def _all(value: Json, spellings: tuple[str, ...]) -> list[Json]:
    return [found for part in _parts(value) if (found := _field(part, spellings))]


def _id(function: Json, seen: Counter[str]) -> str:
    """Ids are optional. Without one, a call is known by its name and by how many of that name came before it."""
    seen[function["name"]] += 1
    return str(function.get("id") or f"{function['name']}#{seen[function['name']]}")


def _read_result(result: Json, seen: Counter[str]) -> ToolResult:
    return ToolResult(_id(result, seen), _result_text(result), _has_failed(result), name=result["name"])


def _has_failed(result: Json) -> bool:
    return bool(result.get("response", {}).get("error"))


def _sole_text_key(result: Json) -> str | None:
    """Text is sent as an object of one field, such as {"output": "..."}."""
    response: Json = result.get("response", {})
    if len(response) != 1:
        return None
    return next((key for key in ("output", "result", "error", "content") if isinstance(response.get(key), str)), None)


def _result_text(result: Json) -> str:
    key = _sole_text_key(result)
    return str(result["response"][key]) if key else to_json(result.get("response", {}))
