"""All that ctxledger knows about MCP's revisions. They fall into two eras.

In the *handshake* era, up to 2025-11-25, `initialize` opens a session, and a server may send requests of its own.
In the *stateless* era, from 2026-07-28, each request says in `_meta` who sends it, and a server only ever replies.
"""

from typing import Any, NamedTuple

from ctxledger.server import VERSION
from ctxledger.server.wire.messages import INVALID_PARAMS, RpcError
from ctxledger.tools.text.jsonvalues import Json, dig

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
_LOG_LEVEL_KEY = "io.modelcontextprotocol/logLevel"
_SERVER_KEY = "io.modelcontextprotocol/serverInfo"
_SENDER_KEYS = (_VERSION_KEY, _CLIENT_KEY, _CAPABILITIES_KEY, _LOG_LEVEL_KEY)
_STATELESS_FIELDS = ("resultType", "ttlMs", "cacheScope")
_INPUT_FIELDS = ("requestState", "inputResponses")
_UNSUPPORTED_VERSION = -32022
_OUR_INFO = {"name": "ctxledger", "version": VERSION}


class Era(NamedTuple):
    latest: str  # the revision in which ctxledger addresses an upstream
    greeting: str  # the method of a client's first request
    has_sessions: bool  # log levels, subscriptions and roots belong to the connection, and are set by messages
    asks_by_returning: bool  # a server that needs input ends the call with a question, and the client calls again
    resource_not_found: int  # the error code


HANDSHAKE = Era("2025-11-25", "initialize", has_sessions=True, asks_by_returning=False, resource_not_found=-32002)
STATELESS = Era(
    "2026-07-28", "server/discover", has_sessions=False, asks_by_returning=True, resource_not_found=INVALID_PARAMS
)
GREETINGS = (HANDSHAKE.greeting, STATELESS.greeting)
LISTEN = "subscriptions/listen"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"  # in `_meta`: the id of the request that listens
LISTEN_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"


def other_era(era: Era) -> Era:
    return STATELESS if era is HANDSHAKE else HANDSHAKE


def era_of_revision(revision: str) -> Era:
    return STATELESS if revision == STATELESS.latest else HANDSHAKE


def era_of_request(params: Any) -> Era:
    return STATELESS if stated_revision(params) else HANDSHAKE


def stated_revision(params: Any) -> Any:
    """The revision that a stateless request names."""
    return dig(params, "_meta", _VERSION_KEY)


def stated_log_level(params: Any) -> Any:
    return dig(params, "_meta", _LOG_LEVEL_KEY)


def client_name(method: str, params: Any) -> str | None:
    info = dig(params, "clientInfo") if method == HANDSHAKE.greeting else dig(params, "_meta", _CLIENT_KEY)
    return _name_in(info)


def client_capabilities(method: str, params: Any) -> Json | None:
    """None if the request does not state them."""
    stated = dig(params, "capabilities") if method == HANDSHAKE.greeting else dig(params, "_meta", _CAPABILITIES_KEY)
    return stated if isinstance(stated, dict) else None


def server_name(result: Any) -> str | None:
    return _name_in(dig(result, "serverInfo") or dig(result, "_meta", _SERVER_KEY))


def _name_in(info: Any) -> str | None:
    name = dig(info, "name")
    return name if isinstance(name, str) else None


# As a client of an upstream


def greeting_params(era: Era, capabilities: Json) -> Json:
    if era is STATELESS:
        return {}
    return {"protocolVersion": era.latest, "capabilities": capabilities, "clientInfo": _OUR_INFO}


def greeted_capabilities(era: Era, result: Json) -> Json:
    """The capabilities in the answer to a greeting. Raises if the upstream lacks our revision."""
    if era is STATELESS and era.latest not in (result.get("supportedVersions") or ()):
        raise RpcError(_UNSUPPORTED_VERSION, "it speaks no protocol version that ctxledger does")
    return dict(result.get("capabilities") or {})


def request_meta(era: Era, given: Json, capabilities: Json, log_level: str | None) -> Json:
    """A host's `_meta`, with what it says about the host replaced by what this era wants said about us."""
    meta = {key: value for key, value in given.items() if key not in _SENDER_KEYS}
    if era is STATELESS:
        meta |= {_VERSION_KEY: era.latest, _CLIENT_KEY: _OUR_INFO, _CAPABILITIES_KEY: capabilities}
        if log_level:
            meta[_LOG_LEVEL_KEY] = log_level
    return meta


def listen_params(capabilities: Json, resources: list[str]) -> Json | None:
    """Without a session, changes arrive only while a request for them is open. None if there are none to hear."""
    kinds = [kind for kind in ("tools", "prompts", "resources") if dig(capabilities, kind, "listChanged")]
    wanted: Json = {f"{kind}ListChanged": True for kind in kinds}
    if resources:
        wanted["resourceSubscriptions"] = resources
    return {"notifications": wanted} if wanted else None


def without_server_info(result: Json) -> Json:
    """An upstream's result without its name for itself, since the host is talking to us."""
    meta = result.get("_meta")
    if isinstance(meta, dict) and _SERVER_KEY in meta:
        del meta[_SERVER_KEY]
        if not meta:
            del result["_meta"]
    return result


# As a host's server


def marked_complete(era: Era, result: Json) -> Json:
    """A final result, marked so where the era needs it."""
    return {"resultType": "complete"} | result if era is STATELESS else result


def served_result(era: Era, method: str, result: Json) -> Json:
    """A result of ours or of an upstream of either era, as `serve` gives it to a host of this one."""
    if era is HANDSHAKE:
        return {key: value for key, value in result.items() if key not in _STATELESS_FIELDS}
    result = marked_complete(era, result)
    if result["resultType"] == "complete" and method.endswith(("/list", "/read")):
        result = {"ttlMs": 0} | result | {"cacheScope": "private"}
    meta = result["_meta"] if isinstance(result.get("_meta"), dict) else {}
    return result | {"_meta": meta | {_SERVER_KEY: _OUR_INFO}}


# Asking for input by returning


def input_required(questions: Json, state: str | None = None) -> Json:
    result: Json = {"resultType": "input_required", "inputRequests": questions}
    if state is not None:
        result["requestState"] = state
    return result


def questions_in(result: Json) -> Json | None:
    """What a result asks for, by key; None if it is final."""
    if result.get("resultType") != "input_required":
        return None
    return result.get("inputRequests") or {}


def with_answers(params: Json, asking_result: Json, answers: Json) -> Json:
    """The params with which to call again."""
    again = {key: value for key, value in params.items() if key != "requestState"} | {"inputResponses": answers}
    if "requestState" in asking_result:
        again["requestState"] = asking_result["requestState"]
    return again


def inputs(params: Json) -> Json:
    """What a repeated call carries. A first one has nothing."""
    return {key: params[key] for key in _INPUT_FIELDS if params.get(key) is not None}


def without_inputs(params: Json) -> Json:
    return {key: value for key, value in params.items() if key not in _INPUT_FIELDS}


def answer_in(params: Json, key: str) -> Any:
    return dig(params, "inputResponses", key)


def state_in(params: Json) -> str:
    return str(params.get("requestState", ""))
