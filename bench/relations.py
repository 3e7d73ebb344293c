"""Score what a compaction says: was it done, was the file changed, what did the check last say, is the rule live?

The truth comes from the data sets and not from the code that writes the note. The control is a bare list of the
compacted messages' names, as long as the note. Each set is scored in two halves: its even rows and its odd rows.
With --blind FOLDER it writes ten compactions to FOLDER/blind and what they stand for to FOLDER/truth.
"""

import json
import os
import random
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness import options, table
from replay import Ours, load, model_calls, parsed, text, tokens

from ctxledger.tools.assemble.compaction.note import write_note
from ctxledger.tools.assemble.formats import FORMATS
from ctxledger.tools.assemble.reading import read_messages

BUDGET = 16_000
SHORT_BUDGET = 4000  # for tau, whose dialogues never fill 16,000
WHOLE_RUN_TOKENS = 2000
BLIND_READINGS = 10
TAU_WRITES = re.compile(r"(book|cancel|update)_reservation.*|send_certificate")  # those that change its database
# Model-labelled, from the list of the tools that the runs call.
TOOLATHLON_WRITES = re.compile(
    r".*(canvas_(create_\w+|enroll_user|submit_grade)|send_email|create_workbook|write_data_to_excel"
    r"|(edit|move|write)_file|git_(add|commit)|create_or_update_file|export_table|load_csv_data|create_log_sink"
    r"|write_log|create_bucket|delete_object|upload_file|create_event|add_\w+_question|create_form|update_cells"
    r"|create_spreadsheet|rename_sheet|create-a-comment|delete-a-block|patch-block-children|patch-page|post-page"
    r"|merge_pdfs|write_query|batch_update|word-(add|create|format|highlight|set)_\w+)"
)
REFUSED = re.compile(r"\W*(error|failed)", re.I)
TEST_RUN = re.compile(r"[\w./ =-]*(pytest|runtests\.py|bin/test|python3? [\w/]*(test|repro)\w*\.py)[\w./ :=-]*")
CHANGED = r"(edited|written|unstashed)"
RETRACTIONS = ("Forget that: {} no longer matters.", "{} is fine by me.", "As for {}, I have come round.")


class Compaction(NamedTuple):
    messages: list  # the whole conversation
    start: int  # of the messages that stay in view
    end: int  # of the history so far
    note: str
    request: list


class Call(NamedTuple):
    place: int
    name: str
    arguments: dict
    result: str


def compactions(messages, budget):
    strategy, last = Ours(budget), None
    for end in model_calls(messages):
        request = strategy.request(messages[:end])
        notes = [each["content"] for each in request if str(each.get("content")).startswith("My record of")]
        if notes and notes[0] != last:
            last = notes[0]
            yield Compaction(messages, int(re.search(r"\d+-(\d+)", last)[1]) + 1, end, last, request)


def calls(messages):
    waiting = {}
    for place, message in enumerate(messages):
        waiting |= {call["id"]: (place, call["function"]) for call in message.get("tool_calls") or ()}
        if message["role"] == "tool":
            called_at, function = waiting.pop(message["tool_call_id"])
            yield Call(called_at, function["name"], parsed(function["arguments"]), text(message))


def bare_list(compaction):
    names = Counter(
        re.findall(r"[\w./-]*[_./-][\w./-]+", "\n".join(map(text, compaction.messages[: compaction.start])))
    )
    room, listed = tokens(compaction.note), []
    for name, _ in names.most_common():
        room -= tokens(name) + 1
        if room < 0:
            break
        listed.append(name)
    return compaction._replace(note=" ".join(listed))


def shows_changed(note, path):
    ending = "/".join(path.split("/")[-2:])
    names = f"(?:{re.escape(ending)}|…/{re.escape(Path(path).name)})"
    return bool(re.search(rf"{names}: (possibly )?{CHANGED}", note))


