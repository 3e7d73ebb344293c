"""Where cut text goes, so that all of it can be read back."""

from collections.abc import Callable, Sequence

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble.message import Message, blocks_of
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.core.limits import Limits
from ctxledger.tools.spill.spiller import Spiller, chunks_of
from ctxledger.tools.text.jsonvalues import to_json

_TOOL = "ctxledger/assemble_context"
_REMEMBERED = 10_000
_ids: dict[object, str] = {}


class Archive:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._spiller = Spiller(caller, _TOOL, limits=Limits())
        self._checked: dict[object, str | None] = {}
        self.problem = ""

    def pointer(self, key: object, text: Callable[[], str]) -> str | None:
        """The pointer to the text that `key` stands for. Each call renews it, or stores it again if it expired."""
        if key not in self._checked:
            self._checked[key] = self._renewed(key) or self._stored(key, text)
        return self._checked[key]

    def notice(self, pointer: str, tokens: int) -> str:
        with self._caller.open(pointer) as spill:
            return self._spiller.describe(spill, Limits(tokens=tokens), show_path=False)

    def _renewed(self, key: object) -> str | None:
        try:
            with self._caller.open(_ids[key]) as spill:
                return f"spill://{spill.id}"
        except (KeyError, OSError, LedgerError):
            return None

    def _stored(self, key: object, text: Callable[[], str]) -> str | None:
        if len(_ids) > _REMEMBERED:
            _ids.clear()
        try:
            with self._spiller.put(chunks_of(text())()) as spill:
                _ids[key] = spill.id
                return f"spill://{spill.id}"
        except (OSError, LedgerError) as error:
            self.problem = f"What was cut has no pointer, because the spill store cannot be written: {error}"
            return None


def transcript(message: Message) -> str:
    """A message as plain text that grep can search, with whatever is not text as JSON."""

    def render() -> str:
        value = message.value()
        lines = _lines(value.pop("content", None))
        lines += [
            f"call {call.id} {call.name} {call.arguments}" for call in message.calls if message.dialect == "openai"
        ]
        extra = {key: item for key, item in value.items() if key not in ("role", "tool_calls") and item is not None}
        return "\n".join([f"{message.role} {to_json(extra) if extra else ''}".rstrip(), *lines])

    return message.memo("transcript", render)


def transcripts(messages: Sequence[Message], first: int) -> str:
    return "".join(f"## [{index}] {transcript(message)}\n" for index, message in enumerate(messages, first))


def _lines(content: object) -> list[str]:
    lines = []
    for block in blocks_of(content):
        if block.get("type") == "tool_result":
            lines += [
                to_json({key: item for key, item in block.items() if key != "content"}),
                *_lines(block.get("content")),
            ]
        else:
            plain = {"text": block.get("text"), "thinking": block.get("thinking")}.get(block.get("type", ""))
            lines.append(to_json(block) if plain is None else plain)
    return lines
