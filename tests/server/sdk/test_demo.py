import re

import pytest
from support.commands import ROOT, cli, scratch_environment


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return cli("demo", env=scratch_environment(tmp_path_factory.mktemp("demo")))


def test_the_readme_quotes_the_demo_truly(output):
    quoted = re.search("```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    assert quoted in output


@pytest.mark.parametrize("fact", ["527,0", "A107341"])
def test_the_demo_shows_facts_of_the_whole_result(output, fact):
    assert fact in output


def test_the_demo_saves_tokens(output):
    assert re.search(r"Tokens saved: 2\d\d,\d\d\d", output)
