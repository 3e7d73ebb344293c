"""Look-ups on real results, for one reader who sees only the repacked forms and one who sees only the originals.

Without --answers, it writes repacked.txt and original.txt to --folder. Each reader answers by eye, in a JSON object
from question number to answer, which --answers then marks. The truth comes from the original's parsed data.
"""

import json
import random
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from bill import Run
from harness import options, table

from ctxledger.tools.spill.repack.forms import repack

SIZES = range(2000, 16_000)  # characters, so that one reader can take them all
RESULTS_OF_A_TOOL = 2
QUESTIONS_OF_A_RESULT = 4
LONGEST_ANSWER = 60
NODE = re.compile(r'(?m)^( *)- (\w+)(?: "([^"\\]{3,60})")?(?: \[\w+(?:=\d)?\])* \[ref=(e\d+)\]( \[cursor=pointer\])?')


class LookUp(NamedTuple):
    question: str
    answer: str


class Sheet(NamedTuple):
    form: str
    text: str
    look_ups: list[LookUp]


def lists_of_records(value, path="$"):
    if isinstance(value, list) and len(value) > 2 and all(isinstance(item, dict) for item in value):
        yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from lists_of_records(item, f"{path}.{key}")


def fields(record, prefix=""):
    for key, value in record.items():
        if isinstance(value, dict):
            yield from fields(value, f"{prefix}{key}.")
        elif not isinstance(value, list) and 0 < len(str(value)) <= LONGEST_ANSWER:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)


def about_records(value):
    for path, records in lists_of_records(value):
        flat = [dict(fields(record)) for record in records]
        keys = [key for key in flat[0] if len({record.get(key) for record in flat} - {None}) == len(flat)]
        for record in flat if keys else []:
            for name in sorted(record.keys() - {keys[0]}):
                yield LookUp(f"In the list {path}, what is {name} where {keys[0]} is {record[keys[0]]}?", record[name])


def about_snapshot(text):
    nodes = NODE.findall(text)
    names = Counter((role, name) for _, role, name, _, _ in nodes)
    for number, (indent, role, name, ref, pointer) in enumerate(nodes):
        if name and names[role, name] == 1:
            yield LookUp(f'What is the ref of the {role} named "{name}"?', ref)
            yield LookUp(f"Does {ref} have a pointer cursor (yes or no)?", "yes" if pointer else "no")
            outer = [node for node in nodes[:number] if len(node[0]) < len(indent)]
            if outer and len(outer[-1][0]) == len(indent) - 2:
                yield LookUp(f"What is the ref of the parent of {ref}?", outer[-1][3])


def padded(records):
    rows = [list(records[0]), *([str(value) for value in record.values()] for record in records)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def sheets_of(text):
    """Few of these runs' servers print reprs or padded tables, so flat records are written in those forms too."""
    if "[ref=" in text:
        yield Sheet("page snapshot", text, list(about_snapshot(text)))
        return
    try:
        value = json.loads(text)
    except ValueError:
        return
    look_ups = list(about_records(value))
    yield Sheet("JSON", text, look_ups)
    if (
        look_ups
        and isinstance(value, list)
        and all(dict(fields(each)).keys() == each.keys() == value[0].keys() for each in value)
    ):
        yield Sheet("Python repr", repr(value), look_ups)
        yield Sheet("padded table", padded(value), look_ups)


def chosen_sheets(data):
    pick, taken = random.Random(0), Counter()
    for file in sorted(Path(data, "conversations/toolathlon").glob("*.json")):
        for result in Run(file).results():
            for sheet in sheets_of(result.text) if len(result.text) in SIZES else []:
                is_new = taken[result.tool, sheet.form] < RESULTS_OF_A_TOOL
                if is_new and len(sheet.look_ups) >= QUESTIONS_OF_A_RESULT and repack(sheet.text):
                    taken[result.tool, sheet.form] += 1
                    yield sheet._replace(look_ups=pick.sample(sheet.look_ups, QUESTIONS_OF_A_RESULT))


def as_shown(text):
    repacked = repack(text)
    return f"{repacked.text}\n[Repacked without loss{'; ' if repacked.legend else ''}{repacked.legend}.]"


def write(sheets, file, show):
    pages = []
    for place, sheet in enumerate(sheets):
        first = place * QUESTIONS_OF_A_RESULT + 1
        questions = [f"Q{number}. {each.question}" for number, each in enumerate(sheet.look_ups, first)]
        pages.append("\n".join([f"===== Result {place + 1}", show(sheet.text), "----- Questions", *questions]))
    file.write_text("\n\n".join(pages), encoding="utf-8")


def marks(sheets, answers):
    asked = [(sheet.form, each) for sheet in sheets for each in sheet.look_ups]
    right = Counter()
    for number, (form, each) in enumerate(asked, 1):
        given = answers.get(str(number), "")
        is_right = (given if isinstance(given, str) else json.dumps(given)).lower() == each.answer.lower()
        right[form] += is_right
        if not is_right:
            print(f"Q{number}. {each.question} It is {each.answer!r}, not {given!r}.")
    return {"asked": Counter(form for form, _ in asked), "right": right}


if __name__ == "__main__":
    args = options(__doc__, folder=".", answers="")
    sheets = list(chosen_sheets(args.data))
    if args.answers:
        table(marks(sheets, json.loads(Path(args.answers).read_text(encoding="utf-8"))))
    else:
        write(sheets, Path(args.folder, "original.txt"), str)
        write(sheets, Path(args.folder, "repacked.txt"), as_shown)
