import argparse
import asyncio
import os
import re
import sys
import tempfile
from typing import Any

from ctxledger.policies.model import Policy
from ctxledger.server.cli.shell import say
from ctxledger.server.sdk.demo_shop import export_orders
from ctxledger.server.upstream.child import Child
from ctxledger.server.upstream.link import Link
from ctxledger.tools.text.wording import call
from ctxledger.tools.tokens import count_tokens

_SHOP = [sys.executable, "-m", "ctxledger.server.sdk.demo_shop"]
_TOP_CITIES = "SELECT city, sum(amount) AS paid FROM t WHERE status = 'paid' GROUP BY city ORDER BY paid DESC LIMIT 3"


def configure(_parser: argparse.ArgumentParser) -> None:
    """The demo takes no options."""


def run(_args: argparse.Namespace) -> None:
    say("Starting a small shop server behind `ctxledger wrap`.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        spent = asyncio.run(_converse(home))
    whole = count_tokens(export_orders())
    say(f"\nThe whole result is {whole:,} tokens. The notice, calls and replies took {spent:,}.")
    say(f"Tokens saved: {whole - spent:,} ({1 - spent / whole:.1%}).")


async def _converse(home: str) -> int:
    """Play the model's part, and give the tokens that it took."""
    command = [sys.executable, "-m", "ctxledger.server", "wrap", "--policy", "default", "--", *_SHOP]
    link = Link("shop", Child(command, os.environ | {"CTXLEDGER_HOME": home}), lambda: Policy().spill.max_message)
    spent = 0

    async def ask(why: str, tool: str, **arguments: Any) -> str:
        nonlocal spent
        result = await link.request("tools/call", {"name": tool, "arguments": arguments})
        reply = "".join(block["text"] for block in result["content"])
        say(f"\n# {why}\n> {call(tool, **arguments)}\n{reply}")
        spent += count_tokens(reply)
        if arguments:  # the first call is made with or without ctxledger
            spent += count_tokens(call(tool, **arguments))
        return reply

    try:
        await link.greet({})
        notice = await ask("The model asks for the orders.", "export_orders")
        id = re.findall(r"spill://(\w+)", notice)[0]
        await ask("Which order is disputed?", "spill_read", id=id, grep="disputed", context=0)
        await ask("Which cities paid the most?", "spill_query", id=id, sql=_TOP_CITIES)
    finally:
        await link.close()
    return spent
