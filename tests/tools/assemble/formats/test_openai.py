from support.conversations import sent, step, user, work
from support.replies import numbered

from ctxledger.tools.assemble import assemble_context


def test_unknown_fields_and_images_are_passed_on():
    message = user([{"type": "image_url", "image_url": {"url": "data:" + "A" * 90_000}}]) | {"name": "ann"}
    assert sent(assemble_context(history=[message], window=9000)) == [message]


def test_a_custom_tools_call_is_paired_with_its_result():
    call = {"id": "c", "type": "custom", "custom": {"name": "patch", "input": "free text"}}
    history = [
        user("Go."),
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
    ]
    assert sent(assemble_context(history=history, window=9000)) == history


def test_the_note_has_reasoning_content_where_the_history_does():
    history = [
        user("Go."),
        *(turn | {"reasoning_content": "hm"} if "tool_calls" in turn else turn for turn in work(40)),
    ]
    result = assemble_context(history=history, window=6000)
    assert result["dropped"]
    assert all(turn["reasoning_content"] for turn in sent(result) if turn["role"] == "assistant")


def test_oversized_reasoning_content_is_shortened_and_its_step_stays():
    call, answer = step(0, ["ok"])
    history = [user("Go."), call | {"reasoning_content": numbered(4000)}, answer]
    assert sent(assemble_context(history=history, window=6000))[-1] == answer


def test_a_gateways_cache_marks_stay_and_may_move():
    marked = user([{"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral"}}])
    first = assemble_context(history=[marked], window=6000)
    assert sent(first) == [marked]
    assert not assemble_context(history=[user("Go."), *work(1)], window=6000, state=first["state"])["warnings"]
