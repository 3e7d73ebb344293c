import json
import os

import pytest
from support.commands import cli
from support.conversations import MCP_TOOLS, assistant, user, work

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.model import AssemblePolicy
from ctxledger.tools.report.audit import audit


def request(system="a", tools=(), answer="x\ny", steps=3, model="m"):
    messages = [{"role": "system", "content": system}, user("Go."), assistant(answer), *work(steps)]
    return {"request": {"model": model, "tools": tools, "messages": messages}}


def log_of(*requests):
    return "".join(json.dumps(each) + "\n" for each in requests)


def audited(*requests):
    return audit(log_of(*requests), "log", AssemblePolicy())


@pytest.mark.parametrize(
    ("part", "was", "now", "expected"),
    [
        ("system", "Rules.\nIt is 10:59:58.", "Rules.\nIt is 11:00:03.", ("messages[0]", 2, "clock")),
        ("system", "id 0b9f3c52-1111-4222-8333-444455556666", "id 7c9f3c52-1111-4222-8333-444455556666", ("messages[0]", 1, "id")),
        ("system", "build 0b9f3c52aa", "build 0b9f7777aa", ("messages[0]", 1, "id")),
        ("system", "Memories:\n- tea", "Memories:\n- jam", ("messages[0]", 2, "injected memory")),
        ("system", "Be brief.", "Be kind.", ("messages[0]", 1, "changed system prompt")),
        ("tools", MCP_TOOLS, MCP_TOOLS[::-1], ("tools[0]", 1, "reordered tools")),
        ("tools", MCP_TOOLS, MCP_TOOLS[1:], ("tools[0]", 1, "changed tools")),
        ("answer", "x\nz", "x\ny", ("messages[2]", 2, "rewritten history")),
        ("model", "m", "n", ("model", 1, "changed model")),
    ],
)  # fmt: skip
def test_a_break_has_its_place_cause_and_cost(part, was, now, expected):
    (broke,) = audited(request(**{part: was}), request(**{part: now}, steps=4)).breaks
    assert (broke.place, broke.line, broke.cause) == expected
    assert broke.cost > 500


def test_a_request_that_only_grows_is_cached_up_to_the_last():
    first, second = audited(request(), request(steps=4)).requests
    assert (second.cached, second.broke) == (first.tokens, None)


def test_interleaved_conversations_are_each_compared_with_their_own():
    result = audited(request("Be brief."), request("Be kind."), request("Be brief.", steps=4))
    assert result.requests[2].broke is None


@pytest.mark.parametrize(("log", "error"), [("", "holds no requests"), ('{"a": 1}', "log:1: not a model request")])
def test_a_log_without_requests_is_refused(log, error):
    with pytest.raises(LedgerError, match=error):
        audit(log, "log", AssemblePolicy())


def test_the_command_prints_the_fix_that_its_json_gives():
    log = log_of(request("Be brief."), request("Be kind.")).encode()
    assert json.loads(cli("audit", "-", "--json", stdin=log))[1]["broke"]["fix"] in cli("audit", "-", stdin=log)


def test_a_log_with_images_gives_the_same_audit_in_every_process():
    log = log_of(*(request(answer=[{"type": "image_url", "image_url": {"url": url}}]) for url in "ab")).encode()
    first, second = (cli("audit", "-", "--json", stdin=log, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second
