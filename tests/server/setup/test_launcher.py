import shutil
import subprocess
import sysconfig
import venv

from support.commands import CTXLEDGER, posix_only
from support.configs import servers_in


@posix_only
def test_the_command_outlives_a_runners_cache(tmp_path):
    cached = tmp_path / ".cache/uv/archive-v0/x"
    venv.create(cached, symlinks=True)
    (next(cached.glob("lib/*/site-packages")) / "outer.pth").write_text(
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    )
    subprocess.run([cached / "bin/python", *CTXLEDGER[1:], "install", "cursor"], check=True, capture_output=True)
    shutil.rmtree(tmp_path / ".cache")
    entry = servers_in("cursor")["ctxledger"]
    assert b"usage" in subprocess.check_output([entry["command"], *entry["args"], "--help"], env={"PATH": ""})
