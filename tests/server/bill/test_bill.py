import json
import subprocess
import tempfile
from copy import deepcopy
from datetime import timedelta

import pytest
from msgspec.structs import replace
from support.commands import CTXLEDGER, cli, cli_here, posix_only
from support.configs import use_scratch_user
from support.transcripts import RECORDED, ClaudeLog, codex_count, codex_line, write_lines

from ctxledger.policies.model import Policy
from ctxledger.server.bill.hosts import BILLED_HOSTS
from ctxledger.server.bill.period import host_bill
from ctxledger.tools.assemble.formats.usage import read_usage

ROWS = "id,customer,note\n" + "".join(f"{n},CUSTOMER-{n},an ordinary order\n" for n in range(3000))


@pytest.fixture(autouse=True)
def host_folders(tmp_path, monkeypatch):
    use_scratch_user(monkeypatch, tmp_path / "user")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))


@pytest.fixture
def save(tmp_path):
    return lambda log: write_lines(tmp_path / "claude/projects/shop/log.jsonl", log.lines)


@pytest.fixture
def bill_of(save):
    def bill(log, **prices):
        save(log)
        policy = Policy()
        assemble = replace(policy.assemble, anthropic=replace(policy.assemble.anthropic, **prices))
        return host_bill(BILLED_HOSTS["claude-code"](), 30, replace(policy, assemble=assemble))

    return bill


def with_result(tool, text, **options):
    return ClaudeLog().user("Go.").tool(tool, text, **options)


@pytest.mark.parametrize(
    ("host", "variable", "unrecorded_run", "run"),
    [("claude-code", "CLAUDE_CONFIG_DIR", "compact", cli), ("codex", "CODEX_HOME", None, cli_here)],
)
def test_the_totals_are_what_the_model_billed(host, variable, unrecorded_run, run, monkeypatch):
    monkeypatch.setenv(variable, str(RECORDED / host))
    calls = json.loads((RECORDED / host / "billed.json").read_text())
    billed = [read_usage(call["usage"]) for call in calls if call["run"] != unrecorded_run]
    total = json.loads(run("audit", "--host", host, "--days", 10**9, "--json"))["total"]
    assert total["calls"] == len(billed)
    assert [total["input_tokens"], total["cached_tokens"], total["written_tokens"]] == [
        sum(counts) for counts in zip(*billed, strict=True)
    ]


def test_a_compaction_that_the_host_does_not_record_is_named(monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(RECORDED / "claude-code"))
    assert "about 33,781 input tokens of 1 compaction" in cli_here("audit", "--host", "claude-code", "--days", 10**9)


def test_calls_before_the_period_are_left_out(bill_of):
    log = ClaudeLog()
    log.time -= timedelta(days=40)
    log.user("Go.").reply().time += timedelta(days=40)
    assert bill_of(log.user("Again.").reply()).total.calls == 1


def test_a_tool_weighs_more_for_each_call_that_sends_its_result_again(bill_of):
    first, second = bill_of(with_result("Read", ROWS).tool("Grep", ROWS).reply()).tools
    assert (first.name, second.name) == ("Read", "Grep")
    assert first.cost == pytest.approx(1.1 * second.cost)


def test_a_result_is_not_sent_again_after_a_compaction(bill_of):
    (tool,) = bill_of(with_result("Read", ROWS).reply().user("Summary.", isCompactSummary=True).reply()).tools
    assert tool.cost == tool.tokens


def test_each_break_has_its_likely_cause_and_extra_cost(bill_of):
    log = ClaudeLog().user("Go.").reply().user("On.").reply()
    log.lose_cache(minutes=6).user("Back.").reply()
    log.lose_cache().user("Summary.", isCompactSummary=True).reply()
    log.lose_cache().user("Cheaper.").reply(model="claude-haiku-5")
    breaks = bill_of(log).breaks
    assert [each.cause for each in breaks] == ["a pause", "a compaction", "a change of model"]
    assert breaks[0].cost == pytest.approx(20_000 * (1.25 - 0.1))


@pytest.mark.parametrize("tool", ["mcp__shop__export", "Bash", "WebFetch"])
def test_a_large_result_within_reach_is_a_saving(bill_of, tool):
    assert bill_of(with_result(tool, ROWS).reply()).estimate.saved_if_all_read_back > 30_000


def test_a_value_that_the_notice_lacks_is_charged_a_read_back(bill_of):
    estimate = bill_of(with_result("mcp__shop__export", ROWS).reply("It is CUSTOMER-1234.")).estimate
    assert estimate.saved_if_all_read_back < 0 < estimate.saved_if_a_quarter_read_back


@pytest.mark.parametrize(
    "log",
    [
        with_result("Read", ROWS),
        with_result("Bash", ROWS, failed=True),
        with_result("Bash", f"<persisted-output>\n{ROWS}"),
    ],
    ids=["a file read", "a failed command", "a result that the host moved to a file"],
)
def test_a_result_out_of_reach_leaves_only_the_cost_of_the_tool_list(bill_of, log):
    estimate = bill_of(log.reply()).estimate
    assert estimate.saved_if_a_quarter_read_back == -estimate.tool_list_cost < 0


def test_what_was_already_guarded_is_not_counted(bill_of):
    log = with_result("mcp__shop__export", f"{ROWS}[Stored as spill://0123456789ab]")
    estimate = bill_of(log.tool("mcp__ctxledger__spill_query", f"spill://0123456789ab\n{ROWS}").reply()).estimate
    assert estimate.results_already_guarded == 1
    assert estimate.saved_if_a_quarter_read_back == 0


