"""The SDK's own client as the host."""

from mcp import Client, StdioServerParameters

from support.commands import CTXLEDGER

# The client's `mode` for each protocol era.
MODES = {"handshake": "legacy", "stateless": "auto"}


def sdk_client(*args, env, era="stateless", **options):
    server = StdioServerParameters(command=CTXLEDGER[0], args=[*CTXLEDGER[1:], *map(str, args)], env=dict(env))
    return Client(server, mode=MODES[era], **options)


async def call_text(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.content[0].text
