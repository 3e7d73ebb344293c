"""A result that fits the limits but is not small. It is stored, shown with its pointer, and perhaps repacked."""

from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.limits import UNLIMITED
from ctxledger.tools.spill.accounting import enter_mid_sized
from ctxledger.tools.spill.beside import keep_caveat
from ctxledger.tools.spill.calls import call_record
from ctxledger.tools.spill.parts import ResultContent, ResultPart, joined_chunks, new_blocks, text_block
from ctxledger.tools.spill.repack.files import may_give_a_file
from ctxledger.tools.spill.repack.forms import Repacked, repack
from ctxledger.tools.spill.repack.values import read_json
from ctxledger.tools.spill.repeats import repeats_text
from ctxledger.tools.spill.spiller import Chunks, Spiller
from ctxledger.tools.text.jsonspan import ByteSource, Span
from ctxledger.tools.text.jsonvalues import Json, to_json
from ctxledger.tools.text.unicode import decode, encode, has_stray_bytes

_LABEL_KEY = "$ctxledger"  # in `structuredContent`, which some hosts show instead of the blocks
_LABEL_CHARS = 120  # at most
_SHORTEST_REPACKED = 500  # characters of one block among several


class _Shown(NamedTuple):
    """What the model gets of the blocks, or of `structuredContent`."""

    original: str
    text: str


class MidSizedResult:
    def __init__(self, spiller: Spiller, arguments: Json | None, *, only_to_save: bool = False) -> None:
        """`arguments` are the call's, or None if they are not known."""
        self._spiller = spiller
        self._arguments = arguments
        self._only_to_save = only_to_save
        self._min_chars = spiller.caller.policy.spill.min_chars

    @cached_property
    def _may_repack(self) -> bool:
        """It reads all the arguments, which a result that turns out to be small need not pay for."""
        tool = self._spiller.origin.tool
        if self._arguments is None or not self._spiller.caller.policy.spill.repacks(tool):
            return False
        return not may_give_a_file(tool.rpartition("/")[2], self._arguments)

    def with_pointers(self, fields: Json, content: ResultContent, structured: ResultPart | None) -> Json | None:
        """The result's new fields. None if it should pass as it came, as it does if it cannot be stored."""
        changed = dict(fields)
        try:
            blocks = self._change_blocks(changed, content, structured)
            value = None
            if structured and blocks and _is_needless(structured.value, content, blocks):
                del changed["structuredContent"]
            elif structured:
                value = self._change_structured(changed, structured)
        except (OSError, LedgerError):
            return None
        shown = [each for each in (blocks, value) if each]
        # The estimate of tokens is cautious by far more than a pointer, so only the sizes can have passed a limit.
        sizes = self._spiller.limits._replace(tokens=UNLIMITED)
        if not shown or not all(sizes.fit(each.text) for each in shown):
            return None
        enter_mid_sized(self._spiller.caller, self._spiller.origin.tool, *shown[0])
        return changed

    def _change_blocks(self, fields: Json, content: ResultContent, structured: ResultPart | None) -> _Shown | None:
        texts = {part: _text_of(part.chunks) for part in content.parts if not part.is_link}
        if sum(map(len, texts.values())) < self._min_chars:
            return None
        repacked = self._repacked_blocks(content, texts)
        if self._only_to_save and not repacked:
            return None
        # One large block is stored alone, so that its pointer stands for exactly that file or those rows.
        large = [part for part, text in texts.items() if len(text) >= self._min_chars]
        stored = large if len(large) == 1 else list(texts)
        beside = [part for part in [*texts, structured] if part and part not in stored]
        id = self._store(stored[0].chunks if len(stored) == 1 else partial(joined_chunks, stored), beside)

        label = f"[{_label(id, [each for each in repacked.values() if each])}]"
        new_texts = {place: each.text if each else None for place, each in repacked.items()}
        fields["content"] = [*new_blocks(content, new_texts, text_block), text_block(label, None)]
        kept = [text for part, text in texts.items() if part.place not in repacked]
        return _Shown("".join(texts.values()), "".join([*kept, *filter(None, new_texts.values()), label]))

    def _repacked_blocks(self, content: ResultContent, texts: dict[ResultPart, str]) -> dict[int, Repacked | None]:
        """By place. None stands for a block that was folded into the first."""
        if not self._may_repack:
            return {}
        plain = {part: text for part, text in texts.items() if not part.label}  # a resource is a file
        if (as_list := _records_as_list(content, plain)) and (repacked := repack(as_list)):
            first, *others = plain
            return {first.place: repacked} | dict.fromkeys(part.place for part in others)
        long = {part: text for part, text in plain.items() if len(text) >= _SHORTEST_REPACKED and not part.is_crowd}
        return {part.place: repacked for part, text in long.items() if (repacked := repack(text))}

    def _change_structured(self, fields: Json, structured: ResultPart) -> _Shown | None:
        text = _text_of(structured.chunks)
        if structured.value.kind != b"{" or len(text) < self._min_chars:
            return None
        id = self._store(structured.chunks, beside=[])
        repacked = repack(text) if self._may_repack else None
        label = _label(id, [repacked] if repacked else [])
        members = (repacked.text if repacked else text).removesuffix("}")
        # A message is one line. In valid JSON, a line end is only ever a space between values.
        labelled = f"{members},{to_json(_LABEL_KEY)}:{to_json(label)}}}".replace("\n", "")
        fields["structuredContent"] = ByteSource.of(encode(labelled)).value()
        return _Shown(text, labelled)

    def _store(self, chunks: Chunks, beside: list[ResultPart]) -> str:
        caller, origin = self._spiller.caller, self._spiller.origin
        with self._spiller.put(chunks()) as spill:
            keep_caveat(spill, beside, caller)
        if self._arguments is not None:
            caller.store.record_call(spill.id, origin, call_record(origin.tool, self._arguments))
        return spill.id


def _label(id: str, repacked: list[Repacked]) -> str:
    if not repacked:
        return f"Stored as spill://{id}"
    legends = "".join(f"; {legend}" for legend in {each.legend for each in repacked} if legend)
    return f"Repacked without loss{legends}. Original: spill://{id}"


def _is_needless(structured: Span, content: ResultContent, blocks: _Shown) -> bool:
    """It says what the blocks say, and no more briefly. A host that would have shown it then shows them."""
    is_no_briefer = len(blocks.text) <= structured.size + _LABEL_CHARS
    return is_no_briefer and repeats_text(structured, content.texts(), content.span)


def _records_as_list(content: ResultContent, texts: dict[ResultPart, str]) -> str:
    """SDKs send a list of records as one block for each. Empty if the blocks are anything else."""
    if not all(text.startswith("{") for text in texts.values()):
        return ""
    if content.is_crowd and len(content.blocks) == 1:
        as_list = _text_of(content.texts()[0])
    elif len(texts) == len(content.blocks) > 1:
        as_list = f"[{','.join(texts.values())}]"
    else:
        return ""
    with suppress(ValueError, RecursionError):
        if read_json(as_list)[1] == len(as_list):
            return as_list
    return ""


def _text_of(chunks: Chunks) -> str:
    """For showing. Stray bytes become U+FFFD, as they would in a host."""
    data = b"".join(chunks())
    return data.decode("utf-8", "replace") if has_stray_bytes(data) else decode(data)
