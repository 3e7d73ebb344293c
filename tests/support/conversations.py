"""Making conversations, and reading the requests that assembly makes of them."""

import json

from ctxledger.tools.core.caller import Caller
from support.replies import numbered

FORMATS = ("openai", "anthropic", "responses", "gemini")
MCP_TOOLS = [{"name": name, "description": "d", "inputSchema": {"type": "object"}} for name in ("read", "edit")]


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def said(role, text, format):
    if format == "gemini":
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}
    return {"role": role, "content": text}


def step(number, outputs, format="openai", thinking=False, arguments=None):
    """A call for each output, and their results."""
    results = {f"c{number}_{n}": output for n, output in enumerate(outputs)}
    arguments = arguments or {"path": f"src/part_{number}.py"}
    if format == "openai":
        function = {"name": "read", "arguments": json.dumps(arguments)}
        calls = [{"id": id, "type": "function", "function": function} for id in results]
        answers = [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results.items()]
        return [{"role": "assistant", "content": None, "tool_calls": calls}, *answers]
    if format == "responses":
        return _responses_step(number, results, thinking, arguments)
    if format == "gemini":
        return _gemini_step(results, thinking, arguments)
    calls = [{"type": "tool_use", "id": id, "name": "read", "input": arguments} for id in results]
    if thinking:
        calls.insert(0, {"type": "thinking", "thinking": f"thought {number}", "signature": "s"})
    answers = [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in results.items()]
    return [assistant(calls), user(answers)]


def _responses_step(number, results, thinking, arguments):
    items = [{"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "e"}] if thinking else []
    items += [
        {"type": "function_call", "call_id": id, "name": "read", "arguments": json.dumps(arguments)} for id in results
    ]
    return items + [{"type": "function_call_output", "call_id": id, "output": text} for id, text in results.items()]


def _gemini_step(results, thinking, arguments):
    calls = [{"functionCall": {"name": "read", "args": arguments}} for _ in results]
    if thinking:
        calls[0]["thoughtSignature"] = "c2ln"
    answers = [{"functionResponse": {"name": "read", "response": {"output": text}}} for text in results.values()]
    return [{"role": "model", "parts": calls}, {"role": "user", "parts": answers}]


def work(count, start=0, **options):
    """Steps of about 300 tokens each."""
    steps = (step(n, [f"output {n}\n{numbered(30)}"], **options) for n in range(start, start + count))
    return [message for each in steps for message in each]


def sent(result):
    return result["stable_prefix"] + result["volatile_tail"]


def as_cached(result):
    """The request as a provider's cache sees it: a role and a block at a time, with no breakpoints."""
    pairs = []
    for message in sent(result):
        blocks = message["content"] if isinstance(message.get("content"), list) else [message]
        for block in blocks:
            pairs.append((message.get("role"), {key: item for key, item in block.items() if key != "cache_control"}))
    return pairs


def stored(pointer, **caller):
    with Caller(**caller).open(pointer) as spill:
        return spill.text(0, spill.size)
