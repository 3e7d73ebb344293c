"""Time the hook that restores state, and see whether early rules outlast a long conversation.

Give it a JSON file whose `messages` are in Anthropic's format. They are written as a Claude Code transcript, with
a few rules after the first request: once as they are, and once repeated until the file has the given size.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from ctxledger.tools.tokens import count_tokens

RULES = ["Never push to main.", "不要修改 vendor 目录。", "Always write the changelog in British spelling."]


def marked(value, number):
    """Each repeat has texts and ids of its own, so that no cache can serve it."""
    if isinstance(value, list):
        return [marked(each, number) for each in value]
    if not isinstance(value, dict):
        return value
    own = {key: f"{value[key]} {number}" for key in ("id", "tool_use_id", "text") if isinstance(value.get(key), str)}
    return {key: marked(each, number) for key, each in value.items()} | own


def write_transcript(path, messages, least_bytes):
    rules = [{"role": "user", "content": rule} for rule in RULES]
    ids = count(1)
    with path.open("w", encoding="utf-8") as file:
        for repeat in count():
            for message in marked(messages, repeat) if repeat else [messages[0], *rules, *messages[1:]]:
                id = next(ids)
                line = {"type": message["role"], "uuid": str(id), "parentUuid": str(id - 1), "message": message}
                file.write(json.dumps(line) + "\n")
            if file.tell() >= least_bytes:
                return id


def restore(transcript):
    event = {
        "session_id": transcript.stem,
        "transcript_path": str(transcript),
        "cwd": str(transcript.parent),
        "hook_event_name": "SessionStart",
        "source": "compact",
    }
    command = [sys.executable, "-m", "ctxledger.server", "hook", "claude-code"]
    environment = os.environ | {"CTXLEDGER_HOME": str(transcript.parent / "home")}
    output = subprocess.check_output(command, input=json.dumps(event).encode(), env=environment)
    return json.loads(output)["hookSpecificOutput"]["additionalContext"]


def children_cpu():
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversation", type=Path)
    parser.add_argument("--megabytes", type=int, default=50)
    parser.add_argument("--show", action="store_true", help="print what the model is handed")
    args = parser.parse_args()
    messages = json.loads(args.conversation.read_bytes())["messages"]
    for size in sorted({0, args.megabytes * 1_000_000}):
        with tempfile.TemporaryDirectory() as folder:
            transcript = Path(folder, "transcript.jsonl")
            written = write_transcript(transcript, messages, size)
            start, start_cpu = time.perf_counter(), children_cpu()
            text = restore(transcript)
            times = f"{time.perf_counter() - start:.1f} s ({children_cpu() - start_cpu:.1f} s of processor)"
            print(
                f"{transcript.stat().st_size / 1e6:.1f} MB, {written:,} messages: {times}, "
                f"{count_tokens(text):,} tokens, {sum(rule in text for rule in RULES)} of {len(RULES)} early rules"
            )
            if args.show:
                print(text)
