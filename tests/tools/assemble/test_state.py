import pytest
from support.conversations import assistant, sent, user, work

from ctxledger.tools.assemble import assemble_context

HISTORY = [user("Go."), *work(44)]


@pytest.fixture
def first():
    return assemble_context(history=HISTORY, window=9000)


@pytest.fixture
def calibrated(first):
    usage = {"prompt_tokens": int(first["budget_report"]["input"] * 1.1)}
    return assemble_context(history=HISTORY + work(1, 44), window=9000, state=first["state"], last_usage=usage)


def test_usage_corrects_the_scale(calibrated):
    assert calibrated["budget_report"]["scale"] == pytest.approx(1.1, abs=0.01)


def test_a_new_scale_does_not_move_earlier_cuts(first, calibrated):
    assert first["dropped"]
    assert sent(calibrated)[:-2] == sent(first)


def test_a_cheap_image_does_not_lower_the_scale():
    history = [user([{"type": "image_url", "image_url": {"url": "x", "detail": "low"}}])]
    state = assemble_context(history=history, window=9000)["state"]
    assert assemble_context(history=history, window=9000, state=state, last_usage=95)["budget_report"]["scale"] == 1


def test_edited_history_gives_a_warning(first):
    result = assemble_context(history=[user("Stop."), *HISTORY[1:]], window=9000, state=first["state"])
    assert result["warnings"] == ["Earlier history changed since the last call, so the cache starts again."]


@pytest.mark.parametrize(("edit", "restarts"), [("sample_chars: 40", True), ("keep_for: 1d", False)])
def test_only_an_edit_that_changes_notices_starts_the_cache_again(first, policy, edit, restarts):
    policy(f"spill: {{{edit}}}")
    result = assemble_context(history=HISTORY, window=9000, state=first["state"])
    assert any("policy changed" in warning for warning in result["warnings"]) == restarts


def test_a_state_of_the_first_release_is_accepted_with_its_scale():
    state = "WzEsImI4MjkyZWZkYmU4YzAxMmEiLDEsIjkzZDFmMGIwNjUyODI5NmEiLFsxLDAsMF0sMi4wLDYsMCxmYWxzZSx7fV0="
    assert assemble_context(history=[user("Go.")], window=9000, state=state)["budget_report"]["scale"] == 2


@pytest.mark.parametrize("shown_by", ["iterations", "counts", "reply"])
def test_usage_summed_over_a_providers_own_tool_calls_leaves_the_scale(shown_by):
    arguments = {"window": 90_000, "format": "anthropic"}
    history = [user("Go."), *work(9, format="anthropic")]
    first = assemble_context(history=history, **arguments)
    tokens = first["budget_report"]["input"]
    usage = {"input_tokens": 3 * tokens + 3000}
    if shown_by == "iterations":
        usage["iterations"] = [{"type": "message", "input_tokens": tokens + found} for found in (0, 1000, 2000)]
    elif shown_by == "counts":
        usage["server_tool_use"] = {"web_search_requests": 2}
    else:
        history.append(assistant([{"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}]))
    second = assemble_context(history=history, state=first["state"], last_usage=usage, **arguments)
    assert second["budget_report"]["scale"] == first["budget_report"]["scale"]
