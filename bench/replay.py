"""Replay real conversations call by call through assemble_context, LangChain's trimmers and a baseline of our own.

Tokens are counted here, the same way for every policy. No model runs, so nothing here measures task success.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import cache
from statistics import median

from harness import CTXLEDGER, options, table

from ctxledger.tools.assemble import assemble_context
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.tokens import count_tokens

tokens = cache(count_tokens)


def strings(value):
    if isinstance(value, dict | list):
        return "\n".join(map(strings, value.values() if isinstance(value, dict) else value))
    return "" if value is None else str(value)


@cache
def arguments_text(arguments):
    return strings(json.loads(arguments))


def called(message):
    return "\n".join(arguments_text(call["function"]["arguments"]) for call in message.get("tool_calls") or ())


def text(message):
    return f"{strings(message.get('content'))}\n{called(message)}"


def size(messages):
    return sum(4 + tokens(text(message)) for message in messages)


def window_for(budget):
    return next(window for window in range(budget, 2 * budget) if window - int(window * 0.03) >= budget)


def ours(budget, **more):
    window = window_for(budget)

    def policy(history):
        policy.result = result = assemble_context(history=history, window=window, reserved_output=0, **more)
        return result["stable_prefix"] + result["volatile_tail"]

    return policy


def hysteresis(budget):
    """The baseline: append until full, then drop the oldest steps down to half."""
    start = 0

    def policy(history):
        nonlocal start
        head = history[: next((n for n, each in enumerate(history) if each["role"] == "assistant"), len(history))]
        start = max(start, len(head))
        if size(head + history[start:]) > budget:
            for start in (n for n in range(start, len(history)) if history[n]["role"] != "tool"):  # noqa: B020
                if size(head + history[start:]) <= budget / 2:
                    break
        return head + history[start:]

    return policy


def langchain(kind):
    from langchain.agents.middleware import ClearToolUsesEdit
    from langchain_core.messages import convert_to_messages, trim_messages

    def make(budget):
        converted = []

        def policy(history):
            converted.extend(convert_to_messages(history[len(converted) :]))
            for number, message in enumerate(converted):
                message.id = str(number)
            plain = lambda each: history[int(each.id)] | ({"content": each.content} if each.type == "tool" else {})  # noqa: E731
            count = lambda messages: size(map(plain, messages))  # noqa: E731
            if kind == "trim":
                return list(
                    map(plain, trim_messages(converted, max_tokens=budget, token_counter=count, include_system=True))
                )
            edited = list(converted)
            ClearToolUsesEdit(trigger=budget).apply(edited, count_tokens=count)
            return list(map(plain, edited))

        return policy

    return make


def is_valid(request):
    waiting = set()
    for message in request:
        if (message["role"] == "tool") != bool(waiting) or message.get("tool_call_id", "") not in (waiting or {""}):
            return False
        waiting = (waiting - {message.get("tool_call_id")}) | {call["id"] for call in message.get("tool_calls") or ()}
    return not waiting


@cache
def stored(pointer):
    with Caller().open(pointer) as spill:
        return spill.text(0, spill.size)


def replay(make, conversations, budget):
    sums = Counter()
    for messages in conversations:
        policy, previous, checked = make(budget), [], set()
        for index, message in enumerate(messages):
            if message["role"] == "assistant":
                request = policy(messages[:index])
                same = next(
                    (n for n, (a, b) in enumerate(zip(previous, request, strict=False)) if a != b), len(previous)
                )
                sums.update(calls=1, tokens=size(request), hit=size(request[:same]), over=size(request) > budget)
                sums.update(invalid=not is_valid(request))
                for item in getattr(policy, "result", {}).get("dropped", ()):
                    if (key := (item["index"], item["pointer"])) not in checked:
                        checked.add(key)
                        sums["lost"] += strings(messages[item["index"]].get("content")) not in stored(item["pointer"])
                previous = request
    return {
        "cache hit, %": 100 * sums["hit"] / sums["tokens"],
        "cost, million tokens": f"{(sums['tokens'] - 0.9 * sums['hit']) / 1e6:.2f}",
        "over budget, %": 100 * sums["over"] / sums["calls"],
        "invalid, %": 100 * sums["invalid"] / sums["calls"],
        "dropped and not recoverable": sums["lost"] if make is ours else "all",
    }


def timings(messages):
    end = next(n for n in range(len(messages)) if size(messages[:n]) > 200_000 and messages[n]["role"] == "assistant")
    ends, columns = [n for n in range(end, len(messages)) if messages[n]["role"] == "assistant"][:100], {}
    cold = (
        "import json,sys,time; h=json.load(sys.stdin); t=time.perf_counter(); from ctxledger.tools.assemble import *;"
    )
    for window in (32_000, 128_000, 400_000):
        times = []
        for each in ends:
            history = json.loads(json.dumps(messages[:each]))
            began = time.perf_counter()
            assemble_context(history=history, window=window)
            times.append((time.perf_counter() - began) * 1e3)
        code = f"{cold} assemble_context(history=h, window={window}); print(time.perf_counter()-t)"
        colds = [
            float(subprocess.check_output([sys.executable, "-c", code], input=json.dumps(messages[:end]).encode()))
            for _ in range(3)
        ]
        columns[f"window {window:,}"] = {
            "one more turn, p50 ms": median(times),
            "slowest (a compaction), ms": max(times[1:]),
            "cold, s": median(colds),
        }
    table(columns)


def clock_audit(messages):
    lines = messages[0]["content"].split("\n")
    log = ""
    for number, end in enumerate(n for n, each in enumerate(messages[:30]) if each["role"] == "assistant"):
        system = "\n".join([*lines[:2], f"Current time: 2025-03-01 09:{number:02}:07", *lines[2:]])
        log += json.dumps({"messages": [{"role": "system", "content": system}, *messages[1:end]]}) + "\n"
    print(
        "A clock planted at line 3:",
        *subprocess.check_output([CTXLEDGER, "audit", "-"], input=log, text=True).splitlines()[-4:],
        sep="\n",
    )


def main():
    args = options(__doc__, only="")
    load = lambda pattern: [json.loads(path.read_text("utf-8"))["messages"] for path in sorted(args.data.glob(pattern))]  # noqa: E731
    sets = {"swe": (load("conversations/swe/*.json"), 16_000), "pi": (load("conversations/pi/*.openai.json"), 32_000)}
    policies = {"ctxledger": ours, "baseline": hysteresis}
    if args.peers:
        policies |= {"trim_messages": langchain("trim"), "ClearToolUsesEdit": langchain("clear")}
    for name, (conversations, budget) in sets.items():
        print(f"{name} at {budget:,}")
        table({policy: replay(make, conversations, budget) for policy, make in policies.items()})
    if args.only == "replay":
        return
    timings(sets["pi"][0][0])
    clock_audit(sets["swe"][0][0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as os.environ["CTXLEDGER_HOME"]:
        main()
