import json

import jsonschema
import pytest
import yaml
from support.commands import cli, cli_here

from ctxledger.policies.loader import PRESETS, LivePolicy


@pytest.mark.parametrize("preset", PRESETS)
def test_the_schema_accepts_a_preset(preset):
    validator = jsonschema.Draft202012Validator(json.loads(cli_here("policy", "schema")))
    assert list(validator.iter_errors(yaml.safe_load(PRESETS[preset].read_text()))) == []


def test_a_shown_policy_reads_back_the_same(policy):
    policy(cli("policy", "show", "lean"))
    assert LivePolicy().current() == LivePolicy("lean").current()


def test_check_names_a_good_file(policy):
    path = policy("extends: lean")
    assert cli_here("policy", "check") == f"{path}: ok\n"


def test_every_default_in_the_schema_is_the_default_policys():
    def defaults(field):
        if "properties" not in field:
            return field["default"]
        # A section that has required keys is off until it is written.
        return {name: defaults(each) for name, each in field["properties"].items() if not each.get("required")}

    shown = yaml.safe_load(cli_here("policy", "show", "default"))
    assert defaults(json.loads(cli_here("policy", "schema"))) == {"extends": "default", **shown}


def test_show_prints_no_secret(policy):
    args = ["--api-key", "CANARY", "--token=CANARY", "-e", "DB=CANARY", "--header", "X-Id: a CANARY", "pg://u:CANARY@h"]
    local = {"command": "x", "args": [*args, "${A:-CANARY}", "CANARY"], "env": {"K": "CANARY", "L=CANARY": ""}}
    remote = {
        "url": "https://h.example/s/CANARY0123456789abc/mcp?k=CANARY",
        "headers": {"X": "${A} CANARY"},
        "oauth": {"issuer": "i", "client_id": "c", "client_secret": "CANARY"},
    }
    policy(
        {
            "upstreams": {"a": local, "b": remote},
            "http": {"tokens": {"ann": {"token": "CANARY"}}},
            "storage": {"url": "postgresql://me:CANARY@db/x?password=CANARY"},
        }
    )
    assert "CANARY" not in cli("policy", "show")


def test_show_leaves_references_and_ordinary_values(policy, tmp_path):
    args = ["-y", "@modelcontextprotocol/server-filesystem", str(tmp_path), "--token", "${T}", "--key=${API_KEY}"]
    remote = {"url": "https://${USER}:${PASS}@h.example/mcp?key=${K}", "headers": {"Authorization": "Bearer ${T}"}}
    policy({"upstreams": {"env": {"command": "npx", "args": args}, "b": remote}})
    shown = yaml.safe_load(cli_here("policy", "show"))["upstreams"]
    assert shown["env"]["args"] == args
    assert {key: shown["b"][key] for key in remote} == remote
