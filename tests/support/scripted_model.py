"""A stand-in for OpenAI's and Anthropic's APIs on loopback. It answers from a script and keeps each request's body."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from ctxledger.tools.tokens import count_tokens

APIS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "anthropic"}


class Call(NamedTuple):
    """A reply that calls a tool. Any other reply is text, or the status of an error."""

    id: str
    name: str
    arguments: dict


def history_of(body):
    return body.get("messages") or body["input"]


def strings_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for each in value for text in strings_in(each)]
    return [value] if isinstance(value, str) else []


def text_of(value):
    return "\n".join(strings_in(value))


class ScriptedModel(ThreadingHTTPServer):
    """`script` is a function from a request's body to the reply. Input is billed at `scale` times o200k_base."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.script = lambda body: "Done."
        self.scale = 1.0
        self.bodies = []

    def billed(self, body):
        parts = [body.get("system"), body.get("instructions"), body.get("tools"), history_of(body)]
        return int(self.scale * count_tokens(text_of(parts)))

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        reply = self.server.script(body)
        if isinstance(reply, int):
            return self._send(reply, "application/json", '{"error": {"message": "Scripted."}}')
        whole, events = _WRITERS[APIS[self.path.partition("?")[0]]]
        message = whole(reply, f"{len(self.server.bodies)}", self.server.billed(body)) | {"model": body["model"]}
        if not body.get("stream"):
            return self._send(200, "application/json", json.dumps(message))
        lines = [f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in events(message)]
        return self._send(200, "text/event-stream", "".join(lines))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_arguments):
        pass


def _chat(reply, number, tokens):
    message, finish = {"role": "assistant", "content": reply}, "stop"
    if isinstance(reply, Call):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"id": reply.id, "type": "function", "function": function}
        message, finish = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5},
    }


def _chat_events(completion):
    choice = completion["choices"][0]
    for call in choice["message"].get("tool_calls", ()):
        call["index"] = 0
    chunk = completion | {"object": "chat.completion.chunk", "usage": None}
    yield chunk | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": choice["finish_reason"]}]}
    yield chunk | {"choices": [], "usage": completion["usage"]}


def _responses(reply, number, tokens):
    reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": f"sealed{number}"}
    if isinstance(reply, Call):
        item = {"type": "function_call", "id": f"fc_{number}", "call_id": reply.id, "name": reply.name}
        item["arguments"] = json.dumps(reply.arguments)
    else:
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
        item["content"] = [{"type": "output_text", "text": reply, "annotations": []}]
    usage = {"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    response = {"id": f"resp_{number}", "object": "response", "created_at": 1, "status": "completed", "usage": usage}
    response["output"] = [reasoning, item | {"status": "completed"}]
    return response | {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}


def _responses_events(response):
    events = [
        {"type": "response.created", "response": response | {"output": [], "usage": None, "status": "in_progress"}}
    ]
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty, delta = {}, None
        if item["type"] == "function_call":
            empty = {"arguments": ""}
            delta = {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
        elif item["type"] == "message":
            empty = {"content": []}
            delta = {
                "type": "response.output_text.delta",
                "delta": item["content"][0]["text"],
                "content_index": 0,
                "logprobs": [],
            }
        events.append({"type": "response.output_item.added", "item": item | empty, **place})
        if delta:
            events.append(delta | place)
        events.append({"type": "response.output_item.done", "item": item, **place})
    events.append({"type": "response.completed", "response": response})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def _anthropic(reply, number, tokens):
    thinking = {"type": "thinking", "thinking": "Let me see.", "signature": f"sealed{number}"}
    block, stop = {"type": "text", "text": reply}, "end_turn"
    if isinstance(reply, Call):
        block, stop = {"type": "tool_use", "id": reply.id, "name": reply.name, "input": reply.arguments}, "tool_use"
    usage = {"input_tokens": 3, "cache_read_input_tokens": tokens - 3, "output_tokens": 5}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": [thinking, block]}
    return message | {"stop_reason": stop, "usage": usage}


def _anthropic_events(message):
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in empty]
        elif block["type"] == "tool_use":
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


_WRITERS = {
    "chat": (_chat, _chat_events),
    "responses": (_responses, _responses_events),
    "anthropic": (_anthropic, _anthropic_events),
}
