"""An upstream that replies with results prepared in a folder: upstream.py FOLDER."""

import json
import os
import sys

out = sys.stdout.buffer
TOOL = {
    "name": "get",
    "description": "A result.",
    "inputSchema": {"type": "object", "properties": {"name": {"type": "string"}}},
}
for line in sys.stdin.buffer:
    request = json.loads(line)
    if "id" not in request:
        continue
    method, params = request["method"], request.get("params") or {}
    out.write(b'{"jsonrpc":"2.0","id":%b,' % json.dumps(request["id"]).encode())
    if method == "tools/call" and (name := params.get("_meta", {}).get("prepared") or params["arguments"].get("name")):
        out.write(b'"result":')
        with open(os.path.join(sys.argv[1], name), "rb") as file:
            out.writelines(iter(lambda: file.read(1 << 20), b""))
    elif method == "tools/call":
        out.write(b'"result":{"content":[{"type":"text","text":"a small result of a few words"}]}')
    elif method == "initialize":
        hello = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
        out.write(b'"result":' + json.dumps(hello | {"serverInfo": {"name": "bench", "version": "1"}}).encode())
    elif method == "tools/list":
        out.write(b'"result":' + json.dumps({"tools": [TOOL]}).encode())
    else:
        out.write(b'"error":{"code":-32601,"message":"Method not found"}')
    out.write(b"}\n")
    out.flush()
