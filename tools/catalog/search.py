"""Answer `tool_search`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ctxledger.policies.model import matches_glob
from ctxledger.tools.catalog.browse import all_names, show_names, show_servers
from ctxledger.tools.catalog.index import CatalogIndex, Item
from ctxledger.tools.catalog.servers import (
    LIST_SERVERS,
    CatalogSnapshot,
    Server,
    instructions_in_passing,
    show_instructions,
)
from ctxledger.tools.catalog.show import (
    NOTHING_FITS,
    PARTLY_FITS,
    more_line,
    past_the_end,
    show_hits,
    show_unsure_hits,
    show_weak_hits,
)
from ctxledger.tools.catalog.skills import Skill, find_skills
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.core.upstreams import ToolSnapshot
from ctxledger.tools.search.analyser import CJK, MAX_QUERY, cut_note
from ctxledger.tools.search.embedder import embedder
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import clip

_LONGEST_REMARK = Limits(chars=600)
_MOST_UNKNOWN_WORDS = 3  # more are a request's chatter, not its subject
_WORD_WIDTH = 20
_NAMES_SHARE = 0.5  # the most of a reply that the list of all names may take
_EVERYTHING = ("", "*", "*/*")
_indexes: WeakKeyDictionary[ToolSnapshot, tuple[list[Skill], CatalogIndex]] = WeakKeyDictionary()


class CatalogQuery(NamedTuple):
    query: str
    limit: int
    offset: int


def search_catalog(tools: ToolSnapshot, asked: CatalogQuery, caller: Caller) -> str:
    skills = list(find_skills(caller.policy.catalog.skills, caller.project.folder).values())
    servers = tools.servers if isinstance(tools, CatalogSnapshot) else {}
    return sendable(_Search(_index_of(tools, skills), servers, asked, caller).reply())


class _Search:
    def __init__(self, index: CatalogIndex, servers: Mapping[str, Server], asked: CatalogQuery, caller: Caller) -> None:
        self._index = index
        self._servers = servers
        self._asked = asked
        self._query = asked.query[:MAX_QUERY].strip()
        self._model = embedder(caller.policy.memory.model)
        self._whole_reply = caller.reply_limits()
        self._limits = self._whole_reply.lower(tokens=caller.policy.catalog.reply_tokens)

    def reply(self) -> str:
        """The query is a name, `*`, `server/`, a pattern over names, or else a task."""
        query, offset, items = self._query, self._asked.offset, self._index.items
        if named := [item for item in items if query in (item.name, item.path)]:
            remarks = self._remarks(named)
            return show_hits(named, self._whole_reply.minus(remarks), lambda _: []) + remarks
        if query in _EVERYTHING:
            remarks = _as_lines(self._about_listed_tools())
            return show_servers(items, self._servers, offset, self._limits.minus(remarks)) + remarks
        server = self._servers.get(query.removesuffix("/")) if query.endswith("/") else None
        if server and server.instructions:
            return show_instructions(server, offset, self._whole_reply)
        if matching := self._matching():
            remarks = self._remarks(matching)
            return show_names(matching, query, offset, self._limits.minus(remarks)) + remarks
        return self._ranked()

    def _matching(self) -> list[Item]:
        pattern = f"{self._query}*" if self._query.endswith("/") else self._query
        if "*" not in pattern:
            return []
        items = self._index.items
        if of_one_server := [item for item in items if pattern == f"{item.server}/*"]:
            return of_one_server  # even if its name has a pattern's signs in it
        return [item for item in items if matches_glob(item.path, pattern)]

    def _ranked(self) -> str:
        ranking = self._index.search(self._query, self._model)
        offset = self._asked.offset
        rest = ranking.items[offset:]
        hits = rest[: self._asked.limit]
        if ranking.items and not hits:
            return past_the_end(len(ranking.items))

        def more(shown: int) -> list[str]:
            return more_line(self._query, offset + shown, len(rest) - shown)

        unknown = self._index.unknown_words(self._query)
        is_sure = ranking.fits and ranking.is_clear and not unknown
        # Words cannot tell that a converter reads a PDF, but a model that sees its name can, in any language.
        names = "" if is_sure or offset else all_names(self._index.items, self._limits.share(_NAMES_SHARE))
        doubt = self._doubt(unknown, fits=ranking.fits, lists_names=bool(names))
        way_on = names or f"All servers and tools: {LIST_SERVERS}"
        caveats = [way_on, *self._about_listed_tools(), ranking.remark, cut_note(self._asked.query)]
        remarks = _as_lines(caveats) + self._remarks(hits if ranking.fits else [])

        is_lone_hit = ranking.fits and len(hits) == 1  # it gets its whole schema
        limits = (self._whole_reply if is_lone_hit else self._limits).minus(f"{doubt}\n{remarks}")
        if not ranking.fits:
            shown = show_weak_hits(hits, limits, more)
        elif names and not is_lone_hit:
            shown = show_unsure_hits(hits, limits, more)
        else:
            shown = show_hits(hits, limits, more)
        return "\n".join(filter(None, [doubt, shown])) + remarks

    def _doubt(self, unknown: list[str], *, fits: bool, lists_names: bool) -> str:
        """It opens the reply, so that the hits are read in its light."""
        sentences = []
        if not fits:
            sentences.append(NOTHING_FITS)
        elif lists_names:
            sentences.append(PARTLY_FITS)
        if 0 < len(unknown) <= _MOST_UNKNOWN_WORDS:
            words = ", ".join(f'"{clip(word, _WORD_WIDTH)}"' for word in unknown)
            sentences.append(f"No tool mentions {words}, but a general one may serve.")
        if re.search(f"[{CJK}]", self._query) and (unknown or not fits) and not lists_names:
            sentences.append("Try English too.")
        return " ".join(sentences)

    def _about_listed_tools(self) -> list[str]:
        has_hidden_tools = any(not isinstance(item.source, Skill) for item in self._index.items)
        if has_hidden_tools or all(server.problem for server in self._servers.values()):
            return []
        return ["Tools that are already in your list are not searched."]

    def _remarks(self, shown: Sequence[Item]) -> str:
        """The instructions of the shown tools' servers, and the servers that could not be searched."""
        names = dict.fromkeys(item.server for item in shown if not isinstance(item.source, Skill))
        lines = instructions_in_passing(self._servers[name] for name in names if name in self._servers)

        def render(count: int) -> str:
            others = len(lines) - count
            more = f'{others} more of these servers have instructions: tool_search(query="SERVER/")' if others else ""
            return _as_lines([*lines[:count], more])

        return _LONGEST_REMARK.largest(render, len(lines)) + _as_lines([self._missing()])

    def _missing(self) -> str:
        absent = [f"{server.name} ({server.problem})" for server in self._servers.values() if server.problem]

        def render(count: int) -> str:
            more = f" {len(absent) - count} more: {LIST_SERVERS}" if count < len(absent) else ""
            return f"Not available: {'; '.join(absent[:count])}.{more}"

        return _LONGEST_REMARK.largest(render, len(absent), least=1) if absent else ""


def _as_lines(lines: Iterable[str]) -> str:
    return "".join(f"\n{line}" for line in lines if line)


def _index_of(tools: ToolSnapshot, skills: list[Skill]) -> CatalogIndex:
    indexed_skills, index = _indexes.get(tools, (None, None))
    if index is None or indexed_skills != skills:
        items = [Item(tool.name, tool.definition) for tool in tools.tools]
        index = CatalogIndex(items + [Item(skill.name, skill) for skill in skills])
        _indexes[tools] = skills, index
    return index
