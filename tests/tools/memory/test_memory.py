import os
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ListRootsResult, Root
from support.commands import CTXLEDGER, cli, posix_only
from support.replies import numbered, printed_call

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory.store import memory_at
from ctxledger.tools.memory.tools import MEMORY_READ, MEMORY_SEARCH, MEMORY_WRITE


@pytest.fixture(autouse=True)
def words_only(policy):
    policy("memory: {model: none}")


def write(text, **fields):
    return MEMORY_WRITE({"text": text, **fields}, Caller())


def search(query, **filters):
    return MEMORY_SEARCH({"query": query, **filters}, Caller())


def keys(reply):
    return re.findall(r"^m\w+ (\S+) ", reply, re.M)


def test_a_key_is_superseded_and_its_history_stays():
    first = write("Deploys go out on Monday.", key="day").split()[1]
    assert write("Deploys go out on Monday.", key="day").startswith(f"Unchanged: {first} in ")
    assert f"replacing {first}" in write("Deploys go out on Friday.", key="day")
    assert "Monday" not in search("deploy monday") and first in MEMORY_READ({"id": "day"}, Caller())
    assert re.search("superseded.*\n.*Monday", MEMORY_READ({"id": first}, Caller()))


def test_only_an_exact_repeat_is_a_no_op():
    replies = [write("Use tabs."), write("Use tabs."), write("Use tabs.", tags=["go"]), write("Use tabs!")]
    replies += [write(text, thread="chat") for text in ("ok", "ok", "and?", "ok")]
    assert "".join(reply[0] for reply in replies) == "SUSSSUSS"


@pytest.mark.parametrize(
    ("query", "key"),
    [
        ("Which function retries uploads?", "code"), ("retry_upload", "code"), ("maxRetryCount", "code"),
        ("src/net/client.py", "code"), ("C++", "cpp"), ("c", "c"), ("部署", "zh"), ("Redis 缓存多久过期？", "zh"),
        ('cafe" OR (NEAR* -', "trip"), ("where did I go", "trip"), ("what happened in March 2021?", "trip"),
    ],
)  # fmt: skip
def test_searches_of_every_form(query, key):
    write("retryUpload in src/net/client.py honours MAX_RETRY_COUNT.", key="code")
    write("The engine is in C++.", key="cpp")
    write("The driver is in C.", key="c")
    write("部署之后Redis缓存十分钟过期。", key="zh")
    write("I went to a café.", key="trip", at="2021/3/5")
    assert keys(search(query))[0] == key


def test_an_answer_is_found_by_its_question_and_filters_apply():
    write("Ann: Which database shall we use?", key="q", thread="t", at="2024-05-01", tags=["Talk"])
    write("Bo: Postgres, I think.", key="a", thread="t", at="2024-05-02T18:00", tags=["talk", "x"])
    assert keys(search("database")) == ["q", "a"] and keys(search("")) == ["a", "q"]
    assert (
        keys(search("database", tags=["TALK", "x"]))
        == keys(search("database", since="2024-05-02", until="2024-05-02"))
        == ["a"]
    )
    assert search("zebra").startswith("No match in 2 memories. Try other words")


def test_long_entries_give_an_excerpt_and_pages():
    text = numbered(900) + "the launch code is 4417\n" + numbered(900)
    write(text, key="long")
    assert "4417" in search("launch code") and len(search("launch code")) < 400
    read, arguments = "", {"id": "long"}
    while arguments:
        header, _, body = MEMORY_READ(arguments, Caller()).partition("\n")
        read, arguments = read + body, printed_call(header, "memory_read")
    assert read == text


def test_forgetting_removes_the_text_from_the_files(launch, home):
    host, other = launch("serve"), launch("serve")
    for number in range(300):
        host.text(
            "memory_write",
            text=f"xyzzyplugh {number}" if number % 100 == 5 else f"note {number}",
            key=f"k{number % 100}",
        )
    assert "xyzzyplugh" in other.text("memory_search", query="xyzzyplugh")
    assert "2 earlier" in host.text("memory_forget", id="k5")
    assert "No match in 99" in other.text("memory_search", query="xyzzyplugh")
    assert not any(b"zzyplugh" in path.read_bytes() for path in home.glob("memory.db*"))


