"""Where content came from, and so where it may go.

A spill that several upstreams have sent may go wherever any one of them may. What a script makes may go only where
all that it read may. So the origin of such a spill holds, in the place of an upstream's identity, a list of sources.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

from ctxledger.policies.model import SpillPolicy
from ctxledger.tools.core.caller import Caller


class Maker(NamedTuple):
    upstream: str  # its identity
    tool: str  # server/tool


class Source(NamedTuple):
    """One piece of content, as all those who have sent it, the latest first."""

    makers: tuple[Maker, ...]

    @property
    def name(self) -> str:
        """For a route's `from`."""
        return self.makers[0].tool if self.makers else "*/*"

    def may_go_to(self, tool: str, upstream: str, policy: SpillPolicy) -> bool:
        return any(maker.upstream == upstream or policy.routes_to(maker.tool, tool) for maker in self.makers)


def sources_of(id: str, caller: Caller) -> list[Source]:
    """Each of them must be allowed to go where the spill goes. A script that read nothing leaves none."""
    origins = caller.store.origins(id)
    lists = [origin.upstream for origin in origins if origin.upstream.startswith("[")]
    senders = [Maker(origin.upstream, origin.tool) for origin in origins if origin.upstream not in lists]
    if not lists:
        return [Source(tuple(senders))]
    # An upstream that has sent this very content knows all that went into it.
    return [Source(tuple(dict.fromkeys([*map(Maker._make, makers), *senders]))) for makers in json.loads(lists[0])]


def as_upstream(sources: Iterable[Source]) -> str:
    """For the origin of a spill that was made from these."""
    return json.dumps(sorted(source.makers for source in sources))
