"""Documents with landmarks: diffs, browser snapshots, HTML and Markdown."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ctxledger.tools.spill.notice.shape import Shape, one_line
from ctxledger.tools.storage.blocks import Spill, count, count_chars
from ctxledger.tools.text.unicode import decode
from ctxledger.tools.text.wording import call, plural

_MOST = 3000
_ROLES = rb"banner|navigation|main|complementary|contentinfo|search|form|region|dialog|alertdialog|alert|table"
# Each pattern starts with a literal, which Python's engine skips to quickly.
_COMMIT = rb"\ncommit ([0-9a-f]{7})(?:(?:[^\n]+\n){1,6}\n +([^\n]+))?"
_HEADING = rb'heading ("[^\n]*")?[^\n]*?level=(\d)(?=(?:[^\n]*:\n +- [^\n]*?: ([^\n]+))?)'
_DIFF = re.compile(rb"\n(?:diff --git [^\n]*? \"?b/|\+\+\+ (?:b/)?(?=[^\n]*\n@@))([^\n\t]+)|" + _COMMIT)
_SNAPSHOT = re.compile(rb"- '?(?:%b|(%b)\b( \"[^\n]*\")?(?= \[|:|\n))" % (_HEADING, _ROLES))
_HTML = re.compile(rb"<(?:(title|[hH][1-4])\b[^>]{0,500}>(.{0,1000}?)</\1|(main|nav|table|form)\b)", re.S)
_MARKDOWN = re.compile(rb"\n(?:(#{1,6}) +([^\n]+)|(```|~~~))")


class _Entry(NamedTuple):
    level: int
    text: str
    line: int
    char: int


def outline_shape(spill: Spill, head: str, width: int) -> Shape | None:
    if re.search(r"^(?:diff --git |commit [0-9a-f]{40}|--- .*\n\+\+\+ .*\n@@)", head[:4000], re.M):
        kind, entries = "Diff", _diff(spill)
    elif len(re.findall(r"^ *- \w+.*(?:\[ref=\w+\]|\[level=\d\])", head, re.M)) >= 3:
        kind, entries = "Page snapshot", _snapshot(spill)
    elif re.search(r"(?i)<(?:!doctype html|html|body)\b", head[:2000]) or head.lstrip().startswith("<div"):
        kind, entries = "HTML", _html(spill)
    elif _is_markdown(head):
        kind, entries = "Markdown", _markdown(spill)
    else:
        return None
    found = list(islice(entries, _MOST))
    if not found:
        return None
    size, ordered = _files(found) if kind == "Diff" else (plural(len(found), "landmark"), found)
    by_chars = spill.long_lines
    if len(found) == _MOST:
        size += f" up to {f'char {found[-1].char}' if by_chars else f'line {found[-1].line}'}"

    def body(detail: int) -> list[str]:
        shown = _select(ordered, 1 + detail * 3 // 5)
        return [
            f"Outline ({len(shown)} of {len(ordered):,}), by {'char' if by_chars else 'line'}:",
            *(f"{each.char if by_chars else each.line} {one_line(each.text, min(width, 80))}" for each in shown),
        ]

    where = {"char_offset": found[0].char} if by_chars else {"offset": found[0].line, "limit": 50}
    return Shape(f"{kind}, {size}", body, [call("spill_read", id=spill.id, **where)])


def _files(entries: list[_Entry]) -> tuple[str, list[_Entry]]:
    """A diff's totals, and its commits and files, each file where it first changes."""
    commits = [entry for entry in entries if entry.level == 1]
    firsts = {entry.text: entry for entry in reversed(entries) if entry.level == 2}
    size = plural(len(firsts), "file") + f", {plural(len(commits), 'commit')}" * bool(commits)
    return size, sorted([*commits, *firsts.values()], key=lambda entry: entry.line)


def _select(entries: list[_Entry], most: int) -> list[_Entry]:
    """Whole levels from the top; of a level that does not fit, an even spread."""
    shown: list[_Entry] = []
    for level in sorted({entry.level for entry in entries}):
        peers, room = [entry for entry in entries if entry.level == level], most - len(shown)
        if len(peers) > room:
            shown += [peers[n * len(peers) // room] for n in range(room if len(shown) < most // 3 + 1 else 0)]
            break
        shown += peers
    return sorted(shown, key=lambda entry: entry.char)


def _is_markdown(head: str) -> bool:
    # Comments in scripts also start with #, but seldom stand between blank lines.
    return bool(re.search(r"(?:\A\ufeff?|\n\r?\n)#{1,3} \S.*\n\r?\n|^#{2,4} \w", head, re.M)) and not re.search(
        r"\A#!|\A(?:#.*\n|\n)*(?:import|from|\"\"\")", head
    )


def _find(spill: Spill, pattern: re.Pattern[bytes]) -> Iterator[tuple[list[str], int, int]]:
    """Each match's groups, line and character."""
    for mark, block in spill.blocks():
        data, line, char, counted = b"\n" + block, mark.newlines, mark.chars - 1, 0
        for match in pattern.finditer(data):
            start = match.start() + match[0].startswith(b"\n")
            line, char = line + count(data, b"\n", counted, start), char + count_chars(data[counted:start])
            counted = start
            yield [decode(group or b"").strip() for group in match.groups()], line, char


def _diff(spill: Spill) -> Iterator[_Entry]:
    last = "", 0
    for (file, commit, subject), line, char in _find(spill, _DIFF):
        # Git names a file twice, a few lines apart.
        if commit or (file != "/dev/null" and not (file == last[0] and line - last[1] <= 7)):
            last = file, line
            yield _Entry(1 if commit else 2, file or f"commit {commit} {subject}", line, char)


def _snapshot(spill: Spill) -> Iterator[_Entry]:
    for (heading, level, child, role, name), *place in _find(spill, _SNAPSHOT):
        major = role in ("main", "banner", "contentinfo", "dialog", "alertdialog", "alert")
        text = f"h{level} {heading or child}" if level else f"{role} {name}"
        yield _Entry(int(level) if level else 1 if major else 4, text, *place)


def _html(spill: Spill) -> Iterator[_Entry]:
    from html import unescape

    for (tag, text, landmark), *place in _find(spill, _HTML):
        level = int(tag[1]) if tag[-1:].isdigit() else 1 if tag or landmark == "main" else 4
        yield _Entry(level, f"<{(tag or landmark).lower()}> {unescape(re.sub('<[^<>]*>', '', text))}", *place)


def _markdown(spill: Spill) -> Iterator[_Entry]:
    open_fence = ""
    for (hashes, text, fence), *place in _find(spill, _MARKDOWN):
        if fence:
            open_fence = "" if fence == open_fence else open_fence or fence
        elif not open_fence:
            yield _Entry(len(hashes), f"{hashes} {text}", *place)
