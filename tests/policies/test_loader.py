import json
import os
import re

import jsonschema
import pytest
import yaml
from support.commands import cli

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.loader import PRESETS, LivePolicy


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("spill:\n  max_char: 5", "policy.yaml:2: spill.max_char: unknown key. Did you mean max_chars?"),
        ("spill:\n\n  keep_for: 7", "policy.yaml:3: spill.keep_for: expected an amount above zero such as 30s"),
        ("spill:\n  rules:\n  - {match: a, spill: nevr}", "policy.yaml:3: spill.rules[0].spill: unknown value 'nevr'. Did"),
        ("spill:\n  rules:\n  - {max_chars: 900}", "policy.yaml:3: spill.rules[0]: Object missing required field `match`"),
        ("spill: {max_chars: 10}", "must be at least 200"),
        ("\nextends: leen", "policy.yaml:2: extends: leen is neither a file nor a preset. Did you mean lean?"),
        ("extends: policy.yaml", "leads back"),
        ("spill: {}\nspill: {}", "policy.yaml:2: policy: the key spill is given twice"),
        ("spill:\n\tmax_chars: 900", "policy.yaml:2: not valid YAML"),
        ("[" * 5000, "nested too deeply"),
    ],
)  # fmt: skip
def test_a_mistake_is_located(policy, text, message):
    policy(text)
    with pytest.raises(LedgerError, match=re.escape(message)):
        LivePolicy()


def test_extends_merges_and_human_units_are_read(policy, home):
    policy("\ufeffextends: base.yaml\r\nspill: {max_store: 1.5 gb, keep_for: 12 hours}\r\n")
    (home / "base.yaml").write_text("extends: lean\nspill:\n  max_tokens: 2,500")
    spill = LivePolicy().current().spill
    assert (spill.max_chars, spill.max_tokens, spill.max_store, spill.keep_for) == (8000, 2500, 1_500_000_000, 43200)


def test_the_flag_beats_the_variable_and_the_working_directory_is_ignored(tmp_path):
    (tmp_path / "policy.yaml").write_text("spill: {max_chars: 777}")
    lean = os.environ | {"CTXLEDGER_POLICY": "lean"}
    assert "max_chars: 50000" in cli("policy", "show", cwd=tmp_path)
    assert "max_chars: 8000" in cli("policy", "show", env=lean)
    assert "max_chars: 777" in cli("--policy", "policy.yaml", "policy", "show", cwd=tmp_path, env=lean)


def test_show_round_trips_and_the_schema_accepts_the_presets(policy):
    schema = json.loads(cli("policy", "schema"))
    for preset in PRESETS.values():
        jsonschema.validate(yaml.safe_load(preset.read_text()), schema)
    policy(cli("policy", "show", "lean"))
    assert LivePolicy().current() == LivePolicy("lean").current() and "ok" in cli("policy", "check")
