"""The call that made a spill: what it asked for, and how its result differs from that of the last such call."""

import json
import re

from xxhash import xxh3_128_hexdigest

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.spill.spiller import Spiller
from ctxledger.tools.storage.blocks import Spill
from ctxledger.tools.storage.records import CallRecord
from ctxledger.tools.text.jsonvalues import Json
from ctxledger.tools.text.masking import MASK, without_keys, without_random_words
from ctxledger.tools.text.wording import call, clip

_NAMES_SUBJECT = re.compile(r".*(?:path|url|uri|file|file_?name|dir|directory|folder|link)s?", re.I)
_PARAMETERS = re.compile(r"(?<=[?#;])[^?#;=\s]*=\S*")  # also of a URL that has no scheme or no host
_LONGEST_PATH = 4096  # characters; a longer value is content, whatever its name
_LONGEST_SUBJECT = 160
_COMPARED_UP_TO = 1_000_000  # bytes; to compare larger results would delay them


def call_record(tool: str, arguments: Json, spill_number: int = 0) -> CallRecord:
    """A result may have several spills. Each is compared with the one that had its number last time."""
    written = json.dumps([tool, arguments, spill_number], sort_keys=True)
    return CallRecord(xxh3_128_hexdigest(written.encode()), _subject(arguments))


def note_call(spill: Spill, spiller: Spiller, arguments: Json, spill_number: int) -> str:
    """Record the call. If it last gave another result, which can still be read, say how much has changed."""
    caller, origin = spiller.caller, spiller.origin
    try:
        last = caller.store.record_call(spill.id, origin, call_record(origin.tool, arguments, spill_number))
        if last is None or last == spill.id:
            return ""
        with caller.open(last) as old:
            amount = _how_much_changed(old, spill)
    except (LedgerError, RecursionError):  # the result is whole without this
        return ""
    return f"[Since this call's last result: {amount}] {call('spill_read', id=spill.id, diff=f'spill://{last}')}"


def _subject(arguments: Json) -> str:
    """The paths and URLs among the arguments, on one line and with secrets masked."""
    found = []
    for name, value in arguments.items():
        for item in value if isinstance(value, list) else [value]:
            if _is_path_or_url(name, item):
                found.append(_masked(" ".join(item.split())))
    return clip(" ".join(found), _LONGEST_SUBJECT)


def _masked(path_or_url: str) -> str:
    text = _PARAMETERS.sub(MASK, without_keys(path_or_url))
    return without_random_words(text) if "://" in text else text  # webhooks have their key in the path


def _is_path_or_url(name: str, value: object) -> bool:
    if not isinstance(value, str) or len(value) > _LONGEST_PATH or "\n" in value:
        return False
    return bool(_NAMES_SUBJECT.fullmatch(name)) or value.startswith(("http://", "https://"))


def _how_much_changed(old: Spill, new: Spill) -> str:
    if max(old.size, new.size) > _COMPARED_UP_TO:
        return f"other content, {new.chars - old.chars:+,} chars in size"
    from ctxledger.tools.spill.reading.changes import compare  # most calls never repeat, and need no RapidFuzz

    return compare(old, new).summary()
