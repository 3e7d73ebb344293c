"""Limits on reading, searching and comparing spills."""

from limit_rig import expect, expect_reply_size

from .common import MB, MIB, trial, words


@trial()
def reply_size(rig, over):
    rig.serve()
    text = "a line of twenty b.\n" * (401 if over else 390)
    spill = rig.spill(text + "x\n" * 30_000)
    reply = rig.call("spill_read", id=spill, limit=text.count("\n"))
    expect("next: " if over else text, reply)
    expect_reply_size(reply)


@trial()
def pattern(rig, over):
    rig.serve()
    spill = rig.spill("b\n" * 30_000 + "a" * 2000)
    expect("2,000" if over else "[1 match in 1 line", rig.call("spill_read", id=spill, grep="a" * (2000 + over)))


@trial()
def matches(rig, over):
    rig.serve()
    spill = rig.spill("entry\n" * (20_000 + over))
    expect("[at least 20,000 matches" if over else "[20,000 matches", rig.call("spill_read", id=spill, grep="entry"))


@trial()
def context(rig, over):
    rig.serve()
    spill = rig.spill("b\n" * 30_000 + "hit\n")
    expect("<= 50" if over else "\n29951-b\n", rig.call("spill_read", id=spill, grep="hit", context=50 + over))


def _search(rig, question):
    rig.serve()
    spill = rig.spill("Nothing here.\n\n" * 5000 + "The walrus sleeps.\n")
    return rig.call("spill_read", id=spill, search=question)


@trial()
def question_length(rig, over):
    expect("2,000 characters" if over else "The walrus sleeps.", _search(rig, "walrus".rjust(2000 + over, ".")))


@trial()
def question_terms(rig, over):
    expect("first 64 terms" if over else "The walrus sleeps.", _search(rig, " ".join([*words(63 + over), "walrus"])))


def _last_section(rig, over, unit, last, limit):
    """`unit` is repeated up to the limit, and `last` holds the section that is asked for."""
    rig.serve()
    size = len(unit.format(number=0))
    count = limit // size + (2 if over else -2)
    spill = rig.spill("".join(unit.format(number=number) for number in range(count)) + last)
    expect("stops at line" if over else "the answer", rig.call("spill_read", id=spill, section="wanted"))


@trial()
def code_sections(rig, over):
    unit = "def step_{number:06}(items):\n" + "    items = [item + 1 for item in items if item]\n" * 10 + "\n\n"
    _last_section(rig, over, unit, "def wanted():\n    return 'the answer'\n", 8 * MIB)


@trial()
def markdown_sections(rig, over):
    unit = "## Step {number:06}\n\n" + "Some *plain* words about this step.\n\n" * 10
    _last_section(rig, over, unit, "## wanted\n\nthe answer\n", 8 * MIB)


@trial()
def other_sections(rig, over):
    unit = "diff --git a/{number:06} b/{number:06}\n--- a/{number:06}\n+++ b/{number:06}\n@@ -0,0 +1,20 @@\n"
    last = "diff --git a/wanted b/wanted\n--- a/wanted\n+++ b/wanted\n@@ -0,0 +1 @@\n+the answer\n"
    _last_section(rig, over, unit + "+a line that this commit adds to the file\n" * 20, last, 32 * MIB)


@trial()
def changes(rig, over):
    rig.serve()
    old = [f"{number}\n" for number in range(20_000)]
    new = [line for number, line in enumerate(old) if number % 10 or number >= 10 * (200 + over)]
    reply = rig.call("spill_read", id=rig.spill("".join(new)), diff=rig.spill("".join(old)))
    expect("places 1-200 shown; next: " if over else "200 places, 19,800 unchanged]", reply)


@trial()
def repeated_call(rig, over):
    rig.wrap()
    file = rig.folder / "result.txt"
    for last in ("old\n", "newer\n"):
        file.write_text(("x" * 99 + "\n") * (MB // 100 + (1 if over else -1)) + last, newline="")
        reply = rig.call("do", file=str(file))
    expect("2 chars" if over else "1 line added and 1 removed", reply.partition("Since this call")[2])
