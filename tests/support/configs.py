"""Hosts' config files, in a scratch user's home."""

from ctxledger.server.setup.config import parse_config
from ctxledger.server.setup.hosts import HOSTS

JSONC = """\ufeff{
\t// my servers
\t"KEY": {
\t\t"files": {
\t\t\t"command": "npx", // the runner
\t\t\t"args": [
\t\t\t\t"-y", /* always */
\t\t\t\t"files", "--token", "hunter2", "postgres://me:hunter3@db/x"
\t\t\t],
\t\t\t"env": {"API": "hunter4"},
\t\t},
\t\t"bare": {"command": "bare"},
\t\t"far": {"url": "https://example.com/mcp?key=hunter5"} // remote
\t},
\t"unknown": "中文 // kept"
}
""".replace("\n", "\r\n")
TOML = """model = "m" # mine

[mcp_servers.files] # the files
command = "npx" # the runner
args = [
  "-y", # always
  "files", "--token", "hunter2",
]
env = { API = "hunter4" }

[mcp_servers.bare]
command = "bare"

[mcp_servers.far]
url = "https://example.com/mcp?key=hunter5" # remote

[unknown]
kept = true
"""


def use_scratch_user(monkeypatch, folder):
    """Make every host's config lie under `folder`."""
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(folder))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    folder.mkdir()
    return folder


def given_config(host, text=None):
    """Write a host's config: by default, one with comments, secrets and three kinds of server."""
    if text is None:
        text = TOML if HOSTS[host].toml else JSONC.replace("KEY", HOSTS[host].key)
    path = HOSTS[host].config()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def servers_in(host):
    path = HOSTS[host].config()
    return parse_config(path, path.read_bytes(), toml=HOSTS[host].toml).value[HOSTS[host].key]
