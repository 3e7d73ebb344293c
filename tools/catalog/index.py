"""Rank tools and skills for a task."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ctxledger.tools.catalog.skills import Skill
from ctxledger.tools.search.analyser import query_terms, terms
from ctxledger.tools.search.embedder import Embedder
from ctxledger.tools.search.ranker import Array, Posting, best, blend, bm25
from ctxledger.tools.text.jsonvalues import Json

NAME, SERVER, PARAMETERS, BODY = 3.0, 1.0, 0.3, 0.2  # against 1 for the description
MEANING = 0.8
CLOSE = 0.1  # a task and its tool share little wording, so their cosine is low


class Item(NamedTuple):
    name: str  # server/tool, or a skill's name
    source: Json | Skill

    def fields(self) -> Iterator[tuple[float, str]]:
        if isinstance(self.source, Skill):
            yield from ((NAME, self.name), (1, self.source.description), (BODY, self.source.body[:20_000]))
            return
        yield from ((NAME, self.source["name"]), (SERVER, self.name.partition("/")[0]))
        yield 1, f"{self.source.get('title') or ''} {self.source.get('description') or ''}"[:20_000]
        yield PARAMETERS, " ".join(_parameter_words(self.source["inputSchema"], 2))[:20_000]

    def gist(self, *, with_server: bool) -> str:
        words = re.sub(
            r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_/-]",
            " ",
            self.name if with_server else self.name.rpartition("/")[2],
        )
        description = self.source.description if isinstance(self.source, Skill) else self.source.get("description")
        return f"{words}: {(description or '')[:300]}"


class CatalogIndex:
    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        found: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        self._lengths = np.zeros(len(items))
        for number, item in enumerate(items):
            for weight, text in item.fields():
                for term, count in _counts(text):
                    found[term][number] += weight * count
                    self._lengths[number] += weight * count
        self._found = dict(found)
        self._vectors: dict[str, Array | None] = {}

    def search(self, query: str, limit: int, model: Embedder | None) -> tuple[list[Item], str]:
        """The best items, and a remark if the model could not take part."""
        if exact := [item for item in self.items if item.name == query.strip()]:
            return exact, ""
        held = (self._found[term] for term in query_terms(query) if term in self._found)
        scores = bm25((Posting(np.array(list(each)), np.array(list(each.values()))) for each in held), self._lengths)
        note = ""
        if model and self.items:
            vectors = self._embedded(model)
            if vectors is None:
                note = model.status or "Words only: the tools are not embedded yet."
            elif model.understands(query):
                cosines = vectors @ model.embed(query)
                scores = blend(scores, cosines - cosines.min(), cosines >= CLOSE, MEANING)
        return [self.items[number] for number in best(scores, limit)], note

    def _embedded(self, model: Embedder) -> Array | None:
        # A name that every tool shares only makes them look alike.
        several = len({item.name.partition("/")[0] for item in self.items}) > 1

        def fill() -> None:
            model.settled.wait()
            if model.ready:
                self._vectors[model.name] = np.array(
                    [_vector(model, item.gist(with_server=several)) for item in self.items]
                )

        if model.name not in self._vectors:
            self._vectors[model.name] = None
            threading.Thread(target=fill, daemon=True).start()
        return self._vectors[model.name]


# Remembered, because one upstream's change rebuilds the whole index.
@lru_cache(50_000)
def _counts(text: str) -> list[tuple[str, int]]:
    return list(Counter(terms(text) or terms(text, keep_common=True)).items())


@lru_cache(20_000)
def _vector(model: Embedder, text: str) -> Array:
    return model.embed(text)


def _parameter_words(schema: Any, depth: int) -> Iterator[str]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    for name, field in properties.items() if isinstance(properties, dict) and depth else ():
        yield name
        if isinstance(field, dict):
            yield f"{field.get('description', '')} {field.get('enum', '')}"
            yield from _parameter_words(field.get("items", field), depth - 1)
