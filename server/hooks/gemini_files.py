"""The files in which Gemini CLI may have a rule about a tool. Hooks and `install --gateway` both obey such rules."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ctxledger.policies.errors import LedgerError
from ctxledger.server.hooks.host_folders import gemini_system_folder, gemini_user_folder
from ctxledger.tools.text.jsonvalues import dig

POLICY_SETTINGS = ("policyPaths", "adminPolicyPaths")  # each lists further policies, or folders of them


class GeminiFiles(NamedTuple):
    settings: list[Path]  # JSON with comments. An extension's manifest and its hooks count as settings
    policies: list[Path]  # TOML, without those that the settings or the host's command line name
    agents: list[Path]  # Markdown


def gemini_files(project_folders: Iterable[Path], environments: Iterable[Mapping[str, str]]) -> GeminiFiles:
    """Those that exist. `project_folders` are projects' `.gemini`, and the host may have any of the `environments`."""
    configs = list(dict.fromkeys([gemini_user_folder(), *project_folders]))
    extensions = [folder for config in configs for folder in _extensions(config)]
    folders = [gemini_system_folder(), *configs, *extensions]
    settings = [
        *(file for variables in environments for file in _system_settings(variables)),
        *(config / "settings.json" for config in configs),
        *(folder / name for folder in extensions for name in ("gemini-extension.json", "hooks/hooks.json")),
    ]
    return GeminiFiles(
        settings=[file for file in dict.fromkeys(settings) if file.exists()],
        policies=[file for folder in folders for file in policies_at(folder / "policies")],
        agents=[file for folder in folders for file in _files_in(folder / "agents", ".md")],
    )


def policies_at(path: Path) -> list[Path]:
    """`path` is a policy, or a folder of them."""
    return [path] if path.is_file() else _files_in(path, ".toml")


def _system_settings(variables: Mapping[str, str]) -> list[Path]:
    settings = Path(variables.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or gemini_system_folder() / "settings.json")
    defaults = Path(variables.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or settings.with_name("system-defaults.json"))
    return [settings, defaults]


def _extensions(config: Path) -> Iterator[Path]:
    """The files of one that is linked stay at its source."""
    for folder in filter(Path.is_dir, _listed(config / "extensions")):
        yield folder
        record = folder / ".gemini-extension-install.json"
        if not record.exists():
            continue
        try:
            install = json.loads(record.read_bytes())
            if dig(install, "type") == "link":
                yield Path(install["source"])
        except (ValueError, KeyError, TypeError):
            raise LedgerError(f"{record} is damaged, so its extension's rules cannot be found.") from None


def _files_in(folder: Path, suffix: str) -> list[Path]:
    return [path for path in _listed(folder) if path.name.endswith(suffix) and path.exists()]


def _listed(folder: Path) -> list[Path]:
    """Unlike `glob`, it raises if the folder cannot be read."""
    return list(folder.iterdir()) if folder.is_dir() else []
