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
from ctxledger.tools.text.jsonvalues import Json, dig

# What a word counts for in each field.
_NAME_WEIGHT = 3.0
_SERVER_WEIGHT = 1.0
_DESCRIPTION_WEIGHT = 1.0
_PARAMETER_WEIGHT = 0.3
_BODY_WEIGHT = 0.2

_MEANING_WEIGHT = 0.8  # against 0.2 for the words
_CLOSE_COSINE = 0.1  # a task and its tool share little wording, so their cosine is low
_FIELD_CHARS = 20_000  # the rest of a longer field is not indexed
_GIST_CHARS = 300  # a description's start says what the tool is for; the rest blurs its vector
_PARAMETER_DEPTH = 2  # the arguments, and those of objects among them
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_/-]")


class Item(NamedTuple):
    name: str  # server/tool, or a skill's name
    source: Json | Skill

    @property
    def server(self) -> str:
        return self.name.partition("/")[0]

    @property
    def description(self) -> str:
        if isinstance(self.source, Skill):
            return self.source.description
        return self.source.get("description") or ""

    def fields(self) -> Iterator[tuple[float, str]]:
        """Each text whose words are indexed, after its weight."""
        if isinstance(self.source, Skill):
            yield _NAME_WEIGHT, self.name
            yield _DESCRIPTION_WEIGHT, self.description
            yield _BODY_WEIGHT, self.source.body
        else:
            yield _NAME_WEIGHT, self.source["name"]
            yield _SERVER_WEIGHT, self.server
            yield _DESCRIPTION_WEIGHT, f"{self.source.get('title') or ''} {self.description}"
            yield _PARAMETER_WEIGHT, " ".join(_parameter_words(self.source["inputSchema"], _PARAMETER_DEPTH))

    def gist(self, *, with_server: bool) -> str:
        """The text that is embedded: the name as words, and the start of the description."""
        name = self.name if with_server else self.name.rpartition("/")[2]
        return f"{_WORD_BREAK.sub(' ', name)}: {self.description[:_GIST_CHARS]}"


class CatalogIndex:
    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        # For each term, its weighted count in each item that holds it, by the item's number.
        self._counts: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        self._lengths = np.zeros(len(items))
        for number, item in enumerate(items):
            for weight, text in item.fields():
                for term, count in _term_counts(text[:_FIELD_CHARS]):
                    self._counts[term][number] += weight * count
                    self._lengths[number] += weight * count
        self._vectors: dict[Embedder, Array | None] = {}  # None while they are being made

    def search(self, query: str, limit: int, model: Embedder | None) -> tuple[list[Item], str]:
        """The best items, and a remark if the model could not take part."""
        exact = [item for item in self.items if item.name == query.strip()]
        if exact:
            return exact, ""
        postings = [self._posting(term) for term in query_terms(query) if term in self._counts]
        scores = bm25(postings, self._lengths)
        note = ""
        if model and self.items:
            vectors = self._vectors_if_ready(model)
            if vectors is None:
                note = model.status or "Words only: the tools are not embedded yet."
            elif model.understands(query):
                cosines = vectors @ model.embed(query)
                scores = blend(scores, cosines - cosines.min(), cosines >= _CLOSE_COSINE, _MEANING_WEIGHT)
        return [self.items[number] for number in best(scores, limit)], note

    def _posting(self, term: str) -> Posting:
        counts = self._counts[term]
        return Posting(documents=np.array(list(counts)), counts=np.array(list(counts.values())))

    def _vectors_if_ready(self, model: Embedder) -> Array | None:
        """The first call starts to make them in the background."""
        if model not in self._vectors:
            self._vectors[model] = None
            threading.Thread(target=self._embed_items, args=(model,), daemon=True).start()
        return self._vectors[model]

    def _embed_items(self, model: Embedder) -> None:
        model.settled.wait()
        if model.ready:
            # A name that every tool shares only makes them look alike.
            several_servers = len({item.server for item in self.items}) > 1
            gists = [item.gist(with_server=several_servers) for item in self.items]
            self._vectors[model] = np.array([_vector(model, gist) for gist in gists])


# These two are remembered, for some ten thousand tools, because one upstream's change rebuilds the whole index.
@lru_cache(50_000)
def _term_counts(text: str) -> list[tuple[str, int]]:
    return list(Counter(terms(text) or terms(text, keep_common=True)).items())


@lru_cache(20_000)
def _vector(model: Embedder, text: str) -> Array:
    return model.embed(text)


def _parameter_words(schema: Any, depth: int) -> Iterator[str]:
    """The names, descriptions and choices of a schema's properties, down to `depth` levels."""
    properties = dig(schema, "properties")
    if depth == 0 or not isinstance(properties, dict):
        return
    for name, field in properties.items():
        yield name
        if isinstance(field, dict):
            yield f"{field.get('description', '')} {field.get('enum', '')}"
            yield from _parameter_words(field.get("items", field), depth - 1)
