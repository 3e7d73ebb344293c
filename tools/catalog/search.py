"""Answer `tool_search`."""

from weakref import WeakKeyDictionary

from ctxledger.tools.catalog.index import CatalogIndex, Item
from ctxledger.tools.catalog.show import show_hits
from ctxledger.tools.catalog.skills import Skill, find_skills
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.upstreams import ToolSnapshot
from ctxledger.tools.search.analyser import MAX_QUERY, cut_note
from ctxledger.tools.search.embedder import embedder
from ctxledger.tools.text.wording import clip

_LONGEST_REMARK = 600
_NO_MATCH = "No tool or skill matches. Try other words, or English."
_indexes: WeakKeyDictionary[ToolSnapshot, tuple[list[Skill], CatalogIndex]] = WeakKeyDictionary()


def search_catalog(tools: ToolSnapshot, query: str, limit: int, missing: str, caller: Caller) -> str:
    """`missing` names the upstreams that could not be searched."""
    skills = list(find_skills(caller.policy.catalog.skills, caller.project.folder).values())
    model = embedder(caller.policy.memory.model)
    hits, about_model = _index_of(tools, skills).search(query[:MAX_QUERY], limit, model)
    caveats = (clip(missing, _LONGEST_REMARK), about_model, cut_note(query))
    remarks = "".join(f"\n{caveat}" for caveat in caveats if caveat)
    limits = caller.reply_limits()
    if len(hits) > 1:  # a single hit was asked for by name, and gets its whole schema
        limits = limits.lower(tokens=caller.policy.catalog.reply_tokens)
    return (show_hits(hits, limits.minus(remarks)) or _NO_MATCH) + remarks


def _index_of(tools: ToolSnapshot, skills: list[Skill]) -> CatalogIndex:
    indexed_skills, index = _indexes.get(tools, (None, None))
    if index is None or indexed_skills != skills:
        items = [Item(tool.name, tool.definition) for tool in tools.tools]
        index = CatalogIndex(items + [Item(skill.name, skill) for skill in skills])
        _indexes[tools] = skills, index
    return index
