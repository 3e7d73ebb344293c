"""Making conversations, and reading the requests that assembly makes of them."""

import json

from ctxledger.tools.core.caller import Caller
from support.replies import numbered

MCP_TOOLS = [{"name": name, "description": "d", "inputSchema": {"type": "object"}} for name in ("read", "edit")]


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def step(number, outputs, format="openai", thinking=False, arguments=None):
    """A call for each output, and their results."""
    results = {f"c{number}_{n}": output for n, output in enumerate(outputs)}
    arguments = arguments or {"path": f"src/part_{number}.py"}
    if format == "openai":
        function = {"name": "read", "arguments": json.dumps(arguments)}
        calls = [{"id": id, "type": "function", "function": function} for id in results]
        answers = [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results.items()]
        return [{"role": "assistant", "content": None, "tool_calls": calls}, *answers]
    calls = [{"type": "tool_use", "id": id, "name": "read", "input": arguments} for id in results]
    if thinking:
        calls.insert(0, {"type": "thinking", "thinking": f"thought {number}", "signature": "s"})
    answers = [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in results.items()]
    return [assistant(calls), user(answers)]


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
            pairs.append((message["role"], {key: item for key, item in block.items() if key != "cache_control"}))
    return pairs


def stored(pointer, **caller):
    with Caller(**caller).open(pointer) as spill:
        return spill.text(0, spill.size)
