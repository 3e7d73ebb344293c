"""Record the real tool outputs that questions.py asks about: capture.py FOLDER PAGE.html

Needs git, pytest, Chromium and `playwright-mcp` on PATH. PAGE.html is Node's doc/api/process.html.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from harness import HERE
from quiz.servers import snapshot, text_of

BREAK = """import statistics, textwrap
statistics.median_low = statistics.median_high
textwrap.indent = lambda text, *_, **__: text
"""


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
    (folder / "snapshot").write_text(text_of(snapshot(folder, "page.html")), encoding="utf-8")
