"""The first group-by on 100 MB."""

from collections import defaultdict
from statistics import median

import inputs
from harness import Session, prepare, table

from quiz.asking import handle_in
from quiz.question import sql, steps

_PLANS = {
    "ctxledger": sql("SELECT city, sum(amount) FROM t GROUP BY 1"),
    "ctxtual": steps({"group_by": {"field": "city", "metrics": {"total": "sum:amount"}}}),
}
_ABLE = {"CSV": ["ctxledger"], "JSON": ["ctxledger", "ctxtual"]}


def first_group_by(commands, folder, runs):
    times = defaultdict(lambda: defaultdict(list))
    for kind, able in _ABLE.items():
        prepare(folder, kind, inputs.KINDS[kind](10**8, seed=5))
        for proxy in [proxy for proxy in able if proxy in commands] * runs:
            with Session(commands[proxy]) as session:
                handle = handle_in(session.call("get", name=kind), proxy)
                arrival, plan = session.took, _PLANS[proxy]
                took = session.time(plan.tool, **handle, **plan.arguments)
            times[proxy][f"first group-by on 100 MB {kind}, s"].append(took)
            times[proxy][f"the same with the {kind} result's arrival, s"].append(arrival + took)
    table({proxy: {row: median(each) for row, each in rows.items()} for proxy, rows in times.items()})
