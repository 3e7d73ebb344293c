"""Whether Gemini CLI will run `read_file`. If it would not, the model would get no result, so any doubt is a no.

Its files are searched more than parsed, since they are JSON with comments, TOML and YAML.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil

from ctxledger.policies.errors import LedgerError
from ctxledger.server.hooks.gemini_files import POLICY_SETTINGS, gemini_files, policies_at
from ctxledger.server.hooks.host_folders import gemini_user_folder
from ctxledger.tools.text.jsonvalues import Json, dig

_POLICY_OPTION = re.compile(r"--(?:policy|admin-policy|adminPolicy)(?:=(.*))?")


def may_read_files(event: Json) -> bool:
    project = Path(event["cwd"])
    if gemini_user_folder().parent.is_relative_to(project):
        return False  # the project's ignore files would apply to the host's temporary folder
    try:
        return not _may_forbid(project)
    except (OSError, ValueError, LedgerError, re.error):  # something that the host obeys cannot be read
        return False


def _may_forbid(project: Path) -> bool:
    ancestors = psutil.Process().parents()  # the host is one of them
    files = gemini_files([project / ".gemini"], _environments(ancestors))
    settings = _read_each(files.settings)
    named = [*_policies_in_arguments(ancestors), *_policies_in_settings(settings, project)]
    policies = _read_each([*files.policies, *(file for path in named for file in policies_at(path))])
    return (
        any(map(_settings_may_forbid, settings))
        or any(map(_policy_may_forbid, policies))
        or any(map(_agent_may_lack_it, _read_each(files.agents)))  # an event does not say which agent made the call
    )


def _environments(ancestors: list[psutil.Process]) -> list[dict[str, str]]:
    """The host may hide variables from its hooks, so its own are read too."""
    environments = [dict(os.environ)]
    for process in ancestors:
        with suppress(psutil.Error):  # another account's, such as the one that starts logins
            environments.append(process.environ())
    return environments


def _policies_in_arguments(ancestors: list[psutil.Process]) -> Iterator[Path]:
    """Only an option that names policies can take a tool away."""
    for process in ancestors:
        arguments = []
        with suppress(psutil.Error):
            arguments = process.cmdline()
        if ("hook", "gemini") in pairwise(arguments):  # a launcher of this very hook, whose --policy is ctxledger's
            continue
        for argument, following in pairwise([*arguments, ""]):
            if option := _POLICY_OPTION.fullmatch(argument):
                for name in (option[1] or following).split(","):
                    yield _existing(Path(process.cwd()), name.strip())


def _policies_in_settings(settings: list[str], project: Path) -> Iterator[Path]:
    for key in POLICY_SETTINGS:
        for names in re.findall(rf'"{key}"\s*:\s*(\[[^\]]*\])', "".join(settings)):
            yield from (_existing(project, name) for name in json.loads(names))


def _existing(folder: Path, name: str) -> Path:
    """Raises if it is missing: the host may have found it, by expanding a variable or from another folder."""
    return (folder / os.path.expanduser(name)).resolve(strict=True)


def _settings_may_forbid(settings: str) -> bool:
    allowed = re.findall(r'"(?:core|coreTools)"\s*:\s*\[([^\]]*)', settings)
    withheld = re.findall(r'"(?:exclude|excludeTools|confirmationRequired)"\s*:\s*\[([^\]]*)', settings)
    return (
        not all(map(_lists_read_file, allowed))
        or any(_names_read_file(names) or '"*"' in names for names in withheld)
        or _has_hook_before_reading(settings)
    )


def _lists_read_file(names: str) -> bool:
    """For every file, and not in a comment."""
    return bool(re.search(r'"(?:read_file|ReadFileTool)"', re.sub(r"//.*|(?s:/\*.*?\*/)", "", names)))


def _has_hook_before_reading(settings: str) -> bool:
    """Such a hook may deny the call, as one does that keeps the model inside the project."""
    if '"BeforeTool"' not in settings:
        return False
    matchers = [group.get("matcher", "") for group in dig(json.loads(settings), "hooks", "BeforeTool") or ()]
    return any(matcher == "*" or re.search(matcher, "read_file") for matcher in matchers)


def _policy_may_forbid(policy: str) -> bool:
    return bool(re.search(r"""read_file|["']\*["']""", policy))


def _agent_may_lack_it(agent: str) -> bool:
    return bool(re.search(r"(?m)^tools:", agent)) and not _names_read_file(agent)


def _names_read_file(text: str) -> bool:
    return "read_file" in text or "ReadFile" in text


def _read_each(files: Iterable[Path]) -> list[str]:
    return [file.read_text(encoding="utf-8-sig", errors="replace") for file in files]
