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


class TestAPointerFromAnEarlierProcess:
    COMMAND = (*SCRIPTED, "shop", "--token=old")

    @pytest.fixture(scope="class")
    @staticmethod
    def folder(tmp_path_factory):
        return tmp_path_factory.mktemp("address")

    @pytest.fixture(scope="class")
    @classmethod
    def notice(cls, folder):
        with closing(Door("wrap", folder, server="db", command=cls.COMMAND)) as first:
            return first.text("do", text=numbered(4000))

    @pytest.mark.parametrize("kind", DOORS)
    def test_the_same_server_gets_it(self, kind, folder, notice):
        with closing(Door(kind, folder, server="db", command=self.COMMAND)) as same:
            assert pointer(same.text("do", text=pointer_argument(notice))) == pointer(notice)

    @pytest.mark.parametrize("kind", DOORS)
    def test_a_namesake_with_another_token_does_not(self, kind, folder, notice):
        with closing(Door(kind, folder, server="db", command=[*SCRIPTED, "shop", "--token=other"])) as namesake:
            assert "another server" in namesake.error("do", text=pointer_argument(notice))

    def test_the_same_command_in_another_folder_does_not(self, folder, notice):
        with closing(Door("wrap", folder, server="db", command=self.COMMAND, cwd=folder)) as elsewhere:
            assert "another server" in elsewhere.error("do", text=pointer_argument(notice))
