"""Replay real conversations call by call through assemble_context, LangChain's trimmers and a baseline of our own.

Tokens are counted here, the same way for every strategy. No model runs, so nothing here measures task success.
A strategy is made for one conversation and a budget, and its `request` turns a history into the messages to send.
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

from ctxledger.policies.model import AssemblePolicy
from ctxledger.tools.assemble import assemble_context
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.report.replay import CACHED_PRICE
from ctxledger.tools.tokens import count_tokens

FRAMING = 4  # tokens around each message
MARGIN = AssemblePolicy().margin
TIMED_FROM_TOKENS = 200_000  # turns are timed once the history is this long
TIMED_TURNS = 100
COLD_RUNS = 3
COLD_CALL = """
import json, sys, time
arguments = json.load(sys.stdin)
began = time.perf_counter()
from ctxledger.tools.assemble import assemble_context
assemble_context(**arguments)
print(time.perf_counter() - began)
"""

tokens = cache(count_tokens)


def strings(value):
    """All the text in a JSON value."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(map(strings, value))
    return "" if value is None else str(value)


def parsed(arguments):
    """Models sometimes write arguments that are not JSON."""
    try:
        return json.loads(arguments)
    except ValueError:
        return {"input": arguments}


@cache
def arguments_text(arguments):
    return strings(parsed(arguments))


def text(message):
    called = "\n".join(arguments_text(call["function"]["arguments"]) for call in message.get("tool_calls") or ())
    return f"{strings(message.get('content'))}\n{called}"


def size(messages):
    return sum(FRAMING + tokens(text(message)) for message in messages)


def model_calls(messages):
    """The length of the history at each call of the model."""
    return [index for index, message in enumerate(messages) if message["role"] == "assistant"]


class Ours:
    policy = "default"

    def __init__(self, budget):
        self.window = next(window for window in range(budget, 2 * budget) if window - int(window * MARGIN) >= budget)
        self.dropped = set()

    def request(self, history):
        result = assemble_context(history=history, window=self.window, reserved_output=0, policy=self.policy)
        self.dropped |= {(item["pointer"], item["index"]) for item in result["dropped"]}
        return result["stable_prefix"] + result["volatile_tail"]

    def count_lost(self, messages):
        return sum(strings(messages[index].get("content")) not in stored(pointer) for pointer, index in self.dropped)


class Lean(Ours):
    policy = "lean"


class Baseline:
    """Append until full, then drop the oldest steps down to half."""

    def __init__(self, budget):
        self.budget = budget
        self.start = 0

    def request(self, history):
        task = history[: min(model_calls(history), default=len(history))]
        self.start = max(self.start, len(task))
        if size(task + history[self.start :]) > self.budget:
            step_starts = [index for index in range(self.start, len(history)) if history[index]["role"] != "tool"]
            for start in step_starts:
                self.start = start
                if size(task + history[start:]) <= self.budget / 2:
                    break
        return task + history[self.start :]


class LastStep:
    """The control: the task and the last step alone. It shows what the cost is blind to, since it forgets the rest."""

    def __init__(self, budget):
        pass

    def request(self, history):
        calls = model_calls(history)
        return history[: calls[0]] + history[calls[-1] :] if calls else history


class LangChain:
    """Converts to LangChain's messages and back. It is imported late because only --peers needs it installed."""

    def __init__(self, budget):
        self.budget = budget
        self.converted = []

    def request(self, history):
        from langchain_core.messages import convert_to_messages

        self.converted += convert_to_messages(history[len(self.converted) :])
        for index, message in enumerate(self.converted):
            message.id = str(index)

        def plain(message):
            original = history[int(message.id)]
            if message.type == "tool":
                return original | {"content": message.content}
            if cleared := message.response_metadata.get("context_editing", {}).get("cleared_tool_inputs"):
                calls = [without_arguments(call) if call["id"] in cleared else call for call in original["tool_calls"]]
                return original | {"tool_calls": calls}
            return original

        kept = self.shorten(list(self.converted), lambda messages: size(map(plain, messages)))
        return [plain(message) for message in kept]


def without_arguments(call):
    return call | {"function": call["function"] | {"arguments": "{}"}}


class TrimMessages(LangChain):
    def shorten(self, messages, count):
        from langchain_core.messages import trim_messages

        # `start_on` keeps a result with its call. With "human" alone, a run of one task would keep no step at all.
        return trim_messages(
            messages, max_tokens=self.budget, token_counter=count, include_system=True, start_on=("human", "ai")
        )