@pytest.mark.parametrize(("entry", "shortened"), [('command = "shop"', 1), ('url = "https://shop.example/mcp"', 0)])
def test_in_codex_only_a_local_server_is_within_reach(tmp_path, entry, shortened):
    lines = [
        codex_line("response_item", type="function_call", namespace="mcp__my_shop", name="export", call_id="1"),
        codex_count(1000, 1000),
        codex_line("response_item", type="function_call_output", call_id="1", output=ROWS),
        codex_count(60_000, 61_000),
    ]
    write_lines(tmp_path / "codex/sessions/log.jsonl", lines)
    (tmp_path / "codex/config.toml").write_text(f"[mcp_servers.my-shop]\n{entry}\n")
    assert host_bill(BILLED_HOSTS["codex"](), 30, Policy()).estimate.results_shortened == shortened


def test_the_estimate_leaves_nothing_behind(bill_of, home, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert bill_of(with_result("mcp__shop__export", ROWS).reply()).estimate.results_shortened == 1
    assert not home.exists()
    assert list(scratch.iterdir()) == []


def test_a_tools_name_stays_text_in_the_page(save, tmp_path):
    save(with_result("<script>", "Hello.").reply())
    cli_here("audit", "--host", "claude-code", "--html", tmp_path / "bill.html")
    assert "&lt;script&gt;" in (tmp_path / "bill.html").read_text("utf-8")


def test_with_no_transcripts_the_error_names_the_folder(tmp_path):
    assert str(tmp_path / "codex") in cli("audit", "--host", "codex", status=1)


def test_the_plugins_tools_are_known_as_ctxledgers_own(bill_of):
    bill = bill_of(with_result("mcp__plugin_ctxledger_ctxledger__memory_search", ROWS).reply())
    assert not bill.tools[0].is_within_reach
    assert bill.estimate.saved_if_all_read_back == 0


def test_a_cheaper_cache_lowers_the_tools_cost_and_the_saving_with_the_bill(bill_of):
    log = with_result("mcp__shop__export", ROWS)
    for _ in range(50):
        log.reply().user("On.")
    bill = bill_of(log, read_price=0.01)
    assert 0 < bill.estimate.saved_if_all_read_back < bill.total.cost
    assert bill.tools[0].cost < bill.total.cost


def test_a_result_that_the_host_cleared_does_not_outweigh_the_bill(bill_of):
    log = with_result("Read", ROWS).reply()
    log.size = log.cached = 2000
    for _ in range(50):
        log.user("On.").reply()
    bill = bill_of(log)
    assert bill.tools[0].cost < bill.total.cost


def test_a_changed_prompt_is_named_as_the_cause_of_a_break(bill_of):
    log = ClaudeLog()
    for shape in ("a", "b", "b"):
        log.lines.append({"type": "api-request", "id": shape, "shapeHash": shape})
        log.lose_cache().user("Go.").reply().lines[-1]["requestRef"] = shape
    assert [each.cause for each in bill_of(log).breaks] == ["a changed prompt or tool list", "unknown"]


def kept_for_an_hour(log):
    usage = log.lines[-1]["message"]["usage"]
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": usage["cache_creation_input_tokens"]}
    return log


def test_a_write_for_an_hour_costs_double_even_if_only_the_replys_last_line_says_so(bill_of):
    log = ClaudeLog().user("Go.").reply()
    log.add("assistant", message=deepcopy(log.lines[-1]["message"]))
    assert bill_of(kept_for_an_hour(log)).total.cost == 2 * 20_000


@pytest.mark.parametrize(("minutes", "cause"), [(30, "unknown"), (61, "a pause")])
def test_after_a_write_for_an_hour_only_a_longer_wait_is_a_pause(bill_of, minutes, cause):
    log = kept_for_an_hour(ClaudeLog().user("Go.").reply())
    assert bill_of(log.lose_cache(minutes).user("Back.").reply()).breaks[0].cause == cause


def test_a_call_dated_in_the_future_is_skipped_and_named(bill_of):
    log = ClaudeLog().user("Go.").reply()
    log.time = log.time.replace(year=9996)
    bill = bill_of(log.user("On.").reply())
    assert bill.total.calls == 1
    assert bill.notes == ["Skipped 1 call dated in the future."]


@pytest.mark.parametrize("count", [-5000, 10**400], ids=["negative", "huge"])
def test_an_impossible_token_count_is_a_damaged_line(bill_of, count):
    log = ClaudeLog().user("Go.").reply().user("On.").reply()
    log.lines[-1]["message"]["usage"]["input_tokens"] = count
    bill = bill_of(log)
    assert bill.total.input_tokens == 20_000
    assert "1 damaged line" in bill.notes[0]


@posix_only
@pytest.mark.parametrize("lines", [[], ClaudeLog().user("Go.").reply().lines], ids=["in the error", "in a note"])
def test_an_escape_code_in_a_files_name_does_not_reach_the_terminal(tmp_path, lines):
    write_lines(tmp_path / "claude/projects/\x1b[2J/log.jsonl", [7, *lines])
    command = [*CTXLEDGER, "audit", "--host", "claude-code", "--json"]
    assert "\\x1b[2J" in subprocess.run(command, capture_output=True, text=True).stderr
