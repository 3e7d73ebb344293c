"""Guess why two requests part ways, from the text around their first difference."""

import re
from collections.abc import Sequence

from ctxledger.tools.assemble.hazards import hazards
from ctxledger.tools.report.segments import Segment

FIXES = {
    "clock": "Move the time to the end of the request, or behind a tool such as current_time.",
    "id": "Keep request and session ids out of the prompt, or put them last.",
    "reordered tools": "Sort the tools by name, and their keys too.",
    "changed tools": "Keep the tool list fixed, and load rare tools on demand.",
    "injected memory": "Put retrieved text last, or behind a tool such as memory_search.",
    "rewritten history": "Only append; compact rarely and in large steps, as assemble_context does.",
    "changed system prompt": "Keep the system prompt fixed, and put what changes last.",
    "changed model": "Each model has its own cache. Keep to one in a conversation.",
    "changed setting": "This setting is part of the cached prefix. Keep to one value in a conversation.",
    "no breakpoint": "Put a breakpoint after the last text that repeats: cache_control for Claude, "
    "prompt_cache_breakpoint for GPT.",
    "breakpoint after changing text": "Put a breakpoint before the text that changes: cache_control for Claude, "
    "prompt_cache_breakpoint for GPT.",
    "breakpoint out of reach": "Claude looks back 20 blocks. Keep a breakpoint where the last request ended.",
}
_MEMORY = re.compile(
    r"memor(?:y|ies)|retriev|recall|relevant|<context|user (?:profile|prefer)|known facts|记忆|检索", re.I
)
_HEX_ID = re.compile(r"(?=[a-f]*\d)[0-9a-f]{8}")
_NOT_IN_A_WORD = re.compile(r"[^\w-]")
_NEAR_CHARS = 80  # a clock or an id lies this close to the difference
_LABEL_CHARS = 12  # what stands just before a clock, such as the weekday, changes with it
_HEADING_CHARS = 200  # retrieved text is announced at the start of its message,
_LEAD_CHARS = 600  # or not far above the difference


def break_cause(old: Sequence[Segment], new: Sequence[Segment], index: int, at: int) -> str:
    """A key of FIXES. The requests first differ in the segment at `index`, at the character `at`."""
    was, now = old[index], new[index]
    accounts = (was.account, now.account)
    if "tools" in accounts and _tools_in_any_order(old) == _tools_in_any_order(new):
        return "reordered tools"
    if kinds := _hazards_at(was.text, at) & _hazards_at(now.text, at):
        return min(kinds)
    if _is_in_hex_id(was.text, at) and _is_in_hex_id(now.text, at):
        return "id"
    if "tools" in accounts:
        return "changed tools"
    if _is_in_memories(was, at) or _is_in_memories(now, at):
        return "injected memory"
    if "system" in accounts:
        return "changed system prompt"
    return "rewritten history"


def _tools_in_any_order(segments: Sequence[Segment]) -> list[str]:
    """Sorting each tool's characters hides the order of its keys too."""
    return sorted("".join(sorted(each.text)) for each in segments if each.account == "tools")


def _hazards_at(text: str, at: int) -> set[str]:
    """Which of `clock` and `id` the difference falls in."""
    start = max(at - _NEAR_CHARS, 0)
    found = hazards(text[start : at + _NEAR_CHARS])
    return {kind for kind, match in found if match.start() - _LABEL_CHARS <= at - start <= match.end()}


def _is_in_hex_id(text: str, at: int) -> bool:
    before = _NOT_IN_A_WORD.split(text[max(at - _NEAR_CHARS, 0) : at])[-1]
    after = _NOT_IN_A_WORD.split(text[at : at + _NEAR_CHARS])[0]
    return bool(_HEX_ID.search(before + after))


def _is_in_memories(segment: Segment, at: int) -> bool:
    if segment.role == "assistant" or segment.kind == "result":
        return False
    around = segment.text[max(at - _LEAD_CHARS, 0) : at + _HEADING_CHARS]
    return bool(_MEMORY.search(segment.text[:_HEADING_CHARS] + around))
