import json
import os
import subprocess

import pytest
from support.audits import audited, log_of
from support.commands import CTXLEDGER, cli, cli_here
from support.conversations import MCP_TOOLS, assistant, user, work

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import AssemblePolicy
from ctxledger.tools.report.audit import audit


def request(system="a", tools=(), answer="x\ny", steps=5, model="m"):
    messages = [{"role": "system", "content": system}, user("Go."), assistant(answer), *work(steps)]
    return {"request": {"model": model, "tools": tools, "messages": messages}}


@pytest.mark.parametrize(
    ("part", "was", "now", "expected"),
    [
        ("system", "Rules.\nIt is 10:59:58.", "Rules.\nIt is 11:00:03.", ("messages[0]", 2, "clock")),
        ("system", "id 0b9f3c52-1111-4222-8333-444455556666", "id 7c9f3c52-1111-4222-8333-444455556666", ("messages[0]", 1, "id")),
        ("system", "build 0b9f3c52aa", "build 0b9f7777aa", ("messages[0]", 1, "id")),
        ("system", "build 0b9f3c52aa.\nBe brief.", "build 0b9f3c52aa.\nAsk first.", ("messages[0]", 2, "changed system prompt")),
        ("system", "Memories:\n- tea", "Memories:\n- jam", ("messages[0]", 2, "injected memory")),
        ("system", "Be brief.", "Be kind.", ("messages[0]", 1, "changed system prompt")),
        ("tools", MCP_TOOLS, MCP_TOOLS[::-1], ("tools[0]", 1, "reordered tools")),
        ("tools", MCP_TOOLS, MCP_TOOLS[1:], ("tools[0]", 1, "changed tools")),
        ("answer", "x\nz", "x\ny", ("messages[2]", 2, "rewritten history")),
        ("model", "m", "n", ("model", 1, "changed model")),
    ],
)  # fmt: skip
def test_a_break_has_its_place_cause_and_cost(part, was, now, expected):
    (broke,) = audited(request(**{part: was}), request(**{part: now}, steps=6)).breaks
    assert (broke.place, broke.line, broke.cause) == expected
    assert broke.cost > 500


def test_a_request_that_only_grows_is_cached_up_to_the_last():
    first, second = audited(request(), request(steps=6)).requests
    assert (second.cached, second.broke) == (first.tokens, None)


def test_interleaved_conversations_are_each_compared_with_their_own():
    result = audited(request("Be brief."), request("Be kind."), request("Be brief.", steps=6))
    assert result.requests[2].broke is None


@pytest.mark.parametrize(
    ("log", "error"), [("", "holds no requests"), ('{"a": 1}', "not a model request: 1 record, at line 1")]
)
def test_a_log_without_requests_is_refused(log, error):
    with pytest.raises(LedgerError, match=error):
        audit(log, "log", AssemblePolicy())


def test_the_command_prints_the_fix_that_its_json_gives():
    log = log_of(request("Be brief."), request("Be kind.")).encode()
    fix = json.loads(cli_here("audit", "-", "--json", stdin=log))[1]["broke"]["fix"]
    assert fix in cli_here("audit", "-", stdin=log)


def test_a_log_with_images_gives_the_same_audit_in_every_process():
    log = log_of(*(request(answer=[{"type": "image_url", "image_url": {"url": url}}]) for url in "ab")).encode()
    first, second = (cli("audit", "-", "--json", stdin=log, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second


def test_a_side_request_to_another_model_is_no_break():
    title = {"model": "small", "messages": [{"role": "system", "content": "Write a title."}, user("Go.")]}
    assert audited(request(), title, request(steps=6)).breaks == []


def test_a_change_in_a_request_too_short_to_cache_is_found_but_costs_nothing():
    (broke,) = audited(request("It is 10:59:58.", steps=0), request("It is 11:00:03.", steps=0)).breaks
    assert (broke.cause, broke.cost) == ("clock", 0)


def test_skipped_lines_are_named_in_the_text_the_page_and_beside_the_json(tmp_path):
    log = log_of(request(), {"status": 500}, request(steps=6)).encode()
    note = "Skipped as not a model request: 1 record, at line 2."
    page = tmp_path / "page.html"
    done = subprocess.run([*CTXLEDGER, "audit", "-", "--json", "--html", page], input=log, capture_output=True)
    assert [each["log_line"] for each in json.loads(done.stdout)] == [1, 3]
    assert note in done.stderr.decode()
    assert note in page.read_text("utf-8")
    assert note in cli_here("audit", "-", stdin=log)
