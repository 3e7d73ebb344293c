import json
import time

import pytest
from support.commands import WRAP, cli, cli_here
from support.replies import numbered, pointer, read_all
from support.waiting import eventually

from ctxledger.policies.model import Policy
from ctxledger.tools.assemble import assemble_context
from ctxledger.tools.report.savings import savings
from ctxledger.tools.storage.ledger import Total
from ctxledger.tools.storage.ledgers import ledger_at
from ctxledger.tools.tokens import count_tokens

ODD_NAME = '<script>document.title="x"</script>"\x1b[2J*'


@pytest.fixture
def report(home):
    return lambda: savings(home, 30, Policy())


@pytest.fixture(scope="module")
def used_home(tmp_path_factory):
    """The home in which `kept_out` spills."""
    return tmp_path_factory.mktemp("used")


@pytest.fixture(scope="module")
def kept_out(launch_shared, used_home):
    """Spills one result that is hardly read, and one that is read whole. Gives the true saving on the first."""
    host = launch_shared(*WRAP, variables={"CTXLEDGER_HOME": str(used_home)})
    notice = host.text(ODD_NAME, text=numbered(9000))
    page = host.text("spill_read", id=pointer(notice))
    reread = pointer(host.text("do", text="my words\n", times=6000))
    read_all(lambda **arguments: host.text("spill_read", **arguments), id=reread)
    eventually(lambda: savings(used_home, 30, Policy()).total.reads == 8)
    return count_tokens(numbered(9000)) - count_tokens(notice) - count_tokens(page)


def test_savings_are_net_of_notices_and_read_backs(kept_out, used_home):
    hardly_read, read_whole = savings(used_home, 30, Policy()).by_tool
    assert hardly_read.saved_tokens == pytest.approx(kept_out, rel=0.15)
    assert read_whole.saved_tokens < 0


def test_the_ledger_holds_no_content(kept_out, used_home):
    ledger = b"".join(path.read_bytes() for path in used_home.glob("ledger*"))
    assert b"entry number" not in ledger
    assert b"my words" not in ledger


def test_the_suggested_rules_can_be_pasted_and_are_then_not_suggested(kept_out, used_home, policy):
    text = cli("report", "--home", used_home)
    pasted = policy(text[text.index("spill:\n") :])
    assert "max_chars: 60000" in cli_here("policy", "show")
    assert json.loads(cli_here("report", "--json", "--home", used_home, "--policy", pasted))["suggestions"] == []


def test_a_failed_query_is_no_sign_that_a_spill_was_not_needed(launch, report):
    host = launch(*WRAP)
    host.error("spill_query", id=pointer(host.text("do", text=numbered(9000))), sql="SELECT nothing FROM t")
    eventually(lambda: report().total.failed_reads == 1)
    assert report().suggestions == []


def test_repacking_is_counted_net_of_its_pointer(launch, report):
    text = json.dumps([{"id": n, "city": "Oslo", "name": f"customer {n}"} for n in range(200)], indent=2)
    shown = launch(*WRAP, name="claude-code").text("do", text=text)
    eventually(lambda: report().total.mid_sized == 1)
    true_saving = count_tokens(text) - count_tokens(shown)
    assert 0.7 * true_saving < report().total.repack_saved_tokens < true_saving
    assert report().total.saved_tokens == report().total.repack_saved_tokens


def test_assembly_is_counted_apart(report):
    assemble_context(history=[{"role": "user", "content": "hi"}], window=900)
    eventually(lambda: report().assembly.calls == 1)
    assert report().by_tool == []


def test_json_names_each_group_by_its_kind(home):
    today = time.strftime("%Y-%m-%d")
    ledger_at("", home, "").add([Total(today, "spill", "git/log", 2, 1000, 100, 4000)], keep_for=600)
    figures = {
        "spills": 2,
        "spilled_tokens": 1000,
        "notice_tokens": 100,
        "mid_sized": 0,
        "repack_saved_tokens": 0,
        "script_saved_tokens": 0,
        "reads": 0,
        "failed_reads": 0,
        "read_tokens": 0,
        "saved_tokens": 900,
    }
    assert json.loads(cli_here("report", "--json")) == {
        "days": 30,
        "estimated": True,
        "total": figures,
        "by_server": [{"server": "git"} | figures],
        "by_tool": [{"tool": "git/log"} | figures],
        "by_day": [{"day": today} | figures],
        "assembly": {"calls": 0, "history_tokens": 0, "sent_tokens": 0, "saved_tokens": 0},
        "suggestions": [
            {
                "rule": {"match": "git/log", "max_chars": 8000},
                "why": "only 0% was read back, so smaller results could spill too",
            }
        ],
    }
