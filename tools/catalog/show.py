"""Search hits as a model reads them."""

from collections.abc import Callable, Sequence

from ctxledger.tools.catalog.definitions import is_read_only, show_schema
from ctxledger.tools.catalog.index import Item
from ctxledger.tools.catalog.skills import Skill
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import call, one_line

# A hit's width is the characters that its description may take; each argument's description gets half as many.
_LONE_HIT_WIDTH = 4000
_FULL_WIDTH = 400
_NARROWER_WIDTH = 160
_NARROWEST_WIDTH = 60
_LEAST_TOOL_DESCRIPTION = 120  # the model chooses by these, so they shrink less
_LEAST_SKILL_DESCRIPTION = 200
_SUMMARY_WIDTH = 60
_LONGEST_REPEATED_QUERY = 60
_UNSURE_HITS_TOKENS = 350  # less than usual, since the list of all names comes too
NOTHING_FITS = "No tool clearly fits."
PARTLY_FITS = "These match only in part."

More = Callable[[int], list[str]]  # given how many hits are shown, the line about the rest, if there are any


def show_hits(items: Sequence[Item], limits: Limits, more: More) -> str:
    """Descriptions shrink first, then the last hits lose their schemas, then they go."""
    total = len(items)

    def render(width: int, *, schemas: int, hits: int) -> str:
        shown = [_hit(item, width, with_schema=number < schemas) for number, item in enumerate(items[:hits])]
        return sendable("\n".join(shown + more(hits)))

    widest = _LONE_HIT_WIDTH if total == 1 else _FULL_WIDTH
    for width in (widest, _NARROWER_WIDTH, _NARROWEST_WIDTH):
        text = render(width, schemas=total, hits=total)
        if limits.fit(text):
            return text
    if limits.fit(render(_NARROWEST_WIDTH, schemas=0, hits=total)):
        return limits.largest(lambda count: render(_NARROWEST_WIDTH, schemas=count, hits=total), total)
    return limits.largest(lambda count: render(_NARROWEST_WIDTH, schemas=0, hits=count), total, least=1)


def show_unsure_hits(items: Sequence[Item], limits: Limits, more: More) -> str:
    """The best hit keeps its schema, and so do the next ones while that is cheap."""

    def render(schemas: int) -> str:
        whole = [_hit(item, _NARROWER_WIDTH, with_schema=True) for item in items[:schemas]]
        return "\n".join([*whole, *(summary(item.path, item) for item in items[schemas:]), *more(len(items))])

    text = limits.lower(tokens=_UNSURE_HITS_TOKENS).largest(render, len(items), least=1)
    return text if limits.fit(text) else show_hits(items, limits, more)


def show_weak_hits(items: Sequence[Item], limits: Limits, more: More) -> str:
    """No schemas, since the hits are probably unrelated. They are named, since one may be right after all."""
    if not items:
        return ""

    def render(count: int) -> str:
        opening = "The nearest (search a name for its schema):"
        return "\n".join([opening, *(summary(item.path, item) for item in items[:count]), *more(count)])

    return limits.largest(render, len(items), least=1)


def summary(name: str, item: Item) -> str:
    return f"{name}: {one_line(item.first_sentence, _SUMMARY_WIDTH)}".rstrip()


def more_line(query: str, offset: int, left: int) -> list[str]:
    """What follows a list that leaves some out; nothing, if it is whole."""
    if not left:
        return []
    if len(query) > _LONGEST_REPEATED_QUERY:
        return [f"{left:,} more: repeat this call with offset={offset}"]
    return [f"{left:,} more: {call('tool_search', query=query, offset=offset)}"]


def past_the_end(count: int) -> str:
    return f"There is nothing more to list: {count:,} match."


def _hit(item: Item, width: int, *, with_schema: bool) -> str:
    if isinstance(item.source, Skill):
        description = one_line(item.description, max(width, _LEAST_SKILL_DESCRIPTION))
        return f"{call('skill_read', name=item.name)}: {description}"
    tool = item.source
    name = f"{item.name} (read-only)" if is_read_only(tool) else item.name
    description = one_line(item.description, max(width, _LEAST_TOOL_DESCRIPTION))
    schema = show_schema(tool, width // 2) if with_schema else f"schema: {call('tool_search', query=item.name)}"
    return f"{name}: {description}\n {schema}"
