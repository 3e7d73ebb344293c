"""Use four real servers behind one `serve`, then reach `serve` with the MCP Inspector's CLI on each transport.

Needs on PATH: ctxledger, mcp-server-everything, mcp-server-filesystem, mcp-server-git, playwright-mcp, chromium and
mcp-inspector. The browser opens only a page that this script serves on loopback.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

ROOT = Path(__file__).resolve().parent.parent


def write_policy(home, origin):
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    (home / "browser.json").write_text(json.dumps({"browser": {"launchOptions": {"args": offline}}}))
    browser = ["--headless", "--isolated", "--executable-path", shutil.which("chromium"), "--allowed-origins", origin]
    browser += ["--config", str(home / "browser.json")]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        browser.append("--no-sandbox")
    upstreams = {
        "everything": {"command": "mcp-server-everything"},
        "files": {"command": "mcp-server-filesystem", "args": [str(home)]},
        "git": {"command": "mcp-server-git"},
        "browser": {"command": "playwright-mcp", "args": browser, "cwd": str(home)},
    }
    (home / "policy.yaml").write_text(json.dumps({"upstreams": upstreams, "memory": {"model": "none"}}))


async def use_upstreams(home, origin, env, mode):
    async with Client(StdioServerParameters(command="ctxledger", args=["serve"], env=env), mode=mode) as client:

        async def check(expected, tool, **arguments):
            text = (await client.call_tool(tool, arguments)).content[0].text
            assert expected in text, text
            print(f"ok ({client.protocol_version}): {arguments.get('name', tool)}")
            return text

        await check("everything/get-sum", "tool_search", query="add two numbers")
        await check("5", "tool_call", name="everything/get-sum", arguments={"a": 2, "b": 3})
        await check(
            "Commit", "tool_call_readonly", name="git/git_log", arguments={"repo_path": str(ROOT), "max_count": 1}
        )
        notice = await check(
            "HTML", "tool_call_readonly", name="files/read_text_file", arguments={"path": str(home / "page.html")}
        )
        copy = {"path": str(home / "copy"), "content": "{{" + re.search(r"spill://\w+", notice)[0] + "}}"}
        await check("wrote", "tool_call", name="files/write_file", arguments=copy)
        assert (home / "copy").read_bytes() == (home / "page.html").read_bytes()
        await check("page.html", "tool_call", name="browser/browser_navigate", arguments={"url": f"{origin}/page.html"})
        await check("Page snapshot", "tool_call", name="browser/browser_snapshot")
        assert (await client.list_prompts()).prompts and (await client.list_resources()).resources


def inspect(transport, env):
    call = ["--method", "tools/call", "--tool-name", "current_time", "--tool-arg", "timezone=Asia/Shanghai"]
    run = partial(subprocess.check_output, env=env, text=True, stderr=subprocess.DEVNULL, timeout=60)
    if transport == "stdio":
        reply = run(
            ["mcp-inspector", "--cli", "ctxledger", "serve", "-e", f"CTXLEDGER_HOME={env['CTXLEDGER_HOME']}", *call]
        )
    else:
        command = ["ctxledger", "serve", "--transport", transport, "--port", "0"]
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = re.search(r"http://[^;]+", server.stderr.readline())[0]
                reply = run(
                    [
                        "mcp-inspector",
                        "--cli",
                        url,
                        "--transport",
                        transport,
                        "--header",
                        "Authorization: Bearer local",
                        *call,
                    ]
                )
            finally:
                server.terminate()
    assert "+08:00" in reply, reply
    print(f"ok: the Inspector on {transport}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        home = Path(folder)
        (home / "page.html").write_text(
            "<html>" + "".join(f"<h2>Part {n}</h2><p>Some words.</p>\n" for n in range(2000))
        )
        site = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
        threading.Thread(target=site.serve_forever, daemon=True).start()
        write_policy(home, origin := f"http://127.0.0.1:{site.server_port}")
        env = os.environ | {"HOME": folder, "CTXLEDGER_HOME": folder, "CTXLEDGER_TOKEN": "local"}
        for mode in ("legacy", "auto"):
            anyio.run(use_upstreams, home, origin, env, mode)
        for transport in ("stdio", "http", "sse"):
            inspect(transport, env)
