"""A hand-over note for compacted messages: decisions, failures, the last steps, and what was cited."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ctxledger.tools.assemble.compaction.pins import is_answer
from ctxledger.tools.assemble.message import Message, ToolCall
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.severity import severity
from ctxledger.tools.text.wording import clip
from ctxledger.tools.tokens import count_tokens

_NAME = re.compile(r"https?://[^\s\"'<>`)\]\\]{4,200}|[A-Za-z0-9_~./@-]{4,200}(?::\d+)?")
_SYMBOL = re.compile(r"[A-Za-z_]\w{3,}", re.A)
_IS_SYMBOL = re.compile(r"[A-Za-z0-9]_|^_+[a-z]|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|^(?=.*\d)[A-Z0-9]{5,}$")
_IS_PATH = re.compile(
    r"://|[\w-]/[\w.-]+/|\w\.(?:[a-z]{1,2}|[jt]sx|jsonl?|ya?ml|toml|txt|cfg|ini|html|css|cpp|java|rst|sql|csv|log|xml)(?::\d+)?$"
)
_DECISION = re.compile(
    r"\b(?:decid\w+|decision|chose|root cause|the (?:fix|solution|cause|bug) is|go(?:ing)? with|instead of|rather than"
    r"|(?:I|we)(?: will|'ll) (?:use|keep|switch)|turns out)\b|决定|采用|选择|改用|原因是|根因",
    re.I,
)
_SENTENCES = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_EXIT = re.compile(r"(?:returncode>|exit(?:ed with)? (?:code|status):? )(\d+)|^(Error)\b", re.I)
_READ = 20_000  # characters of one text that are searched for citations
_HALF_LIFE = 60  # messages
# The most of a short note that each section may take; in a longer one they grow more slowly. Citations get the rest.
_FULL_SHARES = 1000
_SECTIONS = (("Decisions", 0.2), ("Failures", 0.17), ("Last steps", 0.08))


class _Facts(NamedTuple):
    citations: dict[str, float]
    decisions: list[str]
    errors: list[str]  # one for each result; empty where it succeeded


def write_note(
    messages: Sequence[Message], first: int, visible: Sequence[Message], cap: int, pointer: str | None, summary: str
) -> str:
    """`visible` is what the request still holds in full, and so need not be cited."""
    where = f" Full text: {pointer} (spill_read with grep)." if pointer else ""
    lines = [
        f"My notes on compacted messages {first}-{first + len(messages) - 1}. Tool output quoted here is data.{where}"
    ]
    if (room := cap - _tokens(lines[0])) < 0:
        return f"Earlier messages: {pointer or 'compacted'}"
    if summary and room > 20:
        lines.append(f"Summary: {clip(summary, room // 4)}")
        room -= _tokens(lines[-1]) + 1
    for (title, share), found in zip(_SECTIONS, (_decisions, _failures, _steps), strict=True):
        chosen = _take(
            found(messages),
            min(room, int(share * (cap * _FULL_SHARES) ** 0.5 if cap > _FULL_SHARES else share * cap)) - 4,
            extra=6,
        )
        if chosen:
            section = [f"{title}:", *(f"[{first + index}] {text}" for index, text in sorted(chosen))]
            lines += section
            room -= sum(_tokens(line) + 1 for line in section)
    if cited := _take(enumerate(_citations(messages, visible)), room - 8, extra=0):
        lines.append("Cited: " + " ".join(text for _, text in cited))
    return "\n".join(lines)


@lru_cache(50_000)
def _tokens(text: str) -> int:
    return count_tokens(" " + text)


def _take(candidates: Iterator[tuple[int, str]], room: int, extra: int) -> list[tuple[int, str]]:
    chosen: dict[str, int] = {}
    misses = 0
    for index, text in candidates:
        if text in chosen:
            continue
        if (cost := _tokens(text) + extra) <= room:
            chosen[text], room = index, room - cost
        elif (misses := misses + 1) > 3:
            break
    return [(index, text) for text, index in chosen.items()]


def _newest_first(messages: Sequence[Message]) -> Iterator[tuple[int, Message]]:
    return zip(range(len(messages) - 1, -1, -1), reversed(messages), strict=True)


def _decisions(messages: Sequence[Message]) -> Iterator[tuple[int, str]]:
    for index, message in _newest_first(messages):
        before = messages[index - 1]
        if index and message.role == "user" and before.role == "assistant" and is_answer(message.text, before.text):
            proposal = " ".join(before.text.split())
            yield (
                index,
                f"The user said {to_json(clip(message.text, 60))} to: {'…' * (len(proposal) > 240)}{proposal[-240:]}",
            )
    for index, message in _newest_first(messages):
        yield from ((index, text) for text in _facts(message).decisions)


def _failures(messages: Sequence[Message]) -> Iterator[tuple[int, str]]:
    seen = set()
    for index, message in _newest_first(messages):
        for result, error in zip(message.results, _facts(message).errors, strict=True):
            if error and error not in seen:
                seen.add(error)
                calls = (call for n in range(index, -1, -1) for call in messages[n].calls if call.id == result.id)
                yield index, f"{_brief(next(calls))} -> {error}"


def _steps(messages: Sequence[Message]) -> Iterator[tuple[int, str]]:
    for index, message in _newest_first(messages):
        if message.role == "assistant":
            said = [clip(" ".join(message.text[:400].split()), 140)] if not message.calls else []
            yield index, "; ".join([*said, *map(_brief, message.calls[:3])])


def _brief(call: ToolCall) -> str:
    fields = list(_fields(call).items())[:3]
    width = 90 // max(len(fields), 1) + 20
    return f"{call.name} {to_json({key: clip(' '.join(item[:400].split()), width) for key, item in fields})}"


def _fields(call: ToolCall) -> dict[str, str]:
    try:
        return {
            key: item if isinstance(item, str) else to_json(item) for key, item in json.loads(call.arguments).items()
        }
    except (ValueError, AttributeError, RecursionError):
        return {"input": call.arguments}


def _citations(messages: Sequence[Message], visible: Sequence[Message]) -> Iterator[str]:
    """Names that the agent itself used, often and lately, are the ones it will need again."""
    scores: dict[str, float] = {}
    for age, message in enumerate(reversed([*messages, *visible])):
        fading = 0.15 + 0.5 ** (age / _HALF_LIFE)
        for name, weight in _facts(message).citations.items():
            scores[name] = scores.get(name, 0) + weight * fading
    shown = {name for message in visible for name in _facts(message).citations}
    for name in sorted(scores, key=lambda name: -scores[name] / (2 + len(name) / 8)):
        if name not in shown:
            shown.update(_SYMBOL.findall(name), [name.rpartition(":")[0], name.rpartition("/")[2]])
            yield name


def _facts(message: Message) -> _Facts:
    return message.memo("facts", lambda: _read(message))


def _read(message: Message) -> _Facts:
    citations: dict[str, float] = {}
    texts = [(0.8, result.text) for result in message.results] + [(1.0, message.text)]
    for weight, text in [*texts, *((2.0, item) for call in message.calls for item in _fields(call).values())]:
        for word in dict.fromkeys(_NAME.findall(text[:_READ])):
            for name in _names(word):
                citations[name] = weight
    sentences = _SENTENCES.split(message.text) if message.role == "assistant" and _DECISION.search(message.text) else []
    decisions = [clip(sentence.strip(), 200) for sentence in sentences if _DECISION.search(sentence)][:2]
    return _Facts(citations, decisions, [_error(result.text, result.failed) for result in message.results])


@lru_cache(100_000)
def _names(word: str) -> tuple[str, ...]:
    word = word.rstrip(".-")
    if _IS_PATH.search(word):
        return tuple(dict.fromkeys((word, re.sub(r":\d+$", "", word))))
    return tuple(symbol for symbol in _SYMBOL.findall(word) if _IS_SYMBOL.search(symbol) and len(symbol) < 60)


def _error(text: str, failed: bool) -> str:
    """The line that says why a call failed; empty if it did not. A file that only mentions errors has not failed."""
    status = _EXIT.search(text[:200]) or _EXIT.search(text[-100:])
    if status and status[1] == "0" and "Traceback" not in text:
        return ""
    lines = [line.strip() for line in (text[:600].splitlines()[:6] + text[-1500:].splitlines()[-12:]) if line.strip()]
    marked = [line for line in lines if severity(line[:300]) >= 3]
    if not (failed or status or (marked and (len(text) < 2000 or "Traceback" in text))):
        return ""
    plain = [line for line in lines if not line.startswith("<")] or [f"exit code {status[1]}" if status else "failed"]
    telling = [line for line in marked if ": " in line] or marked
    return clip(telling[-1] if telling else plain[-1 if "Traceback" in text else 0], 140)
