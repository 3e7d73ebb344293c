"""A store and a policy that 0.1.0 made open whole."""

import json
import re
import subprocess
from functools import partial

import pytest
import yaml
from support.commands import CTXLEDGER, cli, cli_here, scratch_environment
from support.http_host import HttpHost
from support.release import ANNS_RESULT, RELEASE, SHOPS_RESULT, SPILLED, VARIABLES, copy_home, recorded
from support.replies import pointer, read_all, text_of
from support.waiting import listener

ANSWERS = recorded("answers")
IDS = ANSWERS["spills"]
POLICY = RELEASE / "policy.yaml"
OLD_VARIABLES = VARIABLES | {"CTXLEDGER_POLICY": str(POLICY)}


@pytest.fixture
def old(home, monkeypatch):
    """Gives this test the release's policy, and a store that no later version has opened."""
    copy_home(home)
    for name, value in OLD_VARIABLES.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    """The policy's upstream is not installed, so whatever is known of it comes from the saved catalog."""
    folder = tmp_path_factory.mktemp("old")
    copy_home(folder / "home")
    environment = scratch_environment(folder) | OLD_VARIABLES
    with listener(*CTXLEDGER, "serve", "--transport", "http", "--port", env=environment) as (port, _):
        yield HttpHost(port, "owner")


@pytest.fixture
def ann(owner):
    return owner._replace(holder="ann")


def ask(host, tool, **arguments):
    result = host.call(tool, **arguments)
    assert not result.get("isError"), result
    return text_of(result)


def leaves(value, path=""):
    """Each plain value by its path, such as `spill.rules[0].match`."""
    if isinstance(value, dict):
        parts = [leaves(item, f"{path}.{key}".lstrip(".")) for key, item in value.items()]
    elif isinstance(value, list):
        parts = [leaves(item, f"{path}[{place}]") for place, item in enumerate(value)]
    else:
        return {path: value}
    return {key: leaf for part in parts for key, leaf in part.items()}


def test_the_policy_uses_every_documented_key():
    used = leaves(yaml.safe_load(POLICY.read_text("utf-8")))
    named = [re.sub(r"^(upstreams|http\.tokens|hosts)\.[\w-]+", r"\1.NAME", path) for path in used]
    paths = [re.sub(r"\[\d+\]", "[]", path) for path in named]
    assert [key for key in recorded("manual")["policy keys"] if not any(path.startswith(key) for path in paths)] == []


def test_each_key_of_the_policy_keeps_its_value(old):
    shown = leaves(yaml.safe_load(cli("policy", "show")))
    expected = leaves(ANSWERS["policy"])
    del expected["hosts.claude-ai.shell"]  # false, which is shown by leaving it out
    expected |= {"upstreams.wiki.oauth.issuer": "***", "upstreams.wiki.oauth.client_id": "***"}
    assert {path: shown.get(path) for path in expected} == expected


@pytest.mark.parametrize("name", SPILLED)
def test_a_spill_has_its_bytes(old, name):
    done = subprocess.run([*CTXLEDGER, "read", IDS[name], "--raw"], capture_output=True, check=True)
    assert done.stdout == SPILLED[name]


def test_an_upstreams_result_is_read_page_by_page(owner):
    assert read_all(partial(ask, owner, "spill_read"), id=IDS["shop"], max_chars=1000) == SHOPS_RESULT


def test_a_spill_is_queried(owner):
    sql = "SELECT sum(amount) AS total FROM t WHERE city = '上海'"
    assert ask(owner, "spill_query", id=IDS["table"], sql=sql).split() == ["total", str(sum(range(1, 500, 2)))]


def test_the_same_content_keeps_its_pointer(old):
    assert pointer(cli_here("spill", stdin=SPILLED["table"])) == IDS["table"]


def test_the_ledger_gives_the_same_report(old):
    report = leaves(json.loads(cli_here("report", "--json", "--days", 99999)))
    expected = leaves(ANSWERS["report"] | {"days": 99999})
    assert {path: report.get(path) for path in expected} == expected


def assert_has_every_exported_memory():
    expected = [json.loads(line) for line in (RELEASE / "export.jsonl").read_text("utf-8").splitlines()]
    found = [json.loads(line) for line in cli_here("memory", "export").splitlines()]
    assert [{field: entry[field] for field in expected[0]} for entry in found] == expected


def test_every_memory_keeps_every_field(old):
    assert_has_every_exported_memory()


def test_the_export_is_imported_whole():
    cli_here("memory", "import", RELEASE / "export.jsonl")
    assert_has_every_exported_memory()


def test_the_export_adds_nothing_to_its_own_store(old):
    cli_here("memory", "import", RELEASE / "export.jsonl")
    assert_has_every_exported_memory()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"query": "when do we deploy?"}, "Fridays"),
        ({"query": "什么时候备份数据库"}, "凌晨三点"),
        ({"query": "", "tags": ["运维"]}, "Fridays"),
        ({"query": "workshop"}, "Lisbon"),  # a neighbour in the thread
        ({"query": "tax", "scope": "all"}, "prices include tax"),
    ],
)
def test_a_memory_is_found(owner, arguments, expected):
    reply = ask(owner, "memory_search", **arguments)
    assert not reply.startswith("No match")
    assert expected in reply


def test_a_key_keeps_its_history(owner):
    earlier = re.search(r"1 other value: (\w+)", ask(owner, "memory_read", id="deploy-day"))[1]
    assert "Mondays" in ask(owner, "memory_read", id=earlier)


def test_the_saved_catalog_lists_an_upstreams_tools(owner):
    assert "shop_do" in [tool["name"] for tool in owner.request("tools/list")["result"]["tools"]]


def test_an_assembly_state_is_accepted(owner):
    history = [{"role": "user", "content": "Port the parser."}]
    assert "Port the parser." in ask(owner, "assemble_context", history=history, window=8000, state=ANSWERS["state"])


def test_a_token_has_its_spill(ann):
    assert read_all(partial(ask, ann, "spill_read"), id=IDS["ann"]) == ANNS_RESULT


def test_a_token_has_its_memory(ann):
    assert "green tea" in ask(ann, "memory_read", id="drink")


def test_a_token_still_sees_nothing_of_the_owners(ann):
    assert ann.call("spill_read", id=IDS["table"])["isError"]
    assert ann.call("memory_read", id="deploy-day")["isError"]
