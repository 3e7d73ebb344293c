"""Making results, and reading what replies say."""

import json
import re


def text_of(result):
    return "\n".join(block["text"] for block in result["content"] if block["type"] == "text")


def text_block(text):
    return {"type": "text", "text": text}


def pointer(notice):
    return re.search(r"spill://([0-9a-f]+)", notice)[1]


def pointer_argument(notice):
    """The argument that stands for the whole spill."""
    return "{{spill://" + pointer(notice) + "}}"


def printed_call(text, tool):
    """The arguments of the first call to `tool` that a reply prints."""
    found = re.search(rf'{tool}\(((?:"(?:[^"\\]|\\.)*"|[^)"])*)\)', text)
    if not found:
        return {}
    pairs = re.findall(r'(\w+)=("(?:[^"\\]|\\.)*"|-?\d+)', found[1])
    return {name: json.loads(value) for name, value in pairs}


def read_all(read, **arguments):
    """Follow each page's `next` call and join the bodies."""
    bodies = []
    while arguments:
        header, _, body = read(**arguments).partition("\n")
        bodies.append(body)
        arguments = printed_call(header, "spill_read")
    return "".join(bodies)


def numbered(count):
    return "".join(f"entry number {n} of the list\n" for n in range(1, count + 1))
