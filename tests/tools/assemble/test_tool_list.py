import pytest
from support.conversations import user

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble import assemble_context

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
HEADING = {"name": "read", "description": "Read a file."}
FORMS = {
    "mcp": HEADING | {"inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}},
    "openai": {"type": "function", "function": HEADING | {"parameters": SCHEMA}},
    "anthropic": HEADING | {"input_schema": SCHEMA},
}
WITH_OWN_FIELDS = {
    "openai": {"type": "function", "function": HEADING | {"parameters": SCHEMA, "strict": True}},
    "anthropic": FORMS["anthropic"] | {"input_examples": [{"path": "a.py"}]},
}
PROVIDERS = ["openai", "anthropic"]


def tools_sent(tools, format):
    # With a system prompt, Anthropic's breakpoint is not on the last tool.
    return assemble_context(history=[user("Go.")], window=9000, system="s", tools=tools, format=format)["tools"]


@pytest.mark.parametrize("format", PROVIDERS)
@pytest.mark.parametrize("form", FORMS)
def test_a_tool_in_any_form_is_sent_in_the_providers(form, format):
    assert tools_sent([FORMS[form]], format) == [FORMS[format]]


@pytest.mark.parametrize("format", PROVIDERS)
def test_a_tool_in_the_providers_form_keeps_that_providers_fields(format):
    assert tools_sent([WITH_OWN_FIELDS[format]], format) == [WITH_OWN_FIELDS[format]]


def test_a_tool_in_another_providers_form_loses_that_providers_own_fields():
    assert tools_sent([WITH_OWN_FIELDS["anthropic"]], "openai") == [FORMS["openai"]]


def test_a_strict_tool_stays_strict_in_another_providers_form():
    assert tools_sent([WITH_OWN_FIELDS["openai"]], "anthropic") == [FORMS["anthropic"] | {"strict": True}]


@pytest.mark.parametrize(
    ("format", "tool"),
    [
        ("anthropic", {"type": "web_search_20250305", "name": "web_search", "max_uses": 3}),
        ("openai", {"type": "custom", "custom": {"name": "patch"}}),
    ],
)
def test_a_providers_tool_with_no_schema_stays_whole(format, tool):
    assert tools_sent([tool], format) == [tool]


def test_a_bare_name_gets_an_empty_schema():
    assert tools_sent([{"name": "ping"}], "anthropic") == [
        {"name": "ping", "input_schema": {"type": "object", "properties": {}}}
    ]


def test_the_callers_breakpoint_is_removed():
    assert tools_sent([FORMS["anthropic"] | {"cache_control": {"type": "ephemeral"}}], "anthropic") == [
        FORMS["anthropic"]
    ]


@pytest.mark.parametrize("format", PROVIDERS)
def test_one_tool_in_several_forms_is_sent_once(format):
    assert tools_sent(list(FORMS.values()), format) == [FORMS[format]]


@pytest.mark.parametrize(
    ("tools", "error"),
    [
        ([FORMS["mcp"], {"name": "read"}], "Two different tools are named read"),
        ([{"inputSchema": {}}], r"tools\[0\] has no name"),
    ],
)
def test_a_tool_needs_a_name_of_its_own(tools, error):
    with pytest.raises(LedgerError, match=error):
        tools_sent(tools, "openai")


@pytest.mark.parametrize(
    ("format", "kind", "key"), [("anthropic", "mcp_toolset", "mcp_server_name"), ("responses", "mcp", "server_label")]
)
def test_two_remote_servers_are_two_tools(format, kind, key):
    tools = [{"type": kind, key: name} for name in ("crm", "wiki")]
    assert tools_sent(tools, format) == tools
