"""A command for ctxledger that works with a bare PATH and will still be there next month."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from ctxledger.policies.loader import PRESETS, LivePolicy
from ctxledger.policies.paths import data_dir, private_dir
from ctxledger.server import VERSION
from ctxledger.server.setup.entries import SHARED_FLAGS

_MODULE = ["-P", "-m", "ctxledger.server"]
_CACHES = {".cache", "cache", "caches", "archive-v0"}
_START_SECONDS = 30


class Launcher(NamedTuple):
    """How a host starts us: `command`, then a subcommand, then `options`."""

    command: list[str]
    options: list[str]


def lasting_launcher(policy: str | None) -> Launcher:
    """`policy` is what --policy was given. The command may not work until `make_lasting` has run."""
    return Launcher(_command(), _options(policy))


def _options(policy: str | None) -> list[str]:
    """A host does not pass on this shell's variables, so what they chose is written out."""
    options = []
    if os.environ.get("CTXLEDGER_HOME"):
        options += ["--home", str(data_dir())]
    path = LivePolicy(policy).path  # raises if the policy is broken
    if choice := policy or os.environ.get("CTXLEDGER_POLICY"):
        options += ["--policy", choice if path in PRESETS.values() else str(path)]
    return options


def option_value(words: list[Any], flag: str) -> str | None:
    """Of `--flag value` or `--flag=value`. As for the command itself, the last one counts."""
    value = None
    for before, word in pairwise(["", *map(str, words)]):
        if before == flag:
            value = word
        elif word.startswith(f"{flag}="):
            value = word.removeprefix(f"{flag}=")
    return value


def shared_options(words: list[Any]) -> list[str]:
    """The --home and --policy of a command line, each with its value."""
    options = []
    for flag in SHARED_FLAGS:
        if value := option_value(words, flag):
            options += [flag, value]
    return options


def updated_options(options: list[Any], given: list[str]) -> list[Any]:
    """`options`, with the value of each `--flag value` in `given`."""
    options = list(options)
    for flag, value in zip(given[::2], given[1::2], strict=True):
        if flag in options[:-1]:
            options[options.index(flag) + 1] = value
        else:
            options += [flag, value]
    return options


def _command() -> list[str]:
    if _is_cached():
        return [str(_python(_runtime())), *_MODULE]
    script = shutil.which("ctxledger", path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, *_MODULE]


def is_dead(command: list[str], env: Mapping[str, str] = {}) -> bool:
    """Whether these words no longer start ctxledger. A runner such as uvx is only looked for, and not started."""
    if not command or not os.path.isabs(command[0]) or "${" in command[0]:
        return False
    if not os.path.exists(command[0]):
        return True
    is_script = len(command) == 1 and Path(command[0]).stem == "ctxledger"
    if is_script or command[1:] == _MODULE:
        return not _starts(tuple(command), env.get("PYTHONPATH"))
    return False


@cache
def _starts(command: tuple[str, ...], python_path: str | None) -> bool:
    """The program may still be there when the Python behind it, or its packages, are gone."""
    env = os.environ | ({"PYTHONPATH": python_path} if python_path else {})
    try:
        done = subprocess.run([*command, "--help"], input=b"", capture_output=True, env=env, timeout=_START_SECONDS)
    except OSError:
        return False
    except subprocess.TimeoutExpired:
        return True  # slow is not dead
    return done.returncode == 0


def runtime_to_copy() -> Path | None:
    """Where this environment has to be copied, if it lies in a cache and has no copy that works."""
    return _runtime() if _is_cached() and is_dead(_command()) else None


def make_lasting() -> None:
    """`uvx` and `pipx run` delete their environments, so copy this one. That needs no network."""
    if not runtime_to_copy():
        return
    with tempfile.TemporaryDirectory(dir=private_dir(_runtime().parent)) as folder:
        draft = Path(folder, "environment")
        venv.create(draft, symlinks=os.name != "nt")
        packages = Path(sysconfig.get_path("purelib"))
        shutil.copytree(packages, draft / packages.relative_to(sys.prefix), dirs_exist_ok=True)
        if _runtime().exists():
            _runtime().rename(Path(folder, "dead"))
        draft.rename(_runtime())
    _starts.cache_clear()


def _is_cached() -> bool:
    prefix = Path(sys.prefix)
    cached = any(parent.name.lower() in _CACHES or (parent / "CACHEDIR.TAG").exists() for parent in prefix.parents)
    return cached and sys.prefix != sys.base_prefix and not prefix.is_relative_to(data_dir())


def _runtime() -> Path:
    return data_dir() / "runtime" / VERSION


def _python(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