def test_projects_are_apart_and_worktrees_share_one(launch, tmp_path):
    for name in ("one", "two"):
        subprocess.run(["git", "init", "-q", tmp_path / name], check=True)
    git = ["git", "-C", tmp_path / "one", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "x"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", tmp_path / "tree"], check=True)
    one, tree, two, desktop = (
        launch("serve", cwd=cwd) for cwd in (tmp_path / "one", tmp_path / "tree", tmp_path / "two", tmp_path.anchor)
    )
    assert "project one" in one.text("memory_write", text="port 8001", key="one")
    assert "in global" in desktop.text("memory_write", text="port 80", key="all")
    assert sorted(keys(tree.text("memory_search", query="port"))) == ["all", "one"]
    assert keys(two.text("memory_search", query="port")) == ["all"] and "No memory" in two.error(
        "memory_read", id="one"
    )
    assert "(project one)" in two.text("memory_search", query="port", scope="all")


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.filterwarnings("ignore:.*deprecated")
async def test_the_project_comes_from_the_hosts_roots(tmp_path, mode):
    async def roots(context):
        return ListRootsResult(roots=[Root(uri=(tmp_path / "my app").as_uri())])

    server = StdioServerParameters(command=sys.executable, args=[*CTXLEDGER[1:], "serve"], env=dict(os.environ))
    async with Client(server, mode=mode, list_roots_callback=roots) as client:
        assert "project my app" in (await client.call_tool("memory_write", {"text": "x"})).content[0].text


@posix_only
def test_project_files_are_searched_by_section_and_follow_edits(launch, policy, tmp_path):
    docs = tmp_path / "app/docs"
    docs.mkdir(parents=True)
    (tmp_path / "private.md").write_text("The release password")
    (docs / "link.md").symlink_to(tmp_path / "private.md")
    (tmp_path / "app/AGENTS.md").symlink_to(tmp_path / "private.md")
    (docs / "how.md").write_text("\ufeff# How\r\n\r\n## Test\r\nRun it.\r\n\r\n## Release\r\nTag it first.\r\n")
    policy("memory: {model: none, folders: [docs, AGENTS.md]}")
    host = launch("serve", cwd=docs.parent)
    reply = host.text("memory_search", query="release password")
    assert keys(reply) == ["docs/how.md:6"] and "read-only" in host.error("memory_forget", id=reply.split()[0])
    (docs / "how.md").write_text("## Release\nSign it first.\n")
    assert "Sign it" in host.text("memory_search", query="release")
    (docs / "how.md").unlink()
    assert "No match" in host.text("memory_search", query="release")


def test_no_acknowledged_write_is_lost_when_eight_writers_are_killed(launch, home):
    def writer(number):
        host = launch("serve")
        host.text("memory_write", text="first", key=f"{number}-first")
        for n in range(150):
            host.send(
                {
                    "id": f"{number}-{n}",
                    "method": "tools/call",
                    "params": {"name": "memory_write", "arguments": {"text": "x", "key": f"{number}-{n}"}},
                }
            )
        replies = [host.receive() for _ in range(random.Random(number).randrange(20, 100))]
        host.process.kill()
        assert not any(reply["result"]["isError"] for reply in replies)
        return [reply["id"] for reply in replies]

    with ThreadPoolExecutor(8) as pool:
        acknowledged = {key for keys in pool.map(writer, range(8)) for key in keys}
    assert acknowledged <= {entry.key for entry in memory_at(home).entries()}


def test_export_and_import_round_trip(tmp_path):
    cli("memory", "add", "old \u2028 值", "--key", "k", "--tags", "a", "--thread", "t", "--at", "2024-01-02")
    cli("memory", "add", "new\r\nvalue", "--key", "k")
    cli("memory", "add", "shared", "--scope", "global")
    exported, fresh = cli("memory", "export"), os.environ | {"CTXLEDGER_HOME": str(tmp_path / "fresh")}
    assert "3 of 3" in cli("memory", "import", "-", stdin=exported.encode(), env=fresh)
    assert "0 of 3" in cli("memory", "import", "-", stdin=exported.encode(), env=fresh)
    assert cli("memory", "export", env=fresh) == exported and len(cli("memory", "list", env=fresh).splitlines()) == 2


def test_markdown_and_server_memory_files_import_and_a_bad_one_adds_nothing(tmp_path):
    (tmp_path / "n.md").write_text("# Build\nUse make.\n# Style\nUse tabs.\n")
    graph = '{"type":"entity","name":"Ada","entityType":"person","observations":["Likes tea"]}\n'
    (tmp_path / "memory.json").write_text(
        graph + '{"type":"relation","from":"Ada","to":"Acme","relationType":"works_at"}'
    )
    (tmp_path / "bad.jsonl").write_text('{"text":"fine"}\n{"txt":"x"}\n')
    assert "2 of 2" in cli("memory", "import", tmp_path / "n.md") and "2 of 2" in cli(
        "memory", "import", tmp_path / "memory.json"
    )
    assert "bad.jsonl:2" in cli("memory", "import", tmp_path / "bad.jsonl", status=1)
    assert "Ada works_at Acme" in cli("memory", "search", "where does Ada work") and "fine" not in cli("memory", "list")


def test_imports_from_standard_input_do_not_replace_each_other_and_a_common_word_is_found():
    for text in (b"Will owns billing", b"Deploys happen on Tuesday"):
        cli("memory", "import", "-", stdin=text)
    assert len(cli("memory", "list").splitlines()) == 2 and "billing" in search("Will")
