import argparse
import re
import sys
import tempfile
from typing import Any

from ctxledger.server.cli import say
from ctxledger.tools.text.wording import call
from ctxledger.tools.tokens import count_tokens


def configure(_parser: argparse.ArgumentParser) -> None:
    pass


def run(_args: argparse.Namespace) -> None:
    import anyio

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        anyio.run(_demo, home)


async def _demo(home: str) -> None:
    from mcp import Client, StdioServerParameters

    from ctxledger.server.sdk.demo_shop import export_orders

    args = ["-m", "ctxledger.server", "wrap", "--", sys.executable, "-m", "ctxledger.server.sdk.demo_shop"]
    spent = 0
    say("Starting a small shop server behind `ctxledger wrap`.")
    async with Client(StdioServerParameters(command=sys.executable, args=args, env={"CTXLEDGER_HOME": home})) as client:

        async def ask(why: str, tool: str, **arguments: Any) -> str:
            nonlocal spent
            result = await client.call_tool(tool, arguments)
            reply = "".join(getattr(block, "text", "") for block in result.content)
            say(f"\n# {why}\n> {call(tool, **arguments)}\n{reply}")
            spent += count_tokens(reply) + (count_tokens(call(tool, **arguments)) if arguments else 0)
            return reply

        id = re.findall(r"spill://(\w+)", await ask("The model asks for the orders.", "export_orders"))[0]
        await ask("Which order is disputed?", "spill_read", id=id, grep="disputed", context=0)
        sql = "SELECT city, sum(amount) AS paid FROM t WHERE status = 'paid' GROUP BY city ORDER BY paid DESC LIMIT 3"
        await ask("Which cities paid the most?", "spill_query", id=id, sql=sql)
    whole = count_tokens(export_orders())
    say(f"\nThe whole result is {whole:,} tokens. The notice, calls and replies took {spent:,}.")
    say(f"Tokens saved: {whole - spent:,} ({1 - spent / whole:.1%}).")
