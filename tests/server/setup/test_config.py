import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import cli
from support.configs import given_config

from ctxledger.server.setup.config import parse_config


@pytest.mark.parametrize(("host", "text"), [("cursor", '{\n"a": 1\n"b": 2}'), ("codex", "a = 1\n\nb = = 2")])
def test_a_file_that_cannot_be_parsed_is_left_with_its_line_named(host, text):
    path = given_config(host, text)
    assert f"{path.name}:3: " in cli("install", host, status=1)
    assert path.read_text() == text


def test_a_new_table_does_not_swallow_the_lines_after_dotted_toml_keys():
    path = given_config("codex", 'mcp_servers.a.command = "x"\nmodel = "m"\n')
    cli("install", "codex")
    assert tomllib.loads(path.read_text())["model"] == "m"


@given(
    st.lists(st.sampled_from(["", " ", "\n  ", " /* , */ ", " // ] c\n"]), min_size=14, max_size=14),
    st.sampled_from(["", ","]),
    st.integers(0, 2),
)
def test_json_edits_give_the_right_value_and_keep_comments(gaps, trailing, number):
    tokens = ["{", '"a":', "[", "1", ",", "2", ",", "3", trailing, "]", ",", '"b":0', trailing, "}"]
    text = "".join(gap + token for gap, token in zip(gaps, tokens, strict=True))
    config = parse_config(Path("x"), text.encode(), toml=False)
    config.delete(("a", number))
    config.insert_first(("a",), "x")
    config.set(("c",), {"d": []})
    config.delete(("b",))
    assert config.value == {"a": ["x", *(n for n in (1, 2, 3) if n != number + 1)], "c": {"d": []}}
    assert config.data.count(b"/") == text.count("/")
