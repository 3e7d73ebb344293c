"""Cursors, and tools that only a widget may call, in both doors."""

from contextlib import ExitStack, closing

import pytest
from support.commands import SCRIPTED, upstream
from support.doors import DOORS, Door
from support.replies import numbered

APPS = {"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}}
WITH_APPS = [*SCRIPTED, "--apps"]
LARGE = numbered(4000)


@pytest.fixture(scope="module")
def gateways(tmp_path_factory):
    """`serve`, by whether its host shows apps."""
    with (
        closing(Door("serve", tmp_path_factory.mktemp("plain"))) as plain,
        closing(Door("serve", tmp_path_factory.mktemp("apps"), capabilities=APPS)) as with_apps,
    ):
        yield {False: plain, True: with_apps}


@pytest.fixture(params=DOORS)
def door_to(request, gateways, tmp_path):
    """Runs the test once for each door. Gives that door with an upstream behind it."""

    def put_behind_serve(command, *, shows_apps=False):
        gateways[shows_apps].set_upstream(command)
        return gateways[shows_apps]

    def wrap(command, *, shows_apps=False):
        door = Door("wrap", tmp_path, command=command, capabilities=APPS if shows_apps else None)
        return started.enter_context(closing(door))

    with ExitStack() as started:
        yield put_behind_serve if request.param == "serve" else wrap


def names_on_every_page(door, field):
    names, params = [], {}
    for _ in range(10):
        page = door.request(f"{field}/list", params)["result"]
        names += [item["name"] for item in page[field]]
        if "nextCursor" not in page:
            return names
        params = {"cursor": page["nextCursor"]}
    raise AssertionError("The list does not end.")


@pytest.mark.parametrize("cursors", [",b", "a,,a", "a,b,b"], ids=["empty", "circle", "stuck"])
def test_each_item_is_listed_once_and_the_list_ends(door_to, cursors):
    door = door_to([*SCRIPTED, "--prompts", "--cursors", cursors])
    assert names_on_every_page(door, "prompts") == ["item0", "item1", "item2"]
    tools = names_on_every_page(door, "tools")
    assert [name for name in tools if name.startswith("item")] == ["item0", "item1", "item2"]
    assert tools.count("spill_read") == 1


def test_a_host_without_apps_is_not_shown_an_app_only_tool(door_to):
    door = door_to(WITH_APPS)
    door.text("do")
    assert {"widget", "refresh"} & door.tools().keys() == {"widget"}


def test_a_host_with_apps_is_shown_it_and_gets_its_result_whole(door_to):
    door = door_to(WITH_APPS, shows_apps=True)
    door.text("do")
    assert "refresh" in door.tools()
    assert door.text("refresh", text=LARGE) == LARGE


class TestBehindToolSearch:
    @pytest.fixture(scope="class")
    @staticmethod
    def host(launch_shared):
        catalog = {"expose": "search", "always": ["a/widget"]}
        policy = {"upstreams": {"a": upstream(WITH_APPS)}, "catalog": catalog, "memory": {"model": "none"}}
        return launch_shared("serve", policy=policy, capabilities=APPS)

    def test_the_model_neither_finds_nor_calls_an_app_only_tool(self, host):
        assert "a/refresh" not in host.text("tool_search", query="refresh widget")
        assert "There is no tool" in host.error("tool_call", name="a/refresh")
        assert "a/refresh" not in host.error("tool_call", name="a/refres")

    def test_a_widget_calls_it_by_its_own_name(self, host):
        assert host.text("refresh", text=LARGE) == LARGE
        assert "refresh" in host.tools()
