"""Assemble the body of one request to a provider."""

import logging
from functools import partial
from itertools import takewhile

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.adapters.conversations import Conversations, Turn, digest, prefix_digests
from ctxledger.tools.adapters.options import Options
from ctxledger.tools.assemble import AssembledContext, assemble_context
from ctxledger.tools.assemble.formats import FORMATS
from ctxledger.tools.assemble.formats.blocks import content_blocks
from ctxledger.tools.assemble.formats.interface import ProviderFormat
from ctxledger.tools.assemble.message import SYSTEM_ROLES
from ctxledger.tools.assemble.result import FormatName
from ctxledger.tools.assemble.state import decode_state
from ctxledger.tools.text.jsonvalues import Json

ENDPOINTS: dict[str, FormatName] = {
    "/chat/completions": "openai",
    "/responses": "responses",
    "/v1/messages": "anthropic",
}
_REPLY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_PROVIDER_HELD = ("previous_response_id", "conversation", "thread")  # with these, a body has only the new messages

_log = logging.getLogger("ctxledger")
_conversations = Conversations()


def require_whole_history(fields: Json) -> None:
    for name in _PROVIDER_HELD:
        if fields.get(name):
            raise LedgerError(
                f"The request has `{name}`, so the provider holds the history and ctxledger cannot fit it. "
                "Turn that setting off, and let the framework send the whole history."
            )


def assemble_body(body: Json, format_name: FormatName, options: Options) -> tuple[Json, Turn]:
    """The body to send in place of `body`, and the turn in which to note the reply's usage."""
    format = FORMATS[format_name]
    options = _with_room_for_reply(options, body)
    history = body.get(format.history_key) or []
    if isinstance(history, str):
        history = [{"role": "user", "content": history}]
    if history and body.get("cache_control"):
        history = [*history[:-1], _with_marker(history[-1], body["cache_control"])]
    system = next((body[key] for key in format.system_keys if body.get(key)), "")
    tools = body.get("tools") or []

    leading = list(takewhile(lambda message: message.get("role") in SYSTEM_ROLES, history))
    static = digest([system, leading, tools, options.get("pins")])
    owner = [
        format_name,
        body.get("model"),
        options["window"],
        str(options.get("policy")),
        str(options.get("home")),
    ]
    prefixes = prefix_digests(owner, history[len(leading) :])
    last = _conversations.last_turn(prefixes, static) or Turn(state="", warnings=[], length=0)

    assemble = partial(assemble_context, history=history, format=format_name, system=system, tools=tools, **options)
    request = assemble(state=last.state, last_usage=last.usage)
    turn = Turn(request["state"], request["warnings"], len(history))
    if format.binds_thinking and _was_continued_elsewhere(history, last):
        request = assemble(state=_without_earlier_thinking(request["state"]))
        turn.state = request["state"]
    _conversations.remember(prefixes, static, turn)
    for warning in turn.warnings:
        if warning not in last.warnings:
            _log.warning(warning)
    return _with_request(body, format, request), turn


def _with_room_for_reply(options: Options, body: Json) -> Options:
    """A provider refuses a request whose input and longest reply together pass the window."""
    window = options["window"]
    longest = next((body[name] for name in _REPLY_LIMITS if isinstance(body.get(name), int)), window)
    # A limit of the whole window or more shows that `window` is the user's budget, and the model's own is larger.
    if options.get("reserved_output") is not None or longest >= window:
        return options
    return {**options, "reserved_output": min(longest, window // 2)}


def _with_marker(message: Json, marker: Json) -> Json:
    """Anthropic's automatic marker stands for one on the last block. There, assembly sees the lifetime that it asks."""
    blocks = content_blocks(message["content"])
    return message | {"content": [*blocks[:-1], *(block | {"cache_control": marker} for block in blocks[-1:])]}


def _was_continued_elsewhere(history: list[Json], last: Turn) -> bool:
    """Whether it has a reply to a request that this process did not send, as it does after a restart."""
    replies = sum(message.get("role") == "assistant" for message in history[last.length :])
    return replies > (1 if last.state else 0)


def _without_earlier_thinking(encoded: str) -> str:
    """Thinking is bound to the request that it answered, and another process may have cut that one elsewhere."""
    state = decode_state(encoded)
    state.thinking_from = state.seen
    return state.encode()


def _with_request(body: Json, format: ProviderFormat, request: AssembledContext) -> Json:
    # Anthropic's automatic marker would count as a fifth beside the four that assembly may set.
    assembled = {name: value for name, value in body.items() if name not in (*format.system_keys, "cache_control")}
    assembled[format.history_key] = request["stable_prefix"] + request["volatile_tail"]
    if request.get("system"):
        assembled[format.system_keys[0]] = request["system"]
    if request["tools"]:
        assembled["tools"] = request["tools"]
    return assembled
