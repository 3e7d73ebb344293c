"""The host's roots say which project is open, and they can change."""

import pytest
from support.recording import heard_by, recording_policy

CHANGED = "notifications/roots/list_changed"


@pytest.fixture(scope="module")
def host(launch_shared):
    return launch_shared("serve", policy=recording_policy("a"), capabilities={"roots": {"listChanged": True}})


def open_project(host, folder):
    host.answers["roots/list"] = {"roots": [{"uri": folder.as_uri()}]}
    host.send({"method": CHANGED})
    host.request("ping")


def test_a_memory_is_written_to_the_project_that_is_open_now(host, tmp_path):
    open_project(host, tmp_path / "one")
    assert "project one" in host.text("memory_write", text="first")
    open_project(host, tmp_path / "two")
    assert "project two" in host.text("memory_write", text="second")


def test_a_search_leaves_the_earlier_project_behind(host, tmp_path):
    open_project(host, tmp_path / "one")
    host.text("memory_write", text="The port is 8080.")
    assert "8080" in host.text("memory_search", query="port")
    open_project(host, tmp_path / "two")
    assert "8080" not in host.text("memory_search", query="port")


def test_the_host_is_asked_once_until_its_roots_change(host, tmp_path):
    open_project(host, tmp_path / "one")
    host.others.clear()
    host.text("memory_write", text="first")
    host.text("memory_write", text="second")
    assert len(host.heard("roots/list")) == 1


def test_a_running_upstream_is_told_of_the_change(host, tmp_path):
    before = len(heard_by(host, "a", CHANGED))
    open_project(host, tmp_path / "one")
    assert len(heard_by(host, "a", CHANGED)) == before + 1
