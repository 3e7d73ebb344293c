"""Time every feature through MCP, the CLI and Python, at a usual size and ten times that.

`--only` keeps the features whose names match a regular expression. The adapters need the `dev` extra, and
`storage copy` needs PostgreSQL.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

from harness import HERE, options, table

sys.path.append(str(HERE.parent / "tests"))

from features import commands, conversations, doors, memories, spills
from features.feature import RUN_NUMBERS
from features.setting import Setting


def measure(home, scale, only):
    """For each feature, its time through each interface that it has."""
    os.environ.pop("CLAUDE_CONFIG_DIR", None)  # so that only the scratch home's config is read and changed
    os.environ |= dict.fromkeys(("CTXLEDGER_HOME", "HOME", "USERPROFILE"), str(home))
    with Setting(home, scale) as setting:
        every = [each for part in (spills, memories, conversations, doors, commands) for each in part.features(setting)]
        return {each.name: each.milliseconds() for each in every if re.search(only, each.name)}


def main():
    args = options(__doc__, only="", scales="1,10")
    times = {}
    for scale in map(int, args.scales.split(",")):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            times[scale] = measure(Path(home), scale, args.only)
    table(
        {
            f"{interface} x{scale}, ms": {name: each.get(interface, "") for name, each in times[scale].items()}
            for interface in RUN_NUMBERS
            for scale in times
        }
    )


if __name__ == "__main__":
    main()
