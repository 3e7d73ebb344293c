"""The text and the short values that stand around the data. What warns the model is the last to be left out."""

from ctxledger.tools.spill.formats.caveats import says_untrusted
from ctxledger.tools.spill.formats.document import Document, ProseLine, around_caveat, bare_title
from ctxledger.tools.text.jsonvalues import to_json
from ctxledger.tools.text.wording import clip, one_line, some

_MOST_WARNINGS = 3
_WARNING_CHARS = 200
_LONGEST_PATH = 60


def text_around(document: Document, detail: int) -> tuple[list[str], list[str]]:
    """The notice's lines for the text before the data, and for the text after its start."""
    titles = {table.title for table in document.tables} if len(document.tables) > 1 else set()
    lines = [line for line in dict.fromkeys(document.prose_lines) if bare_title(line.text) not in titles]
    warnings = [line for line in lines if line.text in document.partial_lines][-_MOST_WARNINGS:]
    warnings += [line for line in lines if says_untrusted(line.text)][:1]
    count = detail // 8
    shown = {*warnings, *lines[:count], *lines[-count - 1 :]}

    def quote(label: str, side: list[ProseLine]) -> list[str]:
        pieces: list[str] = []
        for line in side:
            if line in warnings:
                pieces.append(one_line(around_caveat(line.text), _WARNING_CHARS))
            elif line in shown:
                pieces.append(one_line(line.text, 40 + 4 * detail))
            elif pieces[-1:] != ["…"]:
                pieces.append("…")
        quoted = to_json("\n".join(pieces))
        return [f"{label}: {quoted}"] if pieces else []

    before = [line for line in lines if not line.follows_data]
    return quote("Text before", before), quote("Text after", [line for line in lines if line.follows_data])


def values_around(document: Document, detail: int, label: str) -> list[str]:
    """Short values as they are, and the paths of those that are too long to show."""
    warnings = document.partial_facts[: 2 * _MOST_WARNINGS]
    warnings += [fact for fact in document.facts if says_untrusted(str(fact.value)) and fact not in warnings][:1]
    others = sorted((fact for fact in document.facts if fact not in warnings), key=lambda fact: fact.path.count("."))
    shown = [f"{clip(fact.path, _LONGEST_PATH)}: {clip(to_json(fact.value), _WARNING_CHARS)}" for fact in warnings]
    shown += [f"{clip(fact.path, _LONGEST_PATH)}: {clip(to_json(fact.value), 20 + 3 * detail)}" for fact in others]
    lines = [f"{label}: {some(shown, len(warnings) + detail // 3, '; ')}"] if shown else []
    unshown = [clip(path, _LONGEST_PATH) for value in document.roots[:1] for path in value.long_values]
    if unshown:
        lines.append(f"Too long to show: {some(unshown, 1 + detail // 8)}")
    return lines