def score_writes(compaction, writes):
    """Yields the name of a measure and whether it was met, as every scorer does."""
    made = [call for call in calls(compaction.messages[: compaction.start]) if writes.fullmatch(call.name)]
    done = [call for call in made if not REFUSED.match(call.result)]
    lines = [line for line in compaction.note.splitlines() if "->" in line and "FAILED" not in line]
    for name, call in {call.name: call for call in done}.items():
        as_file = "path" in call.arguments and shows_changed(compaction.note, call.arguments["path"])
        yield "writing tools shown", as_file or any(name in line for line in lines)
    for call in made:
        opening = f"- [{call.place}] {call.name}("
        claims = [line for line in compaction.note.splitlines() if line.startswith(opening)]
        if claims and sum(other[:2] == call[:2] for other in made) == 1:
            yield "stale or false claims", ("-> FAILED" in claims[0]) == (call in done)


def submitted(messages):
    return set(re.findall(r"^diff --git a/(\S+)", text(messages[-1]), re.M))


def score_submitted(compaction):
    """A submitted file that no later call names must have been changed in the compacted messages.

    One that no call names at all is passed over: some runs start with uncommitted changes.
    """
    earlier = "\n".join(json.dumps(call.arguments) for call in calls(compaction.messages[: compaction.start]))
    later = "\n".join(json.dumps(call.arguments) for call in calls(compaction.messages[compaction.start :]))
    for path in submitted(compaction.messages):
        if Path(path).name in earlier and Path(path).name not in later:
            yield "changed files shown", shows_changed(compaction.note, path)


def score_confirmed(compaction):
    """pi's tools confirm each write with its path."""
    results = "\n".join(call.result[:300] for call in calls(compaction.messages[: compaction.start]))
    for path in set(
        re.findall(r"^Successfully (?:replaced text in|wrote \d+ bytes to) (\S+?)\.?(?:\s|$)", results, re.M)
    ):
        gone = re.search(rf"^- deleted or moved away: .*{re.escape(Path(path).name)}", compaction.note, re.M)
        reverted = f"{Path(path).name}: reverted" in compaction.note
        yield "changed files shown", shows_changed(compaction.note, path) or bool(gone) or reverted


def score_checks(compaction):
    runs = {}
    for call in calls(compaction.messages[: compaction.end]):
        command, code = call.arguments.get("command", ""), re.match(r"<returncode>(\d+)", call.result)
        if code and TEST_RUN.fullmatch(command):
            runs.setdefault(command, []).append((call.place, code[1] == "0"))
    verdicts = dict(re.findall(r"^- \[(\d+)\] .*? -> (exit 0|FAILED)", compaction.note, re.M))
    for *earlier, (place, passed) in runs.values():
        verdict = verdicts.get(str(place))
        if place < compaction.start:
            yield "checks' last results shown", verdict == ("exit 0" if passed else "FAILED")
        superseded = any(str(before) in verdicts for before, _ in earlier)
        yield "stale or false claims", superseded or verdict == ("FAILED" if passed else "exit 0")


def whole_run(messages):
    """The record of a finished run, written without the submitted diff."""
    hidden = [*messages[:-1], messages[-1] | {"content": ""}]
    note = write_note(read_messages(hidden, FORMATS["openai"], "history"), WHOLE_RUN_TOKENS)
    return Compaction(messages, len(messages), len(messages), note, [])


def score_whole_run(compaction):
    changed = submitted(compaction.messages)
    yield from score_submitted(compaction)
    for path, verb in re.findall(r"^- (\S+): (edited|written|reverted)", compaction.note, re.M):
        relative = path.removeprefix("/testbed/")
        if changed and not relative.startswith("/"):
            yield "stale or false claims", (relative in changed) == (verb == "reverted")