class ClearToolUses(LangChain):
    def shorten(self, messages, count):
        from langchain.agents.middleware import ClearToolUsesEdit

        ClearToolUsesEdit(trigger=self.budget, clear_tool_inputs=True).apply(messages, count_tokens=count)
        return messages


def is_valid(request):
    """Whether each call is followed by its result, and each result follows its call."""
    waiting = set()
    for message in request:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return False
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return False
        else:
            waiting = {call["id"] for call in message.get("tool_calls") or ()}
    return not waiting


@cache
def stored(pointer):
    with Caller().open(pointer) as spill:
        return spill.text(0, spill.size)


def shared_prefix(previous, request):
    for index, (was, now) in enumerate(zip(previous, request, strict=False)):
        if was != now:
            return request[:index]
    return request[: len(previous)]


def replay(kind, conversations, budget):
    sums = Counter()
    for messages in conversations:
        strategy, previous, sizes = kind(budget), [], []
        for end in model_calls(messages):
            request = strategy.request(messages[:end])
            shared = len(shared_prefix(previous, request))
            sizes = sizes[:shared] + [size([message]) for message in request[shared:]]
            sums.update(calls=1, tokens=sum(sizes), hit=sum(sizes[:shared]))
            sums.update(over=sum(sizes) > budget, invalid=not is_valid(request))
            previous = request
        if issubclass(kind, Ours):
            sums["lost"] += strategy.count_lost(messages)
    cost = sums["tokens"] - (1 - CACHED_PRICE) * sums["hit"]
    column = {
        "mean request, tokens": sums["tokens"] // sums["calls"],
        "cache hit, %": 100 * sums["hit"] / sums["tokens"],
        "cost, million tokens": f"{cost / 1e6:.2f}",
        "over budget, %": 100 * sums["over"] / sums["calls"],
        "invalid, %": 100 * sums["invalid"] / sums["calls"],
    }
    if issubclass(kind, Ours):
        column["dropped and not recoverable"] = sums["lost"]
    return column


def turn_milliseconds(history, window):
    history = json.loads(json.dumps(history))  # new objects, as a server would get
    began = time.perf_counter()
    assemble_context(history=history, window=window)
    return (time.perf_counter() - began) * 1e3


def cold_seconds(history, window):
    arguments = json.dumps({"history": history, "window": window})
    return float(subprocess.check_output([sys.executable, "-c", COLD_CALL], input=arguments, text=True))


def timings(messages):
    ends = [end for end in model_calls(messages) if size(messages[:end]) > TIMED_FROM_TOKENS][:TIMED_TURNS]
    columns = {}
    for window in (32_000, 128_000, 400_000):
        turns = [turn_milliseconds(messages[:end], window) for end in ends]
        columns[f"window {window:,}"] = {
            "one more turn, p50 ms": median(turns),
            "slowest (a compaction), ms": max(turns[1:]),
            "cold, s": median(cold_seconds(messages[: ends[0]], window) for _ in range(COLD_RUNS)),
        }
    table(columns)


def clock_audit(messages):
    lines = messages[0]["content"].split("\n")
    log = ""
    for minute, end in enumerate(model_calls(messages[:30])):
        system = "\n".join([*lines[:2], f"Current time: 2025-03-01 09:{minute:02}:07", *lines[2:]])
        log += json.dumps({"messages": [{"role": "system", "content": system}, *messages[1:end]]}) + "\n"
    report = subprocess.check_output([CTXLEDGER, "audit", "-"], input=log, text=True)
    print("A clock planted at line 3:")
    print(report.split("\n\n")[-1], end="")


def load(folder, pattern):
    return [json.loads(path.read_text("utf-8"))["messages"] for path in sorted(folder.glob(pattern))]


def main():
    args = options(__doc__, only="")
    swe = load(args.data, "conversations/swe/*.json")
    pi = load(args.data, "conversations/pi/*.openai.json")
    strategies = {"ctxledger": Ours, "lean": Lean, "baseline": Baseline, "control: the last step": LastStep}
    if args.peers:
        strategies |= {"trim_messages": TrimMessages, "ClearToolUsesEdit": ClearToolUses}
    if args.only != "timings":
        for name, conversations, budgets in (("swe", swe, (16_000, 128_000)), ("pi", pi, (16_000, 32_000, 128_000))):
            for budget in budgets:
                print(f"{name} at {budget:,}")
                table({label: replay(kind, conversations, budget) for label, kind in strategies.items()})
    if args.only != "replay":
        timings(pi[0])
        clock_audit(swe[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ["CTXLEDGER_HOME"] = home
        main()
