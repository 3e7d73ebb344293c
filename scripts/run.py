"""Set up .venv if needed, then run `test`, `check` (lint, types, layers, references) or any ctxledger command."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CHECKS = [
    ["-m", "ruff", "check", "."],
    ["-m", "ruff", "format", "--check", "."],
    ["-m", "mypy"],
    ["-c", "from importlinter.cli import lint_imports_command; lint_imports_command()", "--no-cache"],
    ["scripts/references.py", "--check"],
]
# Tests often wait for a process, so there are more workers than cores. Each worker must first import every test.
WORKERS = min((os.cpu_count() or 1) + 2, 4)
# A file stays in one worker, so that the servers which its tests share start only once. The files keep their order,
# in which those that start servers come early and the last are short, so no core is idle at the end.
PYTEST = ["-m", "pytest", f"--numprocesses={WORKERS}", "--dist=loadfile", "--no-loadscope-reorder"]


def install(target):
    # A strict editable install links each file, so a new file needs a new install.
    files = [p for d in ("server", "tools", "policies") for p in (ROOT / d).rglob("*") if "__pycache__" not in p.parts]
    state = hashlib.sha256(repr(sorted(files)).encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = VENV / "installed"
    if stamp.exists() and (ROOT / "build").exists() and stamp.read_text() in (state + target, state + ".[dev]"):
        return
    print("Installing into .venv ...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "-q", "-e", target, "--config-settings", "editable_mode=strict"]
    if subprocess.call(pip, cwd=ROOT):
        sys.exit("The install failed; pip's message is above.")
    stamp.write_text(state + target)


def main(args):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("ctxledger needs Python 3.11 or later.")
    install(".[dev]" if args[:1] in (["test"], ["check"]) else ".")
    if args[:1] == ["test"]:
        return subprocess.call([PYTHON, *PYTEST, *args[1:]], cwd=ROOT)
    if args[:1] == ["check"]:
        return max(subprocess.call([PYTHON, *check], cwd=ROOT) for check in CHECKS)
    return subprocess.call([PYTHON, "-m", "ctxledger.server", *args])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
