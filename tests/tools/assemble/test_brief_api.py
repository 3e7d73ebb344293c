import pytest
from support.commands import cli, cli_here
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools import memory
from ctxledger.tools.assemble import assemble_context


def test_the_function_gives_a_brief_from_the_chosen_home(tmp_path):
    memory.write("The canary sings.", home=tmp_path / "other")
    assert "The canary sings." in assemble_context(query="canary", home=tmp_path / "other")
    assert "sings" not in assemble_context(query="canary")


def test_the_function_refuses_both_forms_at_once():
    with pytest.raises(LedgerError, match="different forms"):
        assemble_context(query="canary", history=[], window=900)


def test_the_command_prints_the_same_brief_as_python():
    first, second = put("The canary sings."), put("A canary is yellow.")
    expected = assemble_context(query="canary", sources=[first, second], window=500)
    printed = cli("assemble", "--query", "canary", "--source", first, "--source", second, "--window", "500")
    assert "yellow" in expected
    assert printed.splitlines() == expected.splitlines()


def test_the_command_takes_a_briefs_arguments_from_a_file():
    memory.write("The canary sings.")
    assert "] The canary sings." in cli_here("assemble", "-", stdin=b'{"query": "canary"}')
