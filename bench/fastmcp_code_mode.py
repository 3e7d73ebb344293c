"""FastMCP's CodeMode in front of one upstream: fastmcp_code_mode.py COMMAND..."""

import sys

from fastmcp.experimental.transforms.code_mode import CodeMode
from fastmcp.server import create_proxy

server = create_proxy({"mcpServers": {"u": {"command": sys.argv[1], "args": sys.argv[2:]}}})
server.add_transform(CodeMode())
server.run(show_banner=False)
