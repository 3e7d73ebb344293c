import os
import re

import pytest
from support.commands import cli

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.loader import LivePolicy, active_policy


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nextends: leen", "policy.yaml:2: extends: leen is neither a file nor a preset. Did you mean lean?"),
        ("extends: policy.yaml", "leads back"),
    ],
)  # fmt: skip
def test_a_mistake_in_extends_is_located(policy, text, message):
    policy(text)
    with pytest.raises(LedgerError, match=re.escape(message)):
        LivePolicy()


def test_a_chain_of_files_merges_key_by_key(policy, home):
    policy("extends: base.yaml\nspill: {sample_chars: 50}")
    (home / "base.yaml").write_text("extends: lean\nspill: {max_tokens: 2500}")
    spill = LivePolicy().current().spill
    assert (spill.max_chars, spill.max_tokens, spill.sample_chars) == (8000, 2500, 50)


def test_an_upstream_is_replaced_whole_and_the_others_stay(policy, home):
    policy("extends: base.yaml\nupstreams: {a: {command: new}}")
    (home / "base.yaml").write_text("upstreams: {a: {command: old, args: [x]}, b: {command: kept}}")
    upstreams = LivePolicy().current().upstreams
    assert (upstreams["a"].command, upstreams["a"].args, upstreams["b"].command) == ("new", [], "kept")


def test_a_policy_that_is_written_later_is_picked_up(policy):
    assert active_policy().spill.max_chars == 50_000
    policy("spill: {max_chars: 900}")
    assert active_policy().spill.max_chars == 900


@pytest.mark.parametrize("broken", ["spill: [", "extends: missing.yaml"])
def test_a_broken_edit_keeps_the_last_good_policy_and_says_so(policy, capsys, broken):
    live = LivePolicy(str(policy("spill: {max_chars: 900}")))
    policy(broken)
    assert live.current().spill.max_chars == 900
    assert "Keeping the last good policy" in capsys.readouterr().err


def test_a_missing_base_is_picked_up_once_it_exists(policy, home):
    live = LivePolicy(str(policy("spill: {max_chars: 900}")))
    policy("extends: base.yaml")
    live.current()
    (home / "base.yaml").write_text("spill: {max_chars: 700}")
    assert live.current().spill.max_chars == 700


@pytest.mark.parametrize(
    ("flags", "variables", "max_chars"),
    [
        pytest.param([], {}, 50000, id="the working directory is ignored"),
        pytest.param([], {"CTXLEDGER_POLICY": "lean"}, 8000, id="the variable beats the default"),
        pytest.param(["--policy", "policy.yaml"], {"CTXLEDGER_POLICY": "lean"}, 777, id="the flag beats the variable"),
    ],
)
def test_the_policy_is_chosen_in_order(tmp_path, flags, variables, max_chars):
    (tmp_path / "policy.yaml").write_text("spill: {max_chars: 777}")
    assert f"max_chars: {max_chars}" in cli(*flags, "policy", "show", cwd=tmp_path, env=os.environ | variables)
