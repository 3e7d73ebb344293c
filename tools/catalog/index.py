"""Rank tools and skills for a task."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from ctxledger.tools.catalog.query_words import read_query
from ctxledger.tools.catalog.skills import Skill
from ctxledger.tools.search.analyser import query_terms, terms, words_outside
from ctxledger.tools.search.embedder import Embedder
from ctxledger.tools.search.ranker import Array, Posting, best, blend, bm25, rarity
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
_FEW_WORDS = 2  # with no more, a value is the action's object, as in "edit src/a.py"; with more, it is a detail
_PARAMETER_DEPTH = 2  # the arguments, and those of objects among them
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_/-]")
_FIRST_SENTENCE = re.compile(r".*?(?:[.!?](?=\s)|[。！？]|$)", re.S)

# Below these, nothing is said to fit. `bench/fit.py` chooses them on one half of its requests and tests the other.
_LEAST_WORD_FIT = 0.41
_LEAST_FIT_WITH_MEANING = 0.41
_WORD_SHARE_OF_FIT = 0.2  # added to the best cosine


class Item(NamedTuple):
    name: str  # server/tool, or a skill's name
    source: Json | Skill

    @property
    def server(self) -> str:
        return self.path.partition("/")[0]

    @property
    def path(self) -> str:
        """Skills are listed as if a server `skill` had them."""
        return f"skill/{self.name}" if isinstance(self.source, Skill) else self.name

    @property
    def own_name(self) -> str:
        return self.path.partition("/")[2]

    @property
    def first_sentence(self) -> str:
        match = _FIRST_SENTENCE.match(self.description[:_GIST_CHARS].strip())
        return match[0] if match else ""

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


class Ranking(NamedTuple):
    items: list[Item]  # every one that matches at all, best first
    fit: float  # how well the best one matches, on a scale that does not depend on the others
    least_fit: float
    remark: str  # why the model could not take part
    is_clear: bool  # the best one has most of the query's words

    @property
    def fits(self) -> bool:
        return bool(self.items) and self.fit >= self.least_fit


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

    def search(self, query: str, model: Embedder | None) -> Ranking:
        sought = self._sought(query)
        postings = [self._posting(term) for term in sought if term in self._counts]
        scores = bm25(postings, self._lengths)
        fit, least_fit, remark = self._word_fit(sought, scores), _LEAST_WORD_FIT, ""
        if model and self.items:
            vectors = self._vectors_if_ready(model)
            if vectors is None:
                remark = model.status or "Words only: the tools are not embedded yet."
            elif model.understands(query):
                cosines = vectors @ model.embed(query)
                scores = blend(scores, cosines - cosines.min(), cosines >= _CLOSE_COSINE, _MEANING_WEIGHT)
                fit, least_fit = float(cosines.max()) + _WORD_SHARE_OF_FIT * fit, _LEAST_FIT_WITH_MEANING
        ranked = best(scores, len(self.items))
        held = self._terms_held(ranked[0], sought) if ranked else 0
        if sought and held == len(sought):
            least_fit = 0  # it has every word; in a small catalog that can still score low
        # Values count here, since one may decide the tool: reading a.pdf is not reading a.txt.
        is_clear = held > len({*sought, *query_terms(query)}) / 2
        return Ranking([self.items[number] for number in ranked], fit, least_fit, remark, is_clear)

    def unknown_words(self, query: str) -> list[str]:
        """The query's words, as they were written, that no item holds. Values such as paths are not words."""
        return words_outside(read_query(query).words, self._counts)

    def _sought(self, query: str) -> list[str]:
        """A value may name a tool or a format, so its terms count if an item has them, but are never missed."""
        read = read_query(query)
        words = set(query_terms(read.words))
        kinds = terms(read.kinds) if len(words & self._counts.keys()) <= _FEW_WORDS else []
        every = dict.fromkeys(query_terms(query) + kinds)
        return [term for term in every if term in words or term in self._counts]

    def _word_fit(self, sought: list[str], scores: Array) -> float:
        """The best score, counted in words that only one item holds. A long query meets more words by chance."""
        for number in best(scores, len(self.items)):
            if self._is_about(number, sought):
                return float(scores[number]) / rarity(1, len(self.items)) / sqrt(len(sought))
        return 0.0

    def _is_about(self, number: int, sought: list[str]) -> bool:
        """One word in passing, past the name and the first sentence, says nothing of what an item is for."""
        if self._terms_held(number, sought) > 1:
            return True
        item = self.items[number]
        return not set(sought).isdisjoint(terms(f"{item.name} {item.first_sentence}"))

    def _terms_held(self, number: int, sought: list[str]) -> int:
        return sum(number in self._counts.get(term, ()) for term in sought)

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
