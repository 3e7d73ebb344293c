"""The savings report and the audit, as text and as pages."""

import json
import os
import re
import shutil
import subprocess
import time

import pytest
from support.commands import cli, cli_here, scratch_environment

from ctxledger.server.render.figures import short_number
from ctxledger.tools.storage.ledger import Total
from ctxledger.tools.storage.ledgers import ledger_at

MARKUP = '<script>document.title="x"</script>"\x1b[2J*'
CHROMIUM = shutil.which("chromium")


def add_a_spill(home):
    ledger_at("", home, "").add([Total(time.strftime("%Y-%m-%d"), "spill", MARKUP, 2, 1000, 100, 4000)], keep_for=600)


@pytest.fixture
def ledger(home):
    add_a_spill(home)


@pytest.fixture(scope="module", params=["report", "audit"])
def page(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    file, environment = folder / "page.html", scratch_environment(folder)
    if request.param == "report":
        add_a_spill(folder / "home")
        cli("report", "--html", file, env=environment)
    else:
        requests = ({"messages": [{"role": "system", "content": f"{n}{MARKUP}\ud800"}]} for n in range(3))
        cli("audit", "-", "--html", file, stdin="\n".join(map(json.dumps, requests)).encode(), env=environment)
    return file


def as_a_browser_reads_it(file):
    """The page's source, where no browser is installed."""
    if not CHROMIUM:
        return file.read_text("utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={file.parent / 'browser'}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    return subprocess.run(
        [CHROMIUM, *flags, "--dump-dom", file.as_uri()], capture_output=True, timeout=90
    ).stdout.decode()


def test_outside_text_stays_text_in_a_page(page):
    html = as_a_browser_reads_it(page)
    assert "&lt;script&gt;document.title" in html
    assert "<script" not in re.sub(r'title="[^"]*"', "", html)


def test_a_page_draws_its_charts_with_no_outside_resource(page):
    html = page.read_text("utf-8")
    assert 'class="stack' in html
    assert not re.search("(src|href)=", html)


def test_a_tools_name_cannot_control_the_terminal(ledger):
    assert "\x1b" not in cli("report")


def test_the_report_says_that_its_figures_are_estimated(ledger):
    assert "estimated" in cli_here("report")


def test_an_empty_report_says_so():
    assert "Nothing has spilled yet" in cli_here("report")


@pytest.mark.parametrize(("number", "text"), [(999, "999"), (1250, "1.25k"), (999_600, "1M"), (-2_000_000_000, "-2B")])
def test_a_short_number_has_at_most_three_digits(number, text):
    assert short_number(number) == text
