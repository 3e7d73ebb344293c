"""What the adapters share, which needs no framework."""

import subprocess
import sys

import pytest
from support.scripted_model import text_of

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.adapters.bodies import ENDPOINTS, assemble_body
from ctxledger.tools.adapters.conversations import Conversations, Turn, prefix_digests
from ctxledger.tools.adapters.options import check_options


def user(text):
    return {"role": "user", "content": text}


def thought(signature):
    return {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "Hm.", "signature": signature}, {"type": "text", "text": "Yes."}],
    }


@pytest.fixture
def send(home):
    return lambda messages, **fields: assemble_body(
        {"messages": messages, **fields}, ENDPOINTS["/v1/messages"], {"window": 8000, "home": home}
    )[0]


def test_thinking_is_left_out_only_if_it_answered_another_process(send):
    history = [user("One."), thought("foreign"), user("Two.")]
    assert "foreign" not in text_of(send(history))
    history += [thought("ours"), user("Three.")]
    assert "ours" in text_of(send(history))
    history += [thought("ours too"), user("Four."), thought("foreign again"), user("Five.")]
    assert "foreign" not in text_of(send(history))


def test_conversations_that_open_alike_keep_their_own_state(send):
    for system in ("Serve Ann.", "Serve Bo."):
        send([user("Hello.")], system=system)
    assert "sealed" in text_of(send([user("Hello."), thought("sealed"), user("Go on.")], system="Serve Ann."))


def test_a_marker_that_the_framework_moves_does_not_lose_the_conversation(send):
    send([user([{"type": "text", "text": "Hello.", "cache_control": {"type": "ephemeral"}}])])
    assert "sealed" in text_of(send([user("Hello."), thought("sealed"), user("Go on.")]))


def test_the_automatic_marker_gives_its_lifetime_to_ours(send):
    marker = {"type": "ephemeral", "ttl": "1h"}
    fields = {"system": "Be brief.", "cache_control": marker}
    body = send([user("Hello.")], **fields)
    assert "cache_control" not in body
    assert body["system"][-1]["cache_control"] == marker
    assert body["messages"][-1]["content"][-1]["cache_control"] == marker
    assert "sealed" in text_of(send([user("Hello."), thought("sealed"), user("Go on.")], **fields))


def test_the_least_recently_used_conversation_is_forgotten(monkeypatch):
    monkeypatch.setattr("ctxledger.tools.adapters.conversations._REMEMBERED_BYTES", 50_000)
    conversations = Conversations()
    histories = [prefix_digests("agent", [user(f"Task {number}.")]) for number in range(20)]
    for prefixes in histories:
        conversations.remember(prefixes, b"", Turn("s" * 4000, [], 1))
    assert [conversations.last_turn(prefixes, b"") is not None for prefixes in histories] == [False] * 15 + [True] * 5


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "needs `window`"),
        ({"window": 8000, "pin": []}, "no option 'pin'.*pins"),
        ({"window": 8000, "policy": "nowhere"}, "nowhere"),
    ],
)
def test_a_wrong_option_is_named(options, complaint):
    with pytest.raises(LedgerError, match=complaint):
        check_options(options)


def test_the_shared_code_imports_no_framework_and_no_sdk():
    code = "import sys, ctxledger.tools.adapters.clients, ctxledger.tools.adapters.spill_tools; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"langchain", "langchain_core", "agents", "pydantic_ai", "openai", "anthropic"} & set(loaded) == set()


def test_room_is_kept_for_the_longest_reply_that_the_request_allows():
    history = [{"role": ("user", "assistant")[n % 2], "content": f"Step {n}. " + "word " * 300} for n in range(41)]
    body = {"model": "m", "messages": history}
    whole, _ = assemble_body(body, ENDPOINTS["/chat/completions"], {"window": 20_000})
    shortened, _ = assemble_body(body | {"max_tokens": 9000}, ENDPOINTS["/chat/completions"], {"window": 20_000})
    assert len(shortened["messages"]) < len(whole["messages"]) == len(history)
