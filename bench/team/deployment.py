"""The recipe of docs/team.md on loopback: its policy and nginx file, with only addresses and paths replaced."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import yaml
from harness import CTXLEDGER, FIXTURES, HERE, as_entry
from support.issuer import Issuer
from support.postgres import Cluster, programs_folder
from support.waiting import eventually, free_port, is_listening

NAME = "ctx.example.com"  # only ever sent as the Host and for TLS: every connection goes to 127.0.0.1
AUDIENCE = f"https://{NAME}/mcp"
_ADDRESSES = ("10.0.0.11:8765", "10.0.0.12:8765", "10.0.0.13:8765")
_UPSTREAM = as_entry([sys.executable, "-S", FIXTURES / "echo_upstream.py"])
_START_SECONDS = 120
# What a distribution's nginx.conf provides.
_NGINX_CONF = """daemon off; pid nginx.pid; error_log nginx.log;
events { worker_connections 1024; }
http {
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    include ctxledger.conf;
}"""


def recipe(language, replacements):
    text = re.search(rf"```{language}\n(.*?)```", (HERE.parent / "docs/team.md").read_text("utf-8"), re.DOTALL)[1]
    for old, new in replacements.items():
        assert old in text, f"docs/team.md lacks {old}"
        text = text.replace(old, new)
    return text


class Deployment(ExitStack):
    """`changes` are replacements in the policy's text, for a control."""

    def __init__(self, changes):
        super().__init__()
        with ExitStack() as starting:
            starting.callback(self.close)
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            self.folder.chmod(0o755)  # started by root, nginx works as another user
            self.issuer = self.enter_context(Issuer())
            self.database = self.enter_context(closing(Cluster("fsync=on")))
            self._database_url = self.database.new_database()
            self._write_policy(changes)
            self.ports = [free_port() for _ in _ADDRESSES]
            self.replicas = {port: self.start_replica(port) for port in self.ports}
            self._start_nginx()
            self.wait_until_ready()
            starting.pop_all()

    def start_replica(self, port):
        """With an empty data folder, as on a new machine."""
        variables = {
            "DATABASE_URL": self._database_url,
            "CTXLEDGER_POLICY": str(self.folder / "policy.yaml"),
            "CTXLEDGER_HOME": tempfile.mkdtemp(dir=self.folder),
        }
        return self._start(CTXLEDGER, "serve", "--transport", "http", "--port", port, env=os.environ | variables)

    def back_up(self):
        self._run_on_database("pg_dump", "--format=custom", "--file=backup")

    def restore(self):
        self._run_on_database("pg_restore", "--clean", "--single-transaction", "backup")

    def _run_on_database(self, program, *args):
        path = (programs_folder() / "initdb").resolve().with_name(program)  # the PATH may have links to only a few
        subprocess.run([path, "--dbname", self._database_url, *args], cwd=self.folder, check=True)

    def wait_until_ready(self):
        def are_ready():
            assert all(replica.poll() is None for replica in self.replicas.values()), "a replica has exited"
            return all(map(_is_ready, self.ports))

        eventually(are_ready, _START_SECONDS)

    def _write_policy(self, changes):
        policy = yaml.safe_load(recipe("yaml", {"https://login.example.com/realms/team": self.issuer.url} | changes))
        policy |= {"upstreams": {"echo": _UPSTREAM}, "memory": {"model": "none"}}
        (self.folder / "policy.yaml").write_text(json.dumps(policy))

    def _start_nginx(self):
        self.port = free_port()
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem", "-out", "cert.pem"]
        names = ["-subj", f"/CN={NAME}", "-addext", f"subjectAltName=DNS:{NAME}"]
        subprocess.run(["openssl", *request, *names], cwd=self.folder, check=True, capture_output=True)
        places = {"listen 443": f"listen 127.0.0.1:{self.port}", "/etc/ssl/ctxledger": str(self.folder)}
        places |= {address: f"127.0.0.1:{port}" for address, port in zip(_ADDRESSES, self.ports, strict=True)}
        (self.folder / "ctxledger.conf").write_text(recipe("nginx", places))
        (self.folder / "nginx.conf").write_text(_NGINX_CONF)
        self._start(shutil.which("nginx") or "/usr/sbin/nginx", "-p", self.folder, "-c", "nginx.conf")
        eventually(lambda: is_listening(self.port))

    def _start(self, *command, **options):
        process = self.enter_context(subprocess.Popen(list(map(str, command)), **options))
        self.callback(process.terminate)
        return process


def _is_ready(port):
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", "/ready")
        return connection.getresponse().status == 200
    return False
