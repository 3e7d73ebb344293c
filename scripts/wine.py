"""Run the demo and the tests on Windows Python under Wine: `python3 scripts/wine.py FOLDER [PYTEST ARGUMENTS]`.

It needs micromamba, uv, and Debian's wine, wine64 and binutils-mingw-w64-x86-64. The first run builds a Python in
FOLDER, and later runs reuse it. A folder serves one run at a time, so use pytest's `-n` for more workers.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHON_VERSION = "3.11"
PACKAGES = ("server", "tools", "policies")
# Wheels written in Rust get random numbers from this library, which Wine 8 lacks.
RANDOM_LIBRARY = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"


class Windows:
    def __init__(self, folder):
        self.prefix = folder / "prefix"
        self.python = folder / "python"
        self.site_packages = self.python / "Lib/site-packages"

    def build(self):
        if not self.python.exists():
            self._create_python()
        if not self.prefix.exists() and self.wine("winecfg", "-v", "win10") != 0:
            sys.exit("Wine could not be set up; its message is above.")
        # Programs that wheels install need it too, and they lie in another folder than python.exe.
        shutil.copy(self.python / "bcryptprimitives.dll", self.prefix / "drive_c/windows/system32")
        self._install_dependencies()
        self._link_checkout()

    def run_python(self, *args):
        return self.wine(self.python / "python.exe", *args)

    def wine(self, *command):
        variables = {
            "WINEPREFIX": str(self.prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml=",  # Microsoft's C library; no offer of .NET or a browser
            "PYTHONPYCACHEPREFIX": str(self.prefix / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",  # or each process that a test starts would compile all that it imports
        }
        # Through a pipe, because under Wine Python cannot start if its output is a file.
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["wine", *command], env=os.environ | variables, cwd=ROOT, **streams) as process:
            while output := process.stdout.read1():
                sys.stdout.buffer.write(output)
                sys.stdout.buffer.flush()
        return process.returncode

    def _create_python(self):
        create = ["micromamba", "create", "--quiet", "--yes", "--platform", "win-64", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", self.python, f"python={PYTHON_VERSION}"], check=True)
        shutil.rmtree(self.python / "lib")  # to Wine it has the same name as Lib
        with tempfile.TemporaryDirectory() as scratch:
            definition = Path(scratch, "random.def")
            definition.write_text(RANDOM_LIBRARY)
            link = ["x86_64-w64-mingw32-ld", "--shared", "--entry=0", definition]
            subprocess.run([*link, "-o", self.python / "bcryptprimitives.dll"], check=True)

    def _install_dependencies(self):
        wanted = (ROOT / "pyproject.toml").read_bytes()
        installed = self.python / "installed.toml"
        if installed.exists() and installed.read_bytes() == wanted:
            return
        install = ["uv", "pip", "install", "--quiet", "--only-binary", ":all:", "--target", self.site_packages]
        platform = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON_VERSION]
        subprocess.run([*install, *platform, "-r", "pyproject.toml", "--extra", "dev"], cwd=ROOT, check=True)
        installed.write_bytes(wanted)

    def _link_checkout(self):
        package = self.site_packages / "ctxledger"
        package.mkdir(exist_ok=True)
        for name in PACKAGES:
            if (package / name).resolve() != ROOT / name:
                (package / name).unlink(missing_ok=True)
                (package / name).symlink_to(ROOT / name)


def main(args):
    if not args or args[0].startswith("-"):
        sys.exit(__doc__)
    folder = Path(args[0]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    windows = Windows(folder)
    windows.build()
    return windows.run_python("-m", "ctxledger.server", "demo") or windows.run_python("-m", "pytest", *args[1:])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
