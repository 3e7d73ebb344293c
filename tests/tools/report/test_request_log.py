import base64
import json
import random

import pytest
from support.audits import LONG, audited, causes
from support.conversations import user

from ctxledger.tools.assemble import assemble_context

BODY = {"model": "m", "messages": [user(LONG)]}
CONTENTS = [{"role": "user", "parts": [{"text": LONG}]}]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ({"url": "/v1/models", "body": None}, "not a model request"),
        ("42", "not a model request"),
        ({"url": "/v1/messages/count_tokens?beta=true", "body": BODY}, "not a model request"),
        ({"model": "text-embedding-3-small", "input": "tea"}, "not a model request"),
        ("Proxy restarted", "not valid JSON"),
        (json.dumps(BODY)[:60], "not valid JSON"),
        ('{"body":', "not valid JSON"),
    ],
)
def test_lines_without_a_request_are_skipped_and_named(line, reason):
    result = audited(line, BODY, line, line, BODY, line)
    assert [each.log_line for each in result.requests] == [2, 5]
    assert result.notes == [f"Skipped as {reason}: 4 records, at lines 1, 3-4, 6."]


def test_indented_requests_are_read_after_a_damaged_one():
    indented = json.dumps(BODY, indent=2)
    assert len(audited(indented, indented[:40], indented).requests) == 2


def test_a_body_that_is_logged_as_a_string_is_read():
    assert audited({"body": json.dumps(BODY)}).requests == audited(BODY).requests


@pytest.mark.parametrize(
    "record",
    [
        lambda model: {"url": f"/v1beta/models/{model}:streamGenerateContent?alt=sse", "body": {"contents": CONTENTS}},
        lambda model: {"model": model, "request": {"contents": CONTENTS}},
        lambda model: {"model": f"models/{model}", "contents": CONTENTS},
    ],
    ids=["in the URL", "beside the body", "in the body"],
)
def test_a_changed_gemini_model_is_a_break(record):
    result = audited(record("gemini-2.5-pro"), record("gemini-2.5-flash"))
    (broke,) = result.breaks
    assert (broke.cause, broke.after, result.cached_share) == ("changed model", "gemini-2.5-flash", 0)


@pytest.mark.parametrize("key", ["systemInstruction", "system_instruction"])
@pytest.mark.parametrize(
    "fields",
    [lambda key, text: {key: {"parts": [{"text": text}]}}, lambda key, text: {"config": {key: text}}],
    ids=["REST", "SDK"],
)
def test_a_changed_gemini_instruction_is_a_break(key, fields):
    result = audited(*({"contents": CONTENTS, **fields(key, text)} for text in ("Be brief.", "Be kind.")))
    assert causes(result) == ["changed system prompt"]


def pdf_block(data):
    return {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}}


def as_url(data):
    return f"data:application/pdf;base64,{data}"


@pytest.mark.parametrize(
    "body",
    [
        lambda data: {"messages": [user([pdf_block(data)])]},
        lambda data: {"messages": [user([{"type": "tool_result", "tool_use_id": "c", "content": [pdf_block(data)]}])]},
        lambda data: {"messages": [user([{"type": "file", "file": {"file_data": as_url(data)}}])]},
        lambda data: {"messages": [user([{"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}])]},
        lambda data: {"input": [user([{"type": "input_file", "file_data": as_url(data)}])]},
        lambda data: {"contents": [{"parts": [{"inlineData": {"mimeType": "application/pdf", "data": data}}]}]},
        lambda data: {"contents": [{"parts": [{"inline_data": {"mime_type": "application/pdf", "data": data}}]}]},
    ],
)
def test_a_file_counts_as_media_and_a_changed_one_is_a_break(body):
    files = [base64.b64encode(random.Random(seed).randbytes(60_000)).decode() for seed in (1, 2)]
    result = audited(*map(body, files))
    assert 1000 < result.requests[0].tokens < 5000  # as text it would be over 50,000
    assert len(result.breaks) == 1


def test_a_request_in_another_format_is_skipped_by_name():
    bedrock = {"messages": [user([{"text": "Go."}, {"cachePoint": {"type": "default"}}])]}
    assert "Bedrock" in audited(BODY, bedrock).notes[0]


def test_arguments_whose_keys_change_order_are_a_break():
    def body(arguments):
        return {
            "messages": [
                {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": arguments}]}
            ]
        }

    assert causes(audited(body({"a": 1, "b": 2}), body({"b": 2, "a": 1}))) == ["rewritten history"]


@pytest.mark.parametrize("format", ["openai", "anthropic", "responses", "gemini"])
def test_a_result_of_assembly_is_read_with_its_system_prompt(format):
    history = [{"role": "user", "parts": [{"text": "Go."}]} if format == "gemini" else user("Go.")]
    result = assemble_context(history=history, system=LONG, window=50_000, format=format)
    second = audited(result, result).requests[1]
    assert second.cached > second.accounts.system > 4000