def score_rules(rows, seed):
    """Eight preferences among other people's questions. Every second one is taken back later."""
    chance = random.Random(seed)
    rules = [row["preference"] for row in chance.sample(rows, 8)]
    taken_back = {
        rule: chance.choice(RETRACTIONS).format(" ".join(rule.rstrip(".").split()[-3:])) for rule in rules[::2]
    }
    said = [row["question"] for row in chance.sample(rows, 150)]
    for rule in rules:
        place = chance.randrange(60)
        said.insert(place, rule)
        if rule in taken_back:
            said.insert(chance.randrange(place + 1, 120), taken_back[rule])
    history = []
    for words in ["Help me plan.", *said]:
        history += [{"role": "user", "content": words}, {"role": "assistant", "content": "Noted. " * 60}]
    request = "\n".join(map(text, Ours(BUDGET).request(history[:-1])))
    for rule in rules:
        if rule in taken_back:
            yield "stale or false claims", rule in request and taken_back[rule] not in request
        else:
            yield "live rules kept", rule in request


def tally(marks):
    marks = list(marks)
    met, asked = Counter(name for name, is_met in marks if is_met), Counter(name for name, _ in marks)
    return {name: f"{met[name]} of {asked[name]}" for name in sorted(asked)}


def report(name, halves, scorers):
    def marks(found):
        return (mark for each in found for scorer in scorers for mark in scorer(each))

    print(name)
    columns = {"even": tally(marks(halves[0])), "odd": tally(marks(halves[1]))}
    table(columns | {"bare list": tally(marks(map(bare_list, halves[0] + halves[1])))})


def as_text(messages, first=None):
    parts = []
    for place, message in enumerate(messages, first or 0):
        label = message["role"] if first is None else f"[{place}] {message['role']}"
        called = [
            f"call {each['function']['name']} {each['function']['arguments']}"
            for each in message.get("tool_calls") or ()
        ]
        parts.append("\n".join([f"## {label}", text({"content": message.get("content")}).strip(), *called]))
    return "\n\n".join(parts)


def write_blind(found, folder, seed):
    """The sets take turns, and the seed picks one compaction from each."""
    chance = random.Random(seed)
    pools = [chance.sample(even + odd, BLIND_READINGS) for even, odd in found.values()]
    for kind in ("blind", "truth"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for number in range(BLIND_READINGS):
        chosen = pools[number % len(pools)].pop()
        (folder / "blind" / f"{number + 1}.txt").write_text(as_text(chosen.request), "utf-8")
        (folder / "truth" / f"{number + 1}.txt").write_text(as_text(chosen.messages[: chosen.start], 0), "utf-8")


def rows_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def main():
    args = options(__doc__, blind="", seed=0)
    swe = load(args.data, "conversations/swe/*.json")
    toolathlon = load(args.data, "conversations/toolathlon/*.json")
    tau = [row["messages"] for row in rows_of(args.data / "conversations/tau.jsonl")]
    sets = {
        "swe": (swe, BUDGET, [score_submitted, score_checks]),
        "toolathlon": (toolathlon, BUDGET, [lambda each: score_writes(each, TOOLATHLON_WRITES)]),
        "pi": (load(args.data, "conversations/pi/*.openai.json"), BUDGET, [score_confirmed]),
        "tau": (tau, SHORT_BUDGET, [lambda each: score_writes(each, TAU_WRITES)]),
    }
    found = {}
    for name, (runs, budget, scorers) in sets.items():
        found[name] = [[each for run in runs[half::2] for each in compactions(run, budget)] for half in (0, 1)]
        report(f"{name} at {budget:,}", found[name], scorers)
    report("swe, whole runs", [list(map(whole_run, swe[half::2])) for half in (0, 1)], [score_whole_run])
    rows = rows_of(args.data / "constraints/prefeval.jsonl")
    print("prefeval")
    halves = {"even": rows[::2], "odd": rows[1::2]}
    table(
        {name: tally(mark for seed in range(20) for mark in score_rules(half, seed)) for name, half in halves.items()}
    )
    if args.blind:
        write_blind(found, Path(args.blind), args.seed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ["CTXLEDGER_HOME"] = home
        main()
