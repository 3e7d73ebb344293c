import pytest
from support.conversations import sent, user, work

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
