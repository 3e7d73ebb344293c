"""Record the real tool outputs that questions.py asks about: capture.py FOLDER PAGE.html

Needs git, pytest, Chromium and `playwright-mcp` on PATH. PAGE.html is Node's doc/api/process.html.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import HERE, Session

BREAK = """import statistics, textwrap
statistics.median_low = statistics.median_high
textwrap.indent = lambda text, *_, **__: text
"""


def snapshot(folder):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    origin = f"http://127.0.0.1:{server.server_port}"
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    (folder / "browser.json").write_text(json.dumps({"browser": {"launchOptions": {"args": offline}}}))
    command = [shutil.which("playwright-mcp"), "--headless", "--isolated", "--allowed-origins", origin]
    command += ["--executable-path", shutil.which("chromium"), "--config", folder / "browser.json"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    with Session(command) as browser:
        browser.call("browser_navigate", url=f"{origin}/page.html")
        return browser.call("browser_snapshot")


def failing_tests(folder):
    """CPython's own tests, with two library functions broken."""
    (folder / "breaker.py").write_text(BREAK)
    modules = ["test.test_statistics", "test.test_textwrap", "test.test_fractions", "test.test_csv"]
    command = [sys.executable, "-m", "pytest", "-v", "-p", "breaker", "--junitxml=junit.xml", "--pyargs", *modules]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(exist_ok=True)
    shutil.copy(sys.argv[2], folder / "page.html")
    commits = subprocess.check_output(["git", "rev-list", "--reverse", "HEAD"], cwd=HERE, text=True).split()
    (folder / "commit").write_text(commits[3])
    (folder / "git").write_bytes(subprocess.check_output(["git", "log", "-p", commits[3]], cwd=HERE.parent))
    (folder / "pytest").write_text(failing_tests(folder), encoding="utf-8")
    (folder / "snapshot").write_text(snapshot(folder), encoding="utf-8")
