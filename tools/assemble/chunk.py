"""Compare retrieved texts word by word, to find those that repeat or overlap."""

import re
from collections import defaultdict

# Words, and every mark that can change the meaning: only case, spacing and sentence punctuation are ignored.
_WORD = re.compile(
    r"[-.]{0,2}\d+(?:[.,:/-]\d+)*|[\u3400-\u9fff]|[^\W\u3400-\u9fff]+(?:['’]t)?|!(?=[\w(=])"
    r"|[^\s.,;:!?'\"`*()。，、；：！？“”‘’（）-]"
)
_CRITICAL = re.compile(
    r"\d|^[^\w\[\]{}#/]$|['’]t$|^(?:no|not|never|none|nor|neither|cannot|without|unless|except|false|[不没无非未别勿否零一二两三四五六七八九十百千万])$"
)
_SENTENCE_END = re.compile(r"[.!?](?=\s|$)|[。！？\n]")
_LEAST_OVERLAP = 6  # words; texts that share fewer may do so by chance
_LIST_HEADING = re.compile(r"[^\n]*[:：][ \t]*\n")


class SnippetChunk:
    def __init__(self, text: str, source: str) -> None:
        self.text = text
        self.source = source
        self.words = list(_WORD.finditer(text))
        # With a space on both sides of each word, a search in it finds whole words, and spaces count them.
        self.key = f" {' '.join(word[0].casefold() for word in self.words)} "

    def holds(self, other: "SnippetChunk") -> bool:
        """Whether the other's words run through this one, in sentences that add no number or negation."""
        at = self.key.find(other.key)
        if not other.words or at < 0:
            return self.text == other.text
        first = self.key.count(" ", 0, at)
        before = self.text[: self.words[first].start()]
        after = self.text[self.words[first + len(other.words) - 1].end() :]
        around = _SENTENCE_END.split(before)[-1] + " " + _SENTENCE_END.split(after, maxsplit=1)[0]
        if headings := _LIST_HEADING.findall(before):  # as in "Never do these:"
            around += headings[-1]
        return not any(_CRITICAL.search(word.casefold()) for word in _WORD.findall(around))

    def merged_with(self, earlier: "SnippetChunk") -> "SnippetChunk | None":
        """The two as one, if this one holds the other or they overlap."""
        if self.holds(earlier):
            return self
        return earlier._followed_by(self) or self._followed_by(earlier)

    def _followed_by(self, other: "SnippetChunk") -> "SnippetChunk | None":
        """The two as one, if this one ends with the words that the other starts with."""
        if len(other.words) <= _LEAST_OVERLAP or self.source != other.source:
            return None
        opening = " ".join(other.key.split(" ", _LEAST_OVERLAP + 1)[:-1]) + " "
        at = self.key.find(opening)
        while at > 0 and not other.key.startswith(self.key[at:]):
            at = self.key.find(opening, at + 1)
        if at <= 0:
            return None
        shared = self.key.count(" ", at) - 1
        rest = other.text[other.words[shared - 1].end() :]
        return SnippetChunk(self.text[: self.words[-1].end()] + rest, self.source)


class ChunkIndex:
    """Finds the chunks that one may repeat or overlap, without comparing every pair.

    Of two such chunks, one always has the other's first few words somewhere in it.
    """

    def __init__(self) -> None:
        self._by_opening: defaultdict[str, set[int]] = defaultdict(set)
        self._by_phrase: defaultdict[str, set[int]] = defaultdict(set)

    def add(self, place: int, chunk: SnippetChunk) -> None:
        self._by_opening[_opening(chunk)].add(place)
        for phrase in _phrases(chunk):
            self._by_phrase[phrase].add(place)

    def remove(self, place: int, chunk: SnippetChunk) -> None:
        self._by_opening[_opening(chunk)].remove(place)
        for phrase in _phrases(chunk):
            self._by_phrase[phrase].remove(place)

    def related(self, chunk: SnippetChunk) -> list[int]:
        """Their places, in order."""
        places = set(self._by_phrase.get(_opening(chunk), ()))
        for phrase in _phrases(chunk):
            places.update(self._by_opening.get(phrase, ()))
        return sorted(places)


def _opening(chunk: SnippetChunk) -> str:
    return " ".join(chunk.key.split()[:_LEAST_OVERLAP])


def _phrases(chunk: SnippetChunk) -> set[str]:
    """Each run of words that is short enough to be an opening. A chunk with no words has only the empty one."""
    words = chunk.key.split()
    lengths = range(1, _LEAST_OVERLAP + 1)
    return {" ".join(words[start : start + length]) for start in range(len(words)) for length in lengths} or {""}
