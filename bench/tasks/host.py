"""One arm's long-lived session: it holds the servers open, answers the solver and logs each call."""

import json
import socketserver
import threading
from bisect import bisect
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from harness import SHOWN_TO_A_MODEL, Session
from quiz.servers import browser_command

from ctxledger.tools.tokens import count_tokens
from tasks.development import WEBSITE_PORT

RESULT_TOKENS = 25_000  # Claude Code's default limit on a tool result
PART_CHARS = 24_000  # a solver's shell shows only so much at once
UNMARKED = 0  # the task number for a check of the session


class Server(Session):
    """A session that keeps the server's instructions, which a host shows to its model."""

    def request(self, method, params):
        result = super().request(method, params)
        if method == "initialize":
            self.instructions = result.get("instructions", "")
        return result

    def listing(self):
        shown = ({key: tool.get(key) for key in SHOWN_TO_A_MODEL} for tool in self.tools)
        lines = (json.dumps(tool, ensure_ascii=False, separators=(",", ":")) for tool in shown)
        return "\n".join([self.instructions, *lines]).strip()


def server_commands(folder, ctxledger):
    """The servers, set up as `ctxledger install` would if its path is given."""
    root = folder / "workspace"
    commands = {
        "filesystem": ["mcp-server-filesystem", root],
        "git": ["mcp-server-git", "--repository", root / "shipping"],
        "sqlite": ["mcp-server-sqlite", "--db-path", root / "shop.db"],
        "markitdown": ["markitdown-mcp"],
        "memory": ["mcp-server-memory"],
        "time": ["mcp-server-time"],
        "playwright": browser_command(folder, f"http://127.0.0.1:{WEBSITE_PORT}"),
    }
    if not ctxledger:
        return commands
    home = ["--home", folder / "home"]
    wrapped = {
        name: [ctxledger, "wrap", f"--name={name}", "--no-tools", *home, "--", *command]
        for name, command in commands.items()
    }
    return wrapped | {"ctxledger": [ctxledger, "serve", *home]}


def cut(text):
    if count_tokens(text) <= RESULT_TOKENS:
        return text
    end = bisect(range(len(text)), RESULT_TOKENS, key=lambda length: count_tokens(text[:length])) - 1
    return f"{text[:end]}\n[The result was cut at {RESULT_TOKENS:,} tokens. Use the tool's paging or filters, if any.]"


class Host:
    """Each public method is one of the solver's commands."""

    def __init__(self, folder, tasks, servers):
        self.folder, self.questions, self.servers = folder, tasks, servers
        self.answered, self.unread = set(), ""
        self._log(kind="tools", tokens=sum(count_tokens(server.listing()) for server in servers.values()))

    def tasks(self):
        return "\n".join(f"{number}. {task.text}" for number, task in self.questions.items())

    def tools(self):
        return "\n\n".join(f"# Server: {name}\n{server.listing()}" for name, server in self.servers.items())

    def call(self, number, server, tool, arguments="{}"):
        task = UNMARKED if int(number) == UNMARKED else self._open_task(number)
        session = self.servers[server]
        reply = cut(session.call(tool, **json.loads(arguments)))
        failed = bool(session.last.get("isError"))
        tokens = count_tokens(f"{tool} {arguments}") + count_tokens(reply)
        call = {"server": server, "tool": tool, "arguments": arguments, "reply": reply}
        self._log(kind="call", task=task, tokens=tokens, failed=failed, **call)
        return f"[The call failed.]\n{reply}" if failed else reply

    def answer(self, number, text):
        task = self._open_task(number)
        self.answered.add(task)
        self._log(kind="answer", task=task, text=text)
        return "Recorded."

    def more(self):
        return self.unread

    def respond(self, words):
        commands = {
            command.__name__: command for command in (self.tasks, self.tools, self.call, self.answer, self.more)
        }
        try:
            text = commands[words[0]](*words[1:])
        except (LookupError, TypeError, ValueError, EOFError, OSError) as error:
            return f"The command did not run: {error!r}"
        part, self.unread = text[:PART_CHARS], text[PART_CHARS:]
        return f"{part}\n[{len(self.unread):,} more characters: run `more`.]" if self.unread else part

    def _open_task(self, number):
        if int(number) not in self.questions.keys() - self.answered:
            raise ValueError(f"task {number} is answered already, or does not exist")
        return int(number)

    def _log(self, **entry):
        with open(self.folder / "log.jsonl", "a", encoding="utf-8") as log:
            log.write(json.dumps(entry, ensure_ascii=False) + "\n")


def run(folder, tasks, ctxledger):
    """Answer on folder/socket until interrupted."""
    site = ThreadingHTTPServer(
        ("127.0.0.1", WEBSITE_PORT), partial(SimpleHTTPRequestHandler, directory=folder / "site")
    )
    threading.Thread(target=site.serve_forever, daemon=True).start()
    env = {"MEMORY_FILE_PATH": str(folder / "graph.jsonl"), "CTXLEDGER_HOME": str(folder / "home")}
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(Server(command, env, client="claude-code"))
            for name, command in server_commands(folder, ctxledger).items()
        }
        host = Host(folder, tasks, servers)

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                self.wfile.write(host.respond(json.loads(self.rfile.readline())).encode())

        stack.enter_context(socketserver.UnixStreamServer(str(folder / "socket"), Handler)).serve_forever()
