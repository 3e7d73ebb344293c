"""Run the real Claude Code, Codex and Gemini CLIs, set up by `ctxledger install`, against a scripted model.

It needs Linux, with `claude`, `codex`, `gemini` and `ctxledger` on PATH. It moves into a network namespace with
loopback only, and gives each host a scratch HOME and a dummy key.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

UPSTREAM = '''
from mcp.server import MCPServer
server = MCPServer("shop", log_level="ERROR")
@server.tool()
def export(rows: int) -> str:
    """Export orders."""
    return "id,amount,note\\n" + "".join(f"{n},{n % 97},an ordinary order\\n" for n in range(rows))
server.run()
'''
ROWS = {"500 KB": 19_500, "20 MB": 720_000}


def conversation(host, results):
    """Yields each call that the model makes, and is sent the text that the host shows it in return."""
    for label, rows in ROWS.items():
        notice = yield "export", {"rows": rows}
        id = re.search(r"spill://(\w+)", notice)
        results[f"a notice for {label}"] = bool(id) and len(notice) < 3000 and f"{rows:,} rows" in notice
        answer = yield "spill_query", {"id": id and id[1], "sql": "SELECT sum(amount) FROM t"}
        results[f"the right answer for {label}"] = str(sum(n % 97 for n in range(rows))) in answer
    if host == "claude-code":
        notice = yield "Bash", {"command": "seq 1 200000"}
        results["a notice for shell output"] = "200,000 lines" in notice and len(notice) < 3000


def anthropic(body, move):
    tools = {tool["name"]: tool["name"] for tool in body.get("tools", ()) if not tool.get("defer_loading")}
    blocks = [
        block for message in body["messages"] if isinstance(message["content"], list) for block in message["content"]
    ]
    call = move(tools, [block["content"] for block in blocks if block["type"] == "tool_result"])
    block = (
        {"type": "tool_use", "id": f"toolu_{len(blocks)}", "name": call[0], "input": {}}
        if call
        else {"type": "text", "text": ""}
    )
    delta = (
        {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        if call
        else {"type": "text_delta", "text": "Done."}
    )
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"msg_{len(blocks)}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [],
        "usage": usage,
    }
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(body, move):
    tools = {}
    for tool in body.get("tools", ()):
        for inner in tool.get("tools", [tool]):
            tools[inner.get("name", "")] = {"name": inner.get("name")} | (
                {"namespace": tool["name"]} if inner is not tool else {}
            )
    call = move(tools, [item["output"] for item in body["input"] if item.get("type") == "function_call_output"])
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if call:
        item = {
            "type": "function_call",
            "call_id": f"call_{len(body['input'])}",
            "arguments": json.dumps(call[1]),
            **call[0],
        }
    done = {"id": "r", "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}
    return [{"type": "response.output_item.done", "item": item}, {"type": "response.completed", "response": done}]


def google(body, move):
    tools = {
        each["name"]: each["name"] for tool in body.get("tools", ()) for each in tool.get("functionDeclarations", ())
    }
    parts = [part for content in body["contents"] for part in content["parts"]]
    call = move(tools, [part["functionResponse"] for part in parts if "functionResponse" in part])
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done."}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def stand_in(host, api, results, requests):
    script = conversation(host, results)

    def move(tools, outputs):
        if not tools:  # a side request, such as for a title
            return None
        results.setdefault("our tools in the first request", sum(name.endswith("spill_query") for name in tools) == 1)
        try:
            wanted, arguments = script.send(json.dumps(outputs[-1]) if outputs else None)
        except StopIteration:
            results["the conversation finished"] = True
            return None
        return next((tools[name] for name in tools if name.endswith(wanted)), wanted), arguments

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append({"url": self.path, "body": body})
            streamed = body.get("stream") or "stream" in self.path
            self.send_response(200 if streamed else 404)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in api(body, move) if streamed else ():
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def set_up(host, home, url):
    """Writes the config that a user of the shop server would have; gives the command and its environment."""
    shop = {"command": sys.executable, "args": ["-c", UPSTREAM]}
    # The script calls the shop at once, so each host is told to wait for it, as install tells it for our entry.
    if host == "claude-code":
        (home / ".claude.json").write_text(json.dumps({"mcpServers": {"shop": shop | {"alwaysLoad": True}}}))
        env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        env["ENABLE_TOOL_SEARCH"] = "true"  # the default with the real API
        return ["claude", "-p", "Go.", "--allowedTools", "mcp__shop,mcp__ctxledger,Bash(seq:*)"], env
    (home / f".{host}").mkdir()
    if host == "codex":
        (home / ".codex/config.toml").write_text(
            f'model = "stand-in"\nmodel_provider = "local"\n\n'
            f'[model_providers.local]\nname = "local"\nbase_url = "{url}/v1"\n\n'
            f"[mcp_servers.shop]\ncommand = {json.dumps(shop['command'])}\nargs = {json.dumps(shop['args'])}\n"
            'required = true\ndefault_tools_approval_mode = "approve"\n'
        )
        return ["codex", "exec", "--skip-git-repo-check", "Go."], {}
    settings = {"mcpServers": {"shop": shop}, "security": {"auth": {"selectedType": "gemini-api-key"}}}
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return ["gemini", "-m", "gemini-2.5-pro", "--approval-mode", "yolo", "-p", "Go."], env


def run(host, api, save_to):
    results, requests = {}, []
    with (
        stand_in(host, api, results, requests) as server,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command, env = set_up(host, Path(home), f"http://127.0.0.1:{server.server_port}")
        (project := Path(home, "project")).mkdir()
        options = {
            "env": env | {"HOME": home, "PATH": os.environ["PATH"]},
            "cwd": project,
            "capture_output": True,
            "text": True,
        }
        install = ["ctxledger", "install", host]
        if host == "claude-code":
            install.append("--hooks")
        subprocess.run(install, check=True, **options)
        version = subprocess.run([command[0], "--version"], **options).stdout.strip()
        done = subprocess.run(command, stdin=subprocess.DEVNULL, timeout=180, **options)
        server.shutdown()
    if save_to:
        save_to.mkdir(parents=True, exist_ok=True)
        (save_to / f"{command[0]}.jsonl").write_text("".join(json.dumps(request) + "\n" for request in requests))
    passed = results.setdefault("the conversation finished", False) and all(results.values())
    print(f"{host} {version}", *(f"  {'ok' if good else 'FAILED'}: {name}" for name, good in results.items()), sep="\n")
    if not passed:
        print(done.stdout[-1500:], done.stderr[-1500:])
    return passed


if __name__ == "__main__":
    if "ISOLATED" not in os.environ:
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvpe("unshare", ["unshare", "--net", "--map-root-user", *inside], os.environ | {"ISOLATED": "1"})
    apis = {"claude-code": anthropic, "codex": openai, "gemini": google}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", nargs="*", metavar="HOST", help=f"any of {', '.join(apis)}; all by default")
    parser.add_argument("--save-requests", type=Path, metavar="DIR", help="write a log for `ctxledger audit` per host")
    args = parser.parse_args()
    outcomes = [run(host, apis[host], args.save_requests) for host in args.hosts or apis]
    sys.exit(not all(outcomes))
