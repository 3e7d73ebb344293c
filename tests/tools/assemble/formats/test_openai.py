from support.conversations import sent, user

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
