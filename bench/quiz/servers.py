"""Real servers, each called once. Every proxy is later sent the same result."""

import json
import os
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from harness import Session

from quiz.question import Question


class Output(NamedTuple):
    name: str
    result: dict  # an MCP tool result
    questions: list[Question]


def program(name):
    path = shutil.which(name)
    if not path:
        raise SystemExit(f"{name} is not on PATH.")
    return path


def result_of(session, tool, /, **arguments):
    """The whole result, with its blocks and structured content as the server sent them."""
    text = session.call(tool, **arguments)
    if session.last.get("isError"):
        raise SystemExit(f"{tool} failed: {text}")
    return session.last


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def website(folder):
    """Serve the folder on loopback, and give its origin."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def browser_command(folder, origin):
    """Playwright's server, with a browser that can reach only this origin. Its config goes into the folder."""
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    config = folder / "browser.json"
    config.write_text(json.dumps({"browser": {"launchOptions": {"args": offline}}}))
    command = [program("playwright-mcp"), "--headless", "--isolated", "--allowed-origins", origin]
    command += ["--executable-path", program("chromium"), "--config", config]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    return command


def snapshot(folder, page):
    """Playwright's snapshot of a page in the folder."""
    with website(folder) as origin, Session(browser_command(folder, origin)) as browser:
        result_of(browser, "browser_navigate", url=f"{origin}/{page}")
        return result_of(browser, "browser_snapshot")


def text_of(result):
    return "\n".join(block["text"] for block in result["content"])
