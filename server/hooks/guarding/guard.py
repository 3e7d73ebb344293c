"""Put a host's result through the guard that `wrap` uses."""

import json

from ctxledger.server.hooks.guarding.call import HostCall, texts_of
from ctxledger.server.hooks.guarding.screen import may_be_repacked
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.result import guard_result
from ctxledger.tools.spill.spiller import Spiller
from ctxledger.tools.storage.blocks import read_chunks
from ctxledger.tools.text.jsonspan import ByteSource, serialise
from ctxledger.tools.text.jsonvalues import Json


class CallGuard:
    """Each method gives None for what may stay, and raises if the store cannot be written."""

    def __init__(self, call: HostCall, caller: Caller) -> None:
        self.call = call
        self._spiller = Spiller(caller, call.tool, may_cut=False)

    def blocks(self, blocks: list[Json]) -> list[Json] | None:
        """Blocks without text, such as images, keep their places."""
        if not may_be_repacked(self.call) and self._spiller.limits.fit("".join(texts_of(blocks))):
            return None
        result = ByteSource.of(json.dumps({"content": blocks}).encode()).value()
        guarded = guard_result(result, self._spiller, self.call.arguments, only_to_save=True)
        return json.loads(b"".join(serialise(guarded["content"]))) if guarded else None

    def text(self, *texts: str) -> str | None:
        """One text that stands for all of these."""
        blocks = self.blocks([{"type": "text", "text": text} for text in texts])
        return "\n".join(texts_of(blocks)) if blocks else None

    def file(self, path: str, *, is_saving: bool = True) -> str | None:
        """The notice of output that the host did not show whole, even if it is within our limits.

        A notice that goes beside the output, and not in its place, is no saving for the ledger.
        """
        if self._spiller.limits == Limits():  # the policy says never to spill it
            return None
        with open(path, "rb") as file:
            if is_saving:
                return self._spiller.notice(read_chunks(file), self._spiller.limits)
            with self._spiller.put(read_chunks(file)) as spill:
                return self._spiller.describe(spill, self._spiller.limits)
