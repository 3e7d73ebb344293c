"""A real PostgreSQL on a loopback port, for tests and benchmarks."""

import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

from support.waiting import free_port

PASSWORD = "canary-password"
_IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


def programs_folder():
    """None if PostgreSQL is not installed. Debian keeps its programs off the PATH."""
    found = shutil.which("initdb")
    if not found and os.name == "posix":  # Wine sees Debian's too, but cannot run them
        found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).parent if found else None


class Cluster:
    def __init__(self, *settings):
        """Each setting is `name=value`."""
        self.port = free_port()
        self._settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", f"port={self.port}", *settings]
        self._numbers = count()
        self._folder = Path(tempfile.mkdtemp(prefix="ctxledger-postgres-"))
        (self._folder / "password").write_text(PASSWORD)
        if _IS_ROOT:
            shutil.chown(self._folder, "nobody")
        options = ["--username=ctxledger", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8"]
        self._run("initdb", "--pgdata=data", "--no-locale", "--no-sync", *options)
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://ctxledger:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """Gives its URL."""
        import psycopg

        name = f"test{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as db:
            # From version 15 the default logs every page, which the next start after a crash would have to replay.
            strategy = "STRATEGY file_copy" if db.info.server_version >= 150_000 else ""
            db.execute(f"CREATE DATABASE {name} {strategy}")
        return self.url(name)

    def start(self):
        options = " ".join(f"-c {setting}" for setting in self._settings)
        self._run("pg_ctl", "start", "--pgdata=data", "--log=log", f"--options={options}")

    def stop(self):
        """As a crash would, with no checkpoint."""
        self._run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")

    def close(self):
        if (self._folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)

    def _run(self, program, *args):
        user = {"user": "nobody"} if _IS_ROOT else {}  # PostgreSQL refuses to run as root
        command = [programs_folder() / program, *args]
        subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.DEVNULL, **user)
