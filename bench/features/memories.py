"""Memory, with about 1,000 entries or 100 project files, times the scale."""

import json
from functools import cache

from ctxledger.tools import memory
from features.feature import Feature, answer, cli, of_command, of_tool
from features.setting import json_lines

_LINES_OF_A_FILE = 10


def features(setting):
    @cache
    def export():
        entries = ({"key": f"k{number}", "text": line, "scope": "global"} for number, line in enumerate(setting.lines))
        return setting.write("memories.jsonl", json_lines(entries))

    @cache
    def fill():
        cli("memory", "import", export())

    def once_filled(given):
        def make(number):
            fill()
            return given(number)

        return make

    def tool(name, tool, command, arguments):
        return of_tool(setting, name, tool, once_filled(arguments), f"memory {command}")

    yield tool("memory write", "memory_write", "add", lambda n: {"text": f"note {n}"})
    yield tool(
        "memory replace",
        "memory_write",
        "add",
        lambda n: {"text": f"newer {n}", "replaces": f"k{100 + n}", "scope": "global"},
    )
    yield tool("memory search", "memory_search", "search", lambda n: {"query": f"which socket timed out {n}"})
    yield tool("memory read", "memory_read", "read", lambda n: {"id": f"k{500 + n}"})
    yield tool("memory forget", "memory_forget", "forget", lambda n: {"id": f"k{n}"})
    yield of_command("memory list", once_filled(lambda _: ["memory", "list"]))
    yield of_command("memory export", once_filled(lambda _: ["memory", "export"]))
    yield of_command("memory import", lambda n: ["memory", "import", export(), "--home", setting.home / f"import{n}"])
    yield _project_files(setting)


def _project_files(setting):
    """One file is changed before each search."""

    @cache
    def policy():
        for number in range(100 * setting.scale):
            lines = setting.lines[number * _LINES_OF_A_FILE :][:_LINES_OF_A_FILE]
            setting.write(f"notes/{number}.md", "\n\n".join([f"# Note {number}", *lines]))
        values = {"memory": {"model": "none", "folders": [str(setting.home / "notes")]}}
        return setting.write("notes.yaml", json.dumps(values))

    session = cache(lambda: setting.session("serve", "--policy", policy()))

    def query(n):
        session()
        setting.write("notes/changed.md", f"The walrus sleeps on rock {n}.")
        return f"walrus {n}"

    actions = {
        "MCP": lambda given: answer(session(), "memory_search", query=given),
        "CLI": lambda given: cli("memory", "search", given, "--policy", policy()),
        "Python": lambda given: str(memory.search(given, policy=policy())),
    }
    return Feature("search of project files", query, actions, sign="walrus sleeps")
