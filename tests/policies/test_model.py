import pytest

from ctxledger.policies.loader import LivePolicy


@pytest.mark.parametrize(
    ("hosts", "name", "traits"),
    [
        ('"*": {max_bytes: 1MB}', "claude-code", (49_000, 19_000, 10**6, True)),
        ('"*": {max_chars: 900}', "claude-code", (900, 19_000, None, True)),
        ('"*": {max_chars: 90k}', "claude-code", (49_000, 19_000, None, True)),
        ('"*": {max_chars: 90k}', "other", (90_000, None, None, False)),
        ('"claude*": {shell: false}', "claude-code", (49_000, 19_000, None, False)),
        ("claude-code: {max_chars: 90k}", "claude-code", (90_000, 19_000, None, True)),
        ("Visual Studio Code: {max_bytes: 9KB}", "Visual Studio Code", (None, None, 9000, True)),
    ],
)
def test_entries_for_a_host_merge_by_field(policy, hosts, name, traits):
    policy(f"hosts: {{{hosts}}}")
    assert LivePolicy().current().host(name) == traits


@pytest.mark.parametrize(("name", "is_known"), [("Cursor-vscode", True), ("my-agent", True), ("other", False)])
def test_an_entry_for_every_host_makes_none_known(policy, name, is_known):
    policy('hosts: {"*": {shell: true}, my-agent: {}}')
    assert LivePolicy().current().knows_host(name) is is_known
