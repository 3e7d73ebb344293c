import re

import pytest

from ctxledger.policies.errors import LedgerError
from ctxledger.policies.loader import LivePolicy


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("spill:\n  max_char: 5", "policy.yaml:2: spill.max_char: unknown key. Did you mean max_chars?"),
        ("spill:\n\n  keep_for: 7", "policy.yaml:3: spill.keep_for: expected an amount above zero such as 30s"),
        ("spill:\n  rules:\n  - {match: a, spill: nevr}", "policy.yaml:3: spill.rules[0].spill: unknown value 'nevr'. Did"),
        ("spill:\n  rules:\n  - {max_chars: 900}", "policy.yaml:3: spill.rules[0]: Object missing required field `match`"),
        ("spill: {max_chars: 10}", "must be at least 200"),
        ("ledger: {enabled: maybe}", "policy.yaml:1: ledger.enabled: Expected `bool`, got 'maybe'"),
        ("http: {tokens: {Ann: {token: x}}}", "http.tokens: expected lower-case letters, digits, - and _, got 'Ann'"),
        ("upstreams: {a: {}}", "upstreams.a: give either command or url"),
        ("spill: {}\nspill: {}", "policy.yaml:2: policy: the key spill is given twice"),
        ("spill:\n\tmax_chars: 900", "policy.yaml:2: not valid YAML"),
        ("spill:\n  keep_for:\xa03d\n  max_chars: 900", "Line 2 has a no-break space"),
        ('extends: "\\U99999999"', "escape or a version is out of range"),
        ("[" * 1000, "nested too deeply"),
    ],
)  # fmt: skip
def test_a_mistake_is_located(policy, text, message):
    policy(text)
    with pytest.raises(LedgerError, match=re.escape(message)):
        LivePolicy()


def test_a_value_is_read_as_its_key_wants_and_not_as_yaml_guesses(policy):
    policy("upstreams: {a: {command: no, args: [007], disabled: no}}")
    upstream = LivePolicy().current().upstreams["a"]
    assert (upstream.command, upstream.args, upstream.disabled) == ("no", ["007"], False)


def test_a_lone_item_needs_no_brackets(policy):
    policy("memory: {folders: docs}")
    assert LivePolicy().current().memory.folders == ["docs"]


def test_an_anchor_can_be_merged_in_and_overridden(policy):
    policy("upstreams:\n  a: &base {command: x, cwd: one}\n  b: {<<: *base, cwd: two}")
    upstream = LivePolicy().current().upstreams["b"]
    assert (upstream.command, upstream.cwd) == ("x", "two")


def test_a_merged_key_that_is_not_text_is_refused(policy):
    policy("upstreams:\n  a: &base {command: x}\n  b: {<<: {*base}}")
    with pytest.raises(LedgerError, match="must be text"):
        LivePolicy().current()


def test_a_file_from_windows_is_read(policy):
    policy("\ufeffspill:\r\n  max_chars: 900\r\n")
    assert LivePolicy().current().spill.max_chars == 900


@pytest.mark.parametrize(
    "text",
    [
        "http: {tokens: {ann: {token:CANARY}}}",
        "http: {tokens: {ann: {token: a,CANARY}}}",
        "http: {tokens: {CANARY: ann}}",
        "http: {tokens: {ann: {token: *CANARY}}}",
        "upstreams: {a: {command: x, env: {{CANARY}}}}",
        "upstreams: {a: {command: x, env: {K=CANARY, K=CANARY}}}",
    ],
)
def test_an_error_quotes_no_secret(policy, text):
    policy(text)
    with pytest.raises(LedgerError) as error:
        LivePolicy()
    assert "CANARY" not in str(error.value)
