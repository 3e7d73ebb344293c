"""Check that ctxledger installs with no compiler on macOS 13 and later and on Windows x64. It needs uv.

Installers take the newest version of a package even if it has no wheel. So this resolves as they do, and only then
asks for a wheel of each version that was chosen.
"""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ARM_MAC = "aarch64-apple-darwin"
PLATFORMS = ("x86_64-apple-darwin", ARM_MAC, "x86_64-pc-windows-msvc")
PYTHON_VERSIONS = ("3.11", "3.14")
EXTRAS = ("", "semantic")


def oldest_macos(platform, python, extra):
    # Here a marker leaves onnxruntime out on macOS 13, but uv cannot evaluate platform_release for another system.
    return "14.0" if (platform, python, extra) == (ARM_MAC, "3.14", "semantic") else "13.0"


def problem(platform, python, extra):
    """uv's complaint, or nothing if every package has a wheel."""

    def resolve(*args, requirements=None):
        command = ["uv", "pip", "compile", "--quiet", "--python-platform", platform, "--python-version", python, *args]
        environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": oldest_macos(platform, python, extra)}
        done = subprocess.run(command, input=requirements, env=environment, cwd=ROOT, capture_output=True, text=True)
        done.check_returncode()
        return done.stdout

    try:
        chosen = resolve("pyproject.toml", *(["--extra", extra] if extra else []))
        resolve("-", "--only-binary", ":all:", requirements=chosen)
    except subprocess.CalledProcessError as error:
        return error.stderr.strip()
    return ""


def main():
    status = 0
    for platform, python, extra in product(PLATFORMS, PYTHON_VERSIONS, EXTRAS):
        complaint = problem(platform, python, extra)
        print(f"{platform}, Python {python}, {extra or 'no'} extra: {complaint or 'ok'}")
        if complaint:
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
