import re
import subprocess
import sys
from pathlib import Path

import pytest

from ctxledger.policies.loader import LivePolicy

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def examples(language):
    found = [
        (page, text)
        for page in PAGES
        for text in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
    ]
    return [pytest.param(text, id=page.stem) for page, text in found]


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("text", examples("yaml"))
def test_policy_examples_load_and_change_something(policy, text):
    policy(text)
    assert LivePolicy().current() != LivePolicy("default").current()


def test_links_lead_somewhere():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links and not [link for link in links if not link.exists()]
