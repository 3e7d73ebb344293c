"""An ordinary MCP server for `ctxledger demo`. Its one tool returns far too much."""

import random
from datetime import date, timedelta

from mcp.server import MCPServer

SIZE = 527_000


def export_orders() -> str:
    """Export all orders as CSV."""
    pick = random.Random(7)
    cities = ["Berlin", "Chicago", "Lagos", "Lima", "Osaka", "上海"]
    rows, size = ["order,date,city,status,amount"], 0
    while size < SIZE:
        day = date(2025, 1, 1) + timedelta(days=len(rows) // 35)
        status = "disputed" if len(rows) == 7341 else pick.choice(["paid", "paid", "shipped", "refunded"])
        rows.append(
            f"A{100000 + len(rows)},{day},{pick.choice(cities)},{status},{pick.randrange(500, 90000) / 100:.2f}"
        )
        size += len(rows[-1]) + 1
    return "\n".join(rows) + "\n"


if __name__ == "__main__":
    server = MCPServer("shop", log_level="WARNING")
    server.tool()(export_orders)
    server.run()
