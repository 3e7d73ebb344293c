"""An upstream is known by how it is reached, and not by its name alone."""

from contextlib import closing

import pytest
from support.commands import SCRIPTED
from support.doors import DOORS, Door
from support.replies import numbered, pointer, pointer_argument

from ctxledger.policies.model import UpstreamConfig
from ctxledger.server.upstream.address import upstream_identity

URL = "https://example.com/mcp"


def with_value(config, value, monkeypatch):
    for name in ("DB_TOKEN", "DB_NAME"):
        monkeypatch.setenv(name, value)
    return upstream_identity(
        "db", UpstreamConfig(**({} if "url" in config(value) else {"command": "db"}), **config(value))
    )


@pytest.mark.parametrize(
    "config",
    [
        lambda value: {"args": ["--api-key", value]},
        lambda value: {"args": [f"--token={value}"]},
        lambda value: {"args": [f"postgres://me:{value}@host/db"]},
        lambda value: {"args": ["--header", f"Authorization: Bearer {value}"]},
        lambda _: {"args": ["${DB_TOKEN}"]},
        lambda value: {"env": {"GITHUB_TOKEN": value}},
        lambda value: {"url": f"{URL}?api_key={value}&db=a"},
        lambda value: {"url": URL, "headers": {"Authorization": value}},
        lambda value: {"args": [f"postgres://me:secret@host/{value}"]},
        lambda value: {"args": ["--keyspace", value]},
        lambda value: {"args": ["--token=x", value]},
        lambda _: {"args": ["${DB_NAME}"]},
        lambda value: {"env": {"DATABASE_URL": value}},
        lambda value: {"cwd": value},
        lambda value: {"url": f"{URL}?api_key=x&db={value}"},
        lambda value: {"url": URL, "headers": {"X-Tenant": value}},
    ],
)
def test_any_difference_changes_the_identity(config, monkeypatch):
    assert with_value(config, "one", monkeypatch) != with_value(config, "two", monkeypatch)


@pytest.mark.parametrize("kind", DOORS)
def test_a_namesake_does_not_get_a_pointer_but_the_same_server_does(kind, tmp_path):
    def door(*args, **options):
        return closing(Door(kind, tmp_path, server="db", command=[*SCRIPTED, *args], **options))

    with door("shop", "--token=old") as first:
        notice = first.text("do", text=numbered(4000))
    with door("shop", "--token=old", cwd=tmp_path) as elsewhere:
        assert "another server" in elsewhere.error("do", text=pointer_argument(notice))
    with door("shop", "--token=other") as namesake:
        assert "another server" in namesake.error("do", text=pointer_argument(notice))
    with door("shop", "--token=old") as same:
        assert pointer(same.text("do", text=pointer_argument(notice))) == pointer(notice)
