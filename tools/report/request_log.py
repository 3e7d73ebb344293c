"""Find the requests and responses in a log, whatever the logger put around them."""

import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.report.segments import (
    ForeignFormatError,
    LoggedReply,
    LoggedRequest,
    read_logged_reply,
    read_logged_request,
)
from ctxledger.tools.text.jsonlines import InvalidJsonError, salvage_values
from ctxledger.tools.text.jsonvalues import Json

_DEEPEST = 3  # how many objects a log may put around a request
_URL_KEYS = ("url", "uri", "path", "endpoint")
_MODEL_IN_URL = re.compile(r"\b(?:models?|deployments)/([^/:?]+)")  # Gemini, Vertex, Bedrock and Azure
_NOT_A_MODEL_CALL = re.compile(r"count_?tokens|input_tokens|embed|moderation", re.I)


class LogEntry(NamedTuple):
    """A record has a request, a reply or both. A piece of a streamed reply has neither, and is not named as skipped."""

    line: int
    request: LoggedRequest | None = None
    reply: LoggedReply | None = None
    skipped_as: str = ""


def read_log(log: str, name: str, image_tokens: int) -> Iterator[LogEntry]:
    for line, value in salvage_values(log, name):
        if isinstance(value, InvalidJsonError):
            yield LogEntry(line, skipped_as="not valid JSON")
            continue
        try:
            entry = _read_record(line, value, image_tokens)
        except ForeignFormatError as foreign:
            entry = LogEntry(line, skipped_as=f"the {foreign} format, which audit does not read")
        except (LedgerError, KeyError, TypeError, ValueError, AttributeError, RecursionError):
            entry = LogEntry(line, skipped_as="holding a message that is not valid")
        yield entry


def _read_record(line: int, record: Any, image_tokens: int) -> LogEntry:
    objects = list(_objects(record))
    url = next((each[key] for each in objects for key in _URL_KEYS if isinstance(each.get(key), str)), "")
    request = reply = None
    is_event = False
    for each in objects:
        if found := read_logged_reply(each, image_tokens):
            reply = reply or found
        elif _is_stream_event(each) and request is None:
            is_event = True
        elif request is None and "call_id" not in each:  # a custom tool's call has an `input` too
            request = read_logged_request(each, image_tokens)
    if request is None:
        return LogEntry(line, reply=reply, skipped_as="" if reply or is_event else "not a model request")
    request = request._replace(model=(request.model or _model_beside(objects, url)).removeprefix("models/"))
    if _NOT_A_MODEL_CALL.search(url.partition("?")[0].rpartition("/")[2]) or _NOT_A_MODEL_CALL.search(request.model):
        return LogEntry(line, skipped_as="not a model request")
    return LogEntry(line, request, reply)


def _objects(record: Any) -> Iterator[Json]:
    """The record and the objects in it, from the outside in. A proxy may log a body as a string."""
    waiting = deque([(record, 0)])
    while waiting:
        value, depth = waiting.popleft()
        if isinstance(value, str) and value.startswith("{"):
            with suppress(ValueError):
                value = json.loads(value)
        if isinstance(value, dict):
            yield value
            if depth < _DEEPEST:
                waiting.extend((child, depth + 1) for child in value.values())


def _is_stream_event(value: Json) -> bool:
    """Over a WebSocket, the client sends `response.create` and the other events are pieces of the response."""
    kind = str(value.get("type"))
    return kind.startswith("response.") and kind != "response.create"


def _model_beside(objects: list[Json], url: str) -> str:
    if named := _MODEL_IN_URL.search(url):
        return named[1]
    return next((each["model"] for each in objects if isinstance(each.get("model"), str)), "")
