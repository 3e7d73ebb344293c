"""An upstream's result as the text that a script's `call` gives."""

import json
from io import BytesIO
from typing import Any

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.script.reads import Reads
from ctxledger.tools.spill.beside import caveat_beside
from ctxledger.tools.spill.parts import ResultPart, read_content
from ctxledger.tools.storage.blocks import Text, write_blocks
from ctxledger.tools.text.jsonspan import ByteSource, Span
from ctxledger.tools.text.jsonvalues import Json, dig, to_json
from ctxledger.tools.text.unicode import decode, encode


def result_text(result: Json, tool: str, reads: Reads, caller: Caller) -> str:
    """Its blocks of text, each from a new line; `structuredContent` if there is none. What is lost is noted."""
    content, structured = result.get("content"), result.get("structuredContent")
    texts = [_text_of(block) for block in content] if isinstance(content, list) else []
    if None in texts:
        reads.add_notes(tool, ["Images and other blocks that are not text were left out. Call it directly for them"])
    text = "\n".join(each for each in texts if each is not None)
    if not text and structured is not None:
        text, structured = to_json(structured), None

    file = BytesIO()
    with Text(tool, file, write_blocks([encode(text)], file).block_index, caller.scratch_folder) as data:
        reads.add_caveats_in(tool, data)
        if structured is not None:
            beside = ResultPart(len(texts), "structuredContent", _as_span(structured))
            reads.add_notes(tool, [caveat_beside(data, [beside])])
    return text


def _text_of(block: Any) -> str | None:
    if isinstance(text := dig(block, "text"), str):
        return text
    parts = read_content(_as_span([block])).parts  # a resource or a link, read as it would be for a spill
    return decode(b"".join(parts[0].chunks())) if parts else None


def _as_span(value: Any) -> Span:
    return ByteSource.of(json.dumps(value).encode()).value()
