"""One caller: what it does under load, what it was promised, and the check of those promises."""

import random
import re
import string
import time
from collections import Counter
from contextlib import closing, suppress
from typing import NamedTuple

from support.replies import printed_call

from team.client import Client, NoAnswerError, Reply
from team.deployment import AUDIENCE

_TOKENS = 6  # nginx routes by the token, so with only one a stateless caller would stay on one replica
_OLDER_EVERY = 5  # so one caller in five has a session, and one token
_LONGEST_PAUSE = 1.0  # seconds between calls
_SPILL_LINES = 1200
_MARK = re.compile(r"mark(\d+)of")  # in all that a person stores, and in no query, which a reply might repeat
_NUMBER_OR_ID = re.compile(r"[0-9a-f]*[0-9][0-9a-f]*")
_CAUSE_WIDTH = 70
_POINTER = re.compile(r"spill://[0-9a-f]+")


class Memory(NamedTuple):
    id: str
    word: str  # only this entry has it
    text: str


class Person:
    def __init__(self, number, deployment):
        self.number = number
        self.memories, self.forgotten, self.pointers = [], [], {}
        self.counts, self.failures, self.seconds = Counter(), Counter(), []
        self._random = random.Random(number)
        self._written = 0
        self._deployment = deployment
        has_session = number % _OLDER_EVERY == 0
        self.client = Client(deployment.port, deployment.folder / "cert.pem", has_session)
        claims = {"groups": ["engineering"], "department": "all"}
        count = 1 if has_session else _TOKENS
        self._tokens = [deployment.issuer.token(f"person{number}", AUDIENCE, **claims) for _ in range(count)]

    def work(self, everyone, stop):
        actions = {self._write: 4, self._spill: 2, self._forget: 1, self._read_back: 2, lambda: self._pry(everyone): 1}
        with closing(self.client):
            while not stop.wait(self._random.uniform(0, _LONGEST_PAUSE)):
                with suppress(NoAnswerError):
                    self._random.choices(list(actions), list(actions.values()))[0]()

    def _call(self, tool, /, **arguments):
        """Under load, through nginx."""
        began = time.perf_counter()
        try:
            reply = self._send(self.client, tool, arguments)
        except NoAnswerError as error:
            self.failures[str(error)] += 1
            raise
        self.seconds.append(time.perf_counter() - began)
        return reply

    def _send(self, client, tool, arguments):
        reply = client.call(self._random.choice(self._tokens), tool, arguments)
        if any(int(number) != self.number for number in _MARK.findall(reply.text)):
            self.counts["leaks"] += 1
        return reply

    def _note_failure(self, tool, reply):
        cause = _NUMBER_OR_ID.sub("N", reply.text)[:_CAUSE_WIDTH]
        self.failures[f"{tool}: {cause!r}"] += 1

    def _new_word(self):
        return "".join(self._random.choices(string.ascii_lowercase, k=14))

    def _write(self):
        self._written += 1
        word = self._new_word()
        text = f"The code of mark{self.number}of is {word}."
        reply = self._call("memory_write", text=text, key=f"note-{self._written}")  # everyone uses the same keys
        if reply.is_error:
            self._note_failure("memory_write", reply)
        else:
            self.memories.append(Memory(re.match(r"(?:Saved|Unchanged:) (\S+)", reply.text)[1], word, text))

    def _forget(self):
        if not self.memories:
            return
        # It is taken out first: with no answer, either outcome is right.
        memory = self.memories.pop(self._random.randrange(len(self.memories)))
        reply = self._call("memory_forget", id=memory.id)
        if not reply.is_error:
            self.forgotten.append(memory)
            return
        self._note_failure("memory_forget", reply)
        if _is_unknown(reply):
            self.memories.append(memory)

    def _spill(self):
        word = self._new_word()
        text = "".join(f"line {line} of {word} belongs to mark{self.number}of\n" for line in range(_SPILL_LINES))
        reply = self._call("echo/look", text=text)
        if pointer := _POINTER.search(reply.text):
            self.pointers[pointer[0]] = text
        else:
            remarks = " ".join(line for line in reply.text.splitlines() if line.startswith("["))
            self._note_failure("a large result", Reply(remarks or reply.text, reply.is_error))

    def _read_back(self):
        if self.memories:
            memory = self.memories[-1]
            reply = self._call("memory_search", query=memory.word)
            if reply.is_error:
                self._note_failure("memory_search", reply)
            elif memory.text not in reply.text:
                self.counts["stale"] += 1
        if self.pointers and (reply := self._call("spill_read", id=list(self.pointers)[-1], limit=5)).is_error:
            self._note_failure("spill_read", reply)

    def _pry(self, everyone):
        other = self._random.choice([each for each in everyone if each is not self])
        self._ask_for(other.memories[-1:], list(other.pointers)[-1:], self._call)

    def _ask_for(self, memories, pointers, call):
        """Another's. `_send` counts each reply that shows any."""
        for memory in memories:
            call("memory_read", id=memory.id)
            call("memory_search", query=memory.word, scope="all")
        for pointer in pointers:
            call("spill_read", id=pointer, limit=5)
        self.counts["tries"] += 2 * len(memories) + len(pointers)

    def audit(self, neighbour):
        """Ask each replica directly for all that was acknowledged. A call with no answer ends the benchmark."""
        lost, undone, broken = set(), set(), set()
        for turn, port in enumerate(ports := self._deployment.ports):
            with closing(Client(port)) as client:

                def call(tool, /, **arguments):
                    return self._send(client, tool, arguments)

                lost |= {memory for memory in self.memories if not _is_kept(memory, call)}
                undone |= {memory for memory in self.forgotten if not _is_gone(memory, call)}
                broken |= {pointer for pointer, text in self.pointers.items() if _whole(pointer, call) != text}
                share = slice(turn, None, len(ports))
                self._ask_for(neighbour.memories[share], list(neighbour.pointers)[share], call)
                call("memory_search", query="", scope="all")
                if neighbour.pointers.keys() & set(_POINTER.findall(call("spill_read").text)):
                    self.counts["leaks"] += 1
        self.counts.update(lost=len(lost), undone=len(undone), broken=len(broken))


def _is_unknown(reply):
    """As opposed to any other error, which says nothing about the entry."""
    return reply.is_error and reply.text.startswith("No memory")


def _is_kept(memory, call):
    replies = call("memory_read", id=memory.id), call("memory_search", query=memory.word)
    return all(memory.text in reply.text for reply in replies)


def _is_gone(memory, call):
    found = call("memory_search", query=memory.word)
    return _is_unknown(call("memory_read", id=memory.id)) and not found.is_error and memory.text not in found.text


def _whole(pointer, call):
    pages, arguments = [], {"id": pointer}
    while arguments:
        reply = call("spill_read", **arguments | {"max_chars": 100_000})
        if reply.is_error:
            return None
        header, _, page = reply.text.partition("\n")
        pages.append(page)
        arguments = printed_call(header, "spill_read")
    return "".join(pages)
