"""How a project file is named to a caller."""

from pathlib import Path

from ctxledger.tools.core.caller import Caller


def cite(path: str, root: Path, caller: Caller) -> str:
    """A path under the searched folder `root`, from the project's folder where it is inside that."""
    project = caller.project.folder
    if project and root.is_relative_to(project):
        base = project
    elif caller.local:
        return path
    else:
        base = root.parent  # this machine's paths must not reach a remote caller
    return Path(path).relative_to(base).as_posix()
