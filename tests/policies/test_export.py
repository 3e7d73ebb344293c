import json

import jsonschema
import pytest
import yaml
from support.commands import cli

from ctxledger.policies.loader import PRESETS, LivePolicy


@pytest.mark.parametrize("preset", PRESETS)
def test_the_schema_accepts_a_preset(preset):
    validator = jsonschema.Draft202012Validator(json.loads(cli("policy", "schema")))
    assert list(validator.iter_errors(yaml.safe_load(PRESETS[preset].read_text()))) == []


def test_a_shown_policy_reads_back_the_same(policy):
    policy(cli("policy", "show", "lean"))
    assert LivePolicy().current() == LivePolicy("lean").current()


def test_check_names_a_good_file(policy):
    path = policy("extends: lean")
    assert cli("policy", "check") == f"{path}: ok\n"
