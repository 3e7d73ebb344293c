import json
import os
import re
import shutil
import subprocess

import pytest
from support.commands import WRAP, cli
from support.replies import numbered, pointer, read_all
from support.waiting import eventually

from ctxledger.tools.assemble import assemble_context
from ctxledger.tools.tokens import count_tokens

HOSTILE = '<script>document.title="x"</script>"\x1b[2J*'


def report():
    return json.loads(cli("report", "--json"))


@pytest.fixture
def used(launch):
    host = launch(*WRAP)
    notice = host.text(HOSTILE, text=numbered(9000))
    page = host.text("spill_read", id=pointer(notice))
    read_all(
        lambda **arguments: host.text("spill_read", **arguments),
        id=pointer(host.text("do", text="my words\n", times=6000)),
    )
    assemble_context(history=[{"role": "user", "content": "hi"}], window=900)
    eventually(lambda: report()["assembly"]["calls"] and report()["total"]["reads"] == 8)
    return count_tokens(numbered(9000)) - count_tokens(notice) - count_tokens(page)


def test_savings_are_net_and_the_ledger_holds_no_content(used, home, policy):
    heavy, reread = report()["by_tool"]
    assert heavy["saved_tokens"] == pytest.approx(used, rel=0.15) and reread["saved_tokens"] < 0
    assert not any(
        b"entry number" in path.read_bytes() or b"my words" in path.read_bytes() for path in home.glob("ledger*")
    )
    text = cli("report")
    assert "\x1b" not in text and "estimated" in text
    policy(text[text.index("spill:\n") :])
    assert "max_chars: 60000" in cli("policy", "show") and not report()["suggestions"]


def test_an_empty_report_says_so():
    assert "Nothing has spilled yet" in cli("report")


def test_outside_text_stays_text_in_the_pages(used, tmp_path):
    log = "".join(json.dumps({"messages": [{"role": "system", "content": f"{n}{HOSTILE}"}]}) + "\n" for n in range(3))
    cli("report", "--html", tmp_path / "report.html")
    cli("audit", "-", "--html", tmp_path / "audit.html", stdin=log.encode())
    for file in tmp_path.glob("*.html"):
        html = file.read_text("utf-8")
        if chromium := shutil.which("chromium"):
            flags = [
                "--headless",
                "--disable-gpu",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
            ]
            flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'browser'}"]
            flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
            html = subprocess.run(
                [chromium, *flags, "--dump-dom", file.as_uri()], capture_output=True, timeout=90
            ).stdout.decode()
        assert "&lt;script&gt;document.title" in html and 'class="stack' in html
        assert "<script" not in re.sub(r'title="[^"]*"', "", html) and not re.search("(src|href)=", html)
