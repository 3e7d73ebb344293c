"""Limits on what is recalled into a context: memories, project files, tools, skills and snippets."""

import re

from limit_rig import UPSTREAM_ENTRY, Failure, expect, expect_reply_size

from .common import MB, reply_pieces, trial, words


@trial()
def memory_question(rig, over):
    rig.serve()
    rig.call("memory_write", text="The walrus sleeps.")
    reply = rig.call("memory_search", query=" ".join([*words(99 + over), "walrus"]))
    expect("first 100 terms" if over else "The walrus sleeps.", reply)


@trial()
def query_length(rig, over):
    rig.serve(upstreams={"a": UPSTREAM_ENTRY}, catalog={"expose": "search"})
    rig.call("memory_write", text="The widget is blue.")
    query = "widget".rjust(4000 + over, ".")
    expect("first 4,000 characters" if over else "widget is blue", rig.call("memory_search", query=query))
    expect("first 4,000 characters" if over else "a/widget", rig.call("tool_search", query=query))


def _assemble_with_memory(rig, query):
    rig.serve()
    rig.call("memory_write", text="The walrus sleeps.")
    history = [{"role": "user", "content": "Hello."}]
    return rig.call("assemble_context", history=history, window=8000, memory_query=query)


@trial()
def memory_query_length(rig, over):
    reply = _assemble_with_memory(rig, "walrus".rjust(4000 + over, "."))
    expect("first 4,000 characters" if over else "The walrus sleeps.", reply)


@trial()
def memory_query_terms(rig, over):
    reply = _assemble_with_memory(rig, " ".join([*words(99 + over), "walrus"]))
    expect("first 100 terms" if over else "The walrus sleeps.", reply)


@trial()
def memory_reply(rig, over):
    rig.serve()
    text = " ".join(reply_pieces(over))
    rig.call("memory_write", key="long", text=text)
    replies = [rig.call("memory_read", id="long")]
    if over:
        expect("char_offset=", replies[0])
        offset = int(re.search(r"char_offset=(\d+)", replies[0])[1])
        replies.append(rig.call("memory_read", id="long", char_offset=offset))
    for reply in replies:
        expect_reply_size(reply)
    if "".join(reply.partition("\n")[2] for reply in replies) != text:
        raise Failure("the pages do not add up to the text")


@trial()
def memory_text(rig, over):
    rig.serve()
    reply = rig.call("memory_write", key="long", text="walrus".rjust(1_000_000 + over))
    expect("1,000,000" if over else "walrus", reply if over else rig.call("memory_search", query="walrus"))


@trial()
def memory_names(rig, over):
    rig.serve()
    name = "k" * (300 + over)
    for word, field in {"walrus": {"key": name}, "otter": {"thread": name}, "heron": {"tags": [name]}}.items():
        reply = rig.call("memory_write", text=f"The {word} sleeps.", **field)
        expect("300" if over else f"{word} sleeps", reply if over else rig.call("memory_search", query=word))


@trial()
def memory_tags(rig, over):
    rig.serve()
    tags = words(50 + over)
    reply = rig.call("memory_write", text="The walrus sleeps.", tags=tags)
    expect("50" if over else "walrus", reply if over else rig.call("memory_search", query="", tags=tags[-1:]))


@trial()
def project_file(rig, over):
    file = rig.folder / "notes.md"
    filler = "".join(f"Paragraph {number} says little.\n\n" for number in range(400_000))
    file.write_text((filler + "The walrus sleeps.")[-(10 * MB + over) :], newline="")
    rig.serve(memory={"folders": [str(file)]})
    expect("over 10 MB" if over else "walrus sleeps", rig.call("memory_search", query="walrus"))


@trial()
def project_files(rig, over):
    folder = rig.folder / "notes"
    folder.mkdir()
    for number in range(20_000 + over - 1):  # the folder itself is one
        (folder / f"{number:05}.md").write_text("Little is said." if number else "The walrus sleeps.")
    rig.serve(memory={"folders": [str(folder)]})
    expect("20,000 files" if over else "walrus sleeps", rig.call("memory_search", query="walrus"))


@trial()
def skill_file(rig, over):
    skill = rig.folder / "skills/tides"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tides\ndescription: Tide tables\n---\nSee data.txt.")
    (skill / "data.txt").write_text("x" * (10 * MB + over))
    rig.serve(catalog={"skills": [str(skill.parent)]})
    reply = rig.call("skill_read", name="tides", file="data.txt")
    expect("10,000,000 bytes" if over else "10,000,000 chars", reply)


@trial()
def snippets(rig, over):
    rig.serve()
    texts = [{"text": f"Order {number} has shipped."} for number in range(10_000 + over)]
    history = [{"role": "user", "content": "Which orders have shipped?"}]
    reply = rig.call("assemble_context", history=history, window=4_000_000, snippets=texts)
    expect("10000" if over else "Order 9999 has shipped.", reply)
