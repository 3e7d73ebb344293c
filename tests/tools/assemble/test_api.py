import copy
import inspect
import json

import pytest
from support.commands import cli
from support.conversations import MCP_TOOLS, sent, step, stored, user, work
from support.replies import numbered

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble import AssembledContext, SnippetFields, assemble_context
from ctxledger.tools.assemble.result import BudgetReport
from ctxledger.tools.assemble.tool import AssembleArguments, Snippet

ARGUMENTS = {"history": [user("Go."), *work(30), *step(99, [numbered(4000)])], "window": 6000, "tools": MCP_TOOLS}


def test_the_function_takes_the_tools_arguments_and_a_policy_and_home():
    assert list(inspect.signature(assemble_context).parameters) == [
        *AssembleArguments.__struct_fields__,
        "summarise",
        "policy",
        "home",
    ]


def test_the_type_of_a_snippet_has_the_tools_fields():
    assert tuple(SnippetFields.__annotations__) == Snippet.__struct_fields__


def test_the_result_has_the_keys_of_its_type():
    result = assemble_context(history=[user("Go.")], window=900, format="anthropic")
    assert result.keys() == AssembledContext.__annotations__.keys()
    assert result["budget_report"].keys() == BudgetReport.__annotations__.keys()


def test_mcp_gives_the_same_result_as_python(launch, policy):
    policy("memory: {model: none}")
    reply = launch("serve", name="claude-code").call("assemble_context", **ARGUMENTS)
    assert reply["structuredContent"] == assemble_context(**ARGUMENTS)


def test_the_command_gives_the_same_result_as_python():
    assert json.loads(cli("assemble", "-", stdin=json.dumps(ARGUMENTS).encode())) == assemble_context(**ARGUMENTS)


def test_none_is_the_same_as_leaving_an_argument_out():
    assert assemble_context(**ARGUMENTS, state=None, last_usage=None, system=None) == assemble_context(**ARGUMENTS)


def test_the_arguments_are_not_changed():
    arguments = {"history": [user("Go."), *work(30, format="anthropic")], "tools": [{"name": "a", "input_schema": {}}]}
    before = copy.deepcopy(arguments)
    assemble_context(**arguments, window=3000, format="anthropic")
    assert arguments == before


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"histroy": [], "window": 900}, "no argument 'histroy'. Did you mean history"),
        ({"history": []}, "missing.*'window'"),
        ({"history": None, "window": 900}, "missing.*history"),
        ({"history": [], "window": "wide"}, "window"),
        ({"history": [], "window": 900, "format": "morse"}, "format"),
        ({"history": [], "window": 900, "state": "nonsense"}, "state is damaged"),
        ({"history": [], "window": 900, "policy": "no-such-policy"}, "neither a file nor a preset"),
    ],
)
def test_bad_arguments_raise_a_ledger_error_that_names_them(arguments, error):
    with pytest.raises(LedgerError, match=error):
        assemble_context(**arguments)


def test_positional_arguments_raise_a_ledger_error():
    with pytest.raises(LedgerError, match="positional"):
        assemble_context([user("Go.")], 900)


def test_a_policy_can_be_chosen_for_one_call():
    arguments = {"history": [user("Go."), *step(0, [numbered(1000)])], "window": 100_000}
    assert "spill://" in sent(assemble_context(**arguments, policy="lean"))[-1]["content"]
    assert sent(assemble_context(**arguments)) == arguments["history"]


def test_a_chosen_home_takes_the_spills(tmp_path, home):
    result = assemble_context(**ARGUMENTS, home=tmp_path / "other")
    assert stored(result["dropped"][-1]["pointer"], home=tmp_path / "other") == numbered(4000)
    assert not (home / "spills").exists()


@pytest.mark.parametrize(
    ("wrong", "valid"),
    [
        ({"format": "bedrock"}, "anthropic, gemini, openai, responses"),
        ({"snippets": [{"text": "x", "trust": "top"}]}, "high, low, medium"),
    ],
)
def test_a_wrong_choice_gets_the_valid_ones(wrong, valid):
    with pytest.raises(LedgerError, match=f"Valid: {valid}"):
        assemble_context(history=[user("Go.")], window=6000, **wrong)
