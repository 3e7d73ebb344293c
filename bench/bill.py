"""The share of a whole bill that is saved, on the tool results of real runs (conversations/toolathlon).

Each run's results go through `wrap` as the host claude-code. At each model call, earlier tokens cost a tenth and new
ones cost 1. If what the model is shown lacks a value that it went on to use, a read-back is charged: one more call,
and all of the result or a quarter of it. No model runs, so what a model reads without quoting it is not seen.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness import CTXLEDGER, HERE, Session, options, peer, prepare, table

from ctxledger.tools.tokens import count_tokens

CACHED_PRICE = 0.1
PROMPT_TOKENS = 10_000  # the system prompt and tool list that an extra call reads again
CALL_TOKENS = 300  # what an extra call writes
READ_BACK = {"all read back": 1, "a quarter read back": 0.25}
SHORTEST_VALUE = 5

tokens = cache(count_tokens)


class Result(NamedTuple):
    place: int  # of its message
    tool: str
    arguments: dict
    text: str


class Run:
    def __init__(self, file):
        self.messages = json.loads(file.read_text(encoding="utf-8"))["messages"]
        self.texts = [text_of(message) for message in self.messages]
        self.needed = self._needed_values()

    def results(self):
        calls = {call["id"]: call["function"] for each in self.messages for call in each.get("tool_calls") or []}
        for place, message in enumerate(self.messages):
            if message["role"] == "tool":
                call = calls[message["tool_call_id"]]
                tool = call["name"].partition("-")[2] or call["name"]  # they are named server-tool
                yield Result(place, tool, arguments_of(call), self.texts[place])

    def bill(self, shown, share_read_back):
        """`shown` has what the model is given in place of some messages."""
        total = earlier = new = 0
        for place, (message, text) in enumerate(zip(self.messages, self.texts, strict=True)):
            if message["role"] == "assistant":
                total += CACHED_PRICE * earlier + new
                earlier, new = earlier + new, 0
            seen = shown.get(place, text)
            new += tokens(seen)
            if any(value not in seen for value in self.needed[place]):
                total += CACHED_PRICE * (earlier + PROMPT_TOKENS) + CALL_TOKENS
                new += share_read_back * tokens(text)
        return total

    def _needed_values(self):
        """For each result, the values that first appear in it and later in a message of the model's."""
        first_place, needed = {}, defaultdict(set)
        for place, text in enumerate(self.texts):
            for value in values_in(text):
                first = first_place.setdefault(value, place)
                if self.messages[place]["role"] == "assistant" and self.messages[first]["role"] == "tool":
                    needed[first].add(value)
        return needed


def text_of(message):
    calls = (call["function"] for call in message.get("tool_calls") or [])
    return (message.get("content") or "") + "".join(call["name"] + call["arguments"] for call in calls)


def arguments_of(call):
    try:
        return json.loads(call["arguments"])
    except ValueError:  # the model wrote them wrongly, and the result says so
        return {}


def values_in(text):
    words = (word.strip(".-") for word in re.findall(r"[\w@.-]+", text))
    return {word for word in words if len(word) >= SHORTEST_VALUE and re.search(r"[\dA-Z_@]", word)}


def through_wrap(program, runs):
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "wrap", "--", sys.executable, HERE / "upstream.py", folder]
        with Session(command, client="claude-code") as session:
            return [{result.place: relayed(session, folder, result) for result in run.results()} for run in runs]


def relayed(session, folder, result):
    prepare(folder, "next", [result.text])
    params = {"name": result.tool, "arguments": result.arguments, "_meta": {"prepared": "next"}}
    return "\n".join(block["text"] for block in session.request("tools/call", params)["content"])


def through_headroom(python, runs):
    with tempfile.TemporaryDirectory() as home:
        histories = json.dumps([run.messages for run in runs])
        environment = {"HOME": home, "HF_HUB_OFFLINE": "1"}
        command = [python, HERE / "headroom_compress.py"]
        output = subprocess.run(
            command, input=histories, stdout=subprocess.PIPE, text=True, env=environment, check=True
        )
    compressed = json.loads(output.stdout.splitlines()[-1])
    return [
        {result.place: text_of(messages[result.place]) for result in run.results()}
        for run, messages in zip(runs, compressed, strict=True)
    ]


def emptied(runs):
    """The control. It saves every token of every result, and must pay for the values that it loses."""
    return [{result.place: "" for result in run.results()} for run in runs]


def saved(runs, shown):
    whole = sum(run.bill({}, 0) for run in runs)
    return {
        f"bill saved, {name}, %": 100 - 100 * sum(map(Run.bill, runs, shown, [share] * len(runs))) / whole
        for name, share in READ_BACK.items()
    }


def main():
    args = options(__doc__, beside="")
    runs = [Run(file) for file in sorted(Path(args.data, "conversations/toolathlon").glob("*.json"))]
    shown = {"ctxledger": through_wrap(CTXLEDGER, runs)}
    if args.beside:
        shown["the other build"] = through_wrap(args.beside, runs)
    if args.peers:
        shown["headroom"] = through_headroom(peer(args.peers, "headroom"), runs)
    shown["control: every result emptied"] = emptied(runs)
    table({name: saved(runs, each) for name, each in shown.items()})


if __name__ == "__main__":
    main()
