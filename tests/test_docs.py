"""The manual's examples do what it shows, and its links lead somewhere."""

import re
import shlex
import subprocess
from itertools import pairwise
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt
from support.commands import CTXLEDGER, ROOT, posix_only
from support.configs import use_scratch_user
from support.release import recorded

from ctxledger.policies.loader import LivePolicy

FILES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = {file: MarkdownIt().enable("table").parse(file.read_text("utf-8")) for file in FILES}
RELEASED = recorded("manual")
# A command, with its here-document if it has one, and then its output.
STEP = re.compile(r"^\$ ([^\n]*<<'END'\n.*?^END\n|[^\n]*\n)(.*?)(?=^\$ |\Z)", re.MULTILINE | re.DOTALL)
NEEDS_MORE_THAN_CTXLEDGER = re.compile(r"^\$ (curl|python3? scripts/|ctxledger (install|doctor))", re.MULTILINE)
MEMORY_ID = re.compile(r"\bm[0-9a-f]{10}\b")
DATE_OF_WRITING = re.compile(r"\b\d{4}-\d\d-\d\d(?=[]:,])")


def blocks(page, language):
    return [token.content for token in PAGES[page] if token.type == "fence" and token.info == language]


def examples(language):
    """Today's, and those of release 0.1.0, which must go on working."""
    found = [pytest.param(text, id=page.stem) for page in PAGES for text in blocks(page, language)]
    for name, texts in RELEASED[language].items():
        found += [pytest.param(text, id=f"0.1.0 {name}") for text in texts]
    return found


def without_what_varies(output):
    return DATE_OF_WRITING.sub("DATE", MEMORY_ID.sub("ID", output))


def shown_after(code):
    """The `text` block that comes straight after this example, or None."""
    for tokens in PAGES.values():
        for token, following in pairwise(tokens):
            if token.content == code and following.info == "text":
                return following.content
    return None


@pytest.mark.parametrize("code", examples("python"))
def test_a_python_example_runs_and_prints_what_is_shown(code, capfd, caplog):
    exec(code, {"__name__": "__main__"})
    printed = capfd.readouterr()
    assert printed.err + caplog.text == ""
    if shown := shown_after(code):
        assert without_what_varies(printed.out) == without_what_varies(shown)


@pytest.mark.parametrize("text", examples("yaml"))
def test_a_policy_example_loads_and_changes_something(policy, text):
    policy(text)
    assert LivePolicy().current() != LivePolicy("default").current()


def console_steps(page):
    runnable = [text for text in blocks(page, "console") if not NEEDS_MORE_THAN_CTXLEDGER.search(text)]
    return STEP.findall("".join(runnable))


@posix_only
@pytest.mark.parametrize("page", [page for page in PAGES if console_steps(page)], ids=lambda page: page.stem)
def test_a_pages_console_examples_print_what_is_shown(page, policy, tmp_path, monkeypatch):
    policy("memory: {model: none}")  # as in an install without the `semantic` extra
    use_scratch_user(monkeypatch, tmp_path / "user")
    project = tmp_path / "shop"  # the manual calls it /shop
    project.mkdir()
    for command, shown in console_steps(page):
        script = f'exec 2>&1; ctxledger() {{ {shlex.join(CTXLEDGER)} "$@"; }}; {command}'
        printed = subprocess.run(["sh", "-c", script], cwd=project, capture_output=True, timeout=120).stdout.decode()
        assert without_what_varies(printed.replace(str(project), "/shop")) == without_what_varies(shown), command


def links(page):
    """The addresses of its links and images."""
    inline = [child for token in PAGES[page] for child in token.children or []]
    return [urlsplit(token.attrs[name]) for token in inline for name in ("href", "src") if name in token.attrs]


def anchors(page):
    """Those that GitHub makes of the headings."""
    titles = [title.content for token, title in pairwise(PAGES[page]) if token.type == "heading_open"]
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def leads_somewhere(link, page):
    target = (page.parent / link.path).resolve() if link.path else page
    return link.fragment in anchors(target) if link.fragment and target in PAGES else target.exists()


def test_each_relative_link_and_anchor_leads_somewhere():
    relative = [(link, page) for page in PAGES for link in links(page) if not link.scheme]
    assert relative != []
    assert [f"{page.name}: {link.geturl()}" for link, page in relative if not leads_somewhere(link, page)] == []
