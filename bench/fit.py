"""How often `tool_search` says that nothing fits, with and without a fitting tool in the catalog.

A request has no fitting tool once its right tools are taken out; in LiveMCPBench their whole servers go, since a
server's other tools often do as well. Thresholds are chosen on the even requests and reported on the odd ones.
"""

import json
import time
from functools import cache
from statistics import mean, median
from typing import NamedTuple

from harness import MODEL, options, table

from ctxledger.tools.catalog.index import CatalogIndex, Item, Ranking
from ctxledger.tools.catalog.show import show_hits, show_weak_hits
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.search.embedder import embedder
from ctxledger.tools.tokens import count_tokens

HITS = 5
MOST_DOUBTED = 0.1  # of the requests whose right tool is among the hits; each costs one more call, for the schema
REPLY = Limits(tokens=1500)


class Trial(NamedTuple):
    with_tool: Ranking
    is_found: bool
    without_tool: Ranking


def trials(data, model):
    items = [
        Item(f"{name.replace('/', '-')}/{tool['name']}", tool)
        for name, tools in data["servers"].items()
        for tool in tools
    ]

    @cache
    def index_without(names):
        index = CatalogIndex([item for item in items if item.name not in names])
        while index.search("ready", model).remark:
            time.sleep(0.005)
        return index

    for question in data["questions"]:
        right = [item for item in items if item.own_name in question["gold"]]
        servers = {item.server for item in right} if len(data["servers"]) > 1 else set()
        gone = frozenset(item.name for item in items if item in right or item.server in servers)
        ranking = index_without(frozenset()).search(question["query"], model)
        is_found = any(item in right for item in ranking.items[:HITS])
        yield Trial(ranking, is_found, index_without(gone).search(question["query"], model))


def highest_threshold(choosing):
    """The highest, in hundredths, that doubts at most MOST_DOUBTED of the found tools."""
    found = [trial.with_tool for trial in choosing if trial.is_found]

    def doubted(threshold):
        return mean(ranking.least_fit > 0 and ranking.fit < threshold for ranking in found)

    return max(step / 100 for step in range(100) if doubted(step / 100) <= MOST_DOUBTED)


def figures(testing):
    unfit = [trial.without_tool.items[:HITS] for trial in testing if not trial.without_tool.fits]

    def tokens(show):
        return int(median(count_tokens(show(hits, REPLY, lambda _: [])) for hits in unfit))

    return {
        "no fitting tool: says so, %": 100 * len(unfit) / len(testing),
        "a fitting tool: says so, %": 100 * mean(not trial.with_tool.fits for trial in testing),
        "a fitting tool among the hits: says so, %": 100
        * mean(not trial.with_tool.fits for trial in testing if trial.is_found),
        "the hits when it says so, tokens": tokens(show_weak_hits),
        "the same hits with schemas, tokens": tokens(show_hits),
    }


if __name__ == "__main__":
    args = options(__doc__)
    columns = {}
    for label, model in (("words", None), ("the model", embedder(MODEL))):
        if model:
            model.settled.wait()
            assert model.ready, model.problem
        for name in ("toole", "livemcpbench"):
            every = list(trials(json.loads((args.data / f"tools/{name}.json").read_text("utf-8")), model))
            chosen = {"the highest threshold that the even half allows": highest_threshold(every[::2])}
            columns[f"{name}, {label}"] = chosen | figures(every[1::2])
    table(columns)
