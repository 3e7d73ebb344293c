"""The one reader of an upstream's output, for `wrap` and `serve`.

It parses each line, has the guard's edits made, and matches replies to requests. Every request that it is told to
expect ends in exactly one `deliver` or `fail`, whatever the upstream does.
"""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Thread
from typing import Generic, NamedTuple, Protocol, TypeVar

from ctxledger.policies.errors import warn
from ctxledger.server.upstream.child import Child
from ctxledger.server.wire import parsing, tasks
from ctxledger.server.wire.lines import Line, read_lines
from ctxledger.server.wire.messages import RequestId, id_of
from ctxledger.server.wire.threads import Workers, in_background
from ctxledger.tools.text.jsonvalues import Json

R = TypeVar("R")  # what a door remembers of a request
Editor = Callable[[Json], Json]  # takes a reply whose fields are spans; gives the same object if nothing changes

_INLINE_UP_TO = 4096  # bytes; a longer reply is edited in another thread, so that short ones can overtake it
_MOST_WORKERS = 4
_LAST_OUTPUT_SECONDS = 1  # after the exit; a detached grandchild may hold stdout open for ever
_POLL_SECONDS = 0.01
_SHOWN_BYTES = 200


class Received(NamedTuple, Generic[R]):
    """What one line held."""

    messages: list[Json]
    requests: list[R | None]  # for each message, the expected request that it answers
    original: bytes | None = None  # the line itself, if it is valid and nothing in it changed
    is_batch: bool = False


class Door(Protocol[R]):
    """`wrap` or `serve`, as the reader sees it. Its methods are called from the reader's threads."""

    name: str  # the upstream's
    streams: bool  # whether it takes messages that hold spans, which are valid only during `deliver`

    def max_message(self) -> int: ...

    def editor(self, request: R | None, size: int) -> Editor | None:
        """What to do to a reply of `size` bytes. `request` is None if nobody waits for it."""

    def task_editor(self, notification: Json, size: int) -> Editor | None:
        """What to do to a notification with a task's state, which may hold its result. It may have spans."""

    def deliver(self, received: Received[R]) -> None: ...

    def fail(self, id: RequestId, request: R, reason: str) -> None: ...

    def ended(self, status: int) -> None:
        """The upstream has exited, and all that it wrote has been delivered."""


class Reader(Generic[R]):
    def __init__(self, child: Child, door: Door[R]) -> None:
        self._child = child
        self._door = door
        self._workers = Workers(_MOST_WORKERS)
        self._is_taking = False  # a line is being handled, which lasts as long as a host does not read
        self.pending: dict[RequestId, R] = {}
        self.exit_status: int | None = None  # set once all that it wrote has been delivered

    @property
    def closed(self) -> bool:
        return self.exit_status is not None

    def start(self) -> None:
        reading = in_background(self._read)
        in_background(partial(self._watch, reading))

    def expect(self, id: RequestId, request: R) -> None:
        """Call this before the request is sent."""
        self.pending[id] = request
        if self.closed:
            self._fail(id, f"{self._door.name} has stopped; the call was not sent. Try again.")

    def forget(self, id: RequestId) -> bool:
        """Stop waiting for a reply. False if it was not awaited."""
        return self.pending.pop(id, None) is not None

    def _read(self) -> None:
        try:
            with self._child.stdout as stream:
                for line in read_lines(stream, self._door.max_message, self._refuse):
                    self._is_taking = True
                    self._take(line)
                    self._is_taking = False
        finally:
            self._child.close()  # with no output, it can answer nothing

    def _watch(self, reading: Thread) -> None:
        self._child.process.wait()
        status = self._child.close()
        self._wait_for_last_output(reading)
        self._workers.finish()
        self.exit_status = status
        reason = f"{self._door.name} exited with status {status}. The call may have run; it is not sent again."
        for id in list(self.pending):
            self._fail(id, reason)
        self._door.ended(status)

    def _wait_for_last_output(self, reading: Thread) -> None:
        """Time spent on a slow host does not count, or calls would fail whose replies are still in the pipe."""
        waited = 0.0
        while reading.is_alive() and waited < _LAST_OUTPUT_SECONDS:
            reading.join(_POLL_SECONDS)
            if not self._is_taking:
                waited += _POLL_SECONDS

    def _take(self, line: Line) -> None:
        message = parsing.clean_value(line)
        if parsing.is_message(message) and not self._editor_for(message, line):
            self._door.deliver(Received([message], [self._answered_by(message)], line.data))
        elif line.size > _INLINE_UP_TO and parsing.looks_like_reply(line):
            self._workers.submit(partial(self._inspect, line))
        elif line.head.strip():  # in this thread, so that notifications keep their order
            self._inspect(line)

    def _inspect(self, line: Line) -> None:
        """The way for a line that is large, is not clean JSON, or needs an edit."""
        with closing(line):
            try:
                messages, original = self._edited(line)
            except Exception as error:
                self._unreadable(line, str(error))
                return
            requests = [self._answered_by(message) for message in messages]
            self._door.deliver(Received(messages, requests, original, parsing.is_batch(line)))

    def _edited(self, line: Line) -> tuple[list[Json], bytes | None]:
        """The line's messages after their edits, and the line itself if it can be passed on as it is."""
        messages = []
        changed = False
        for envelope in parsing.envelopes(line):
            editor = self._editor_for(envelope, line)
            message = editor(envelope) if editor else envelope
            changed = changed or message is not envelope
            parsing.check_nesting(message)
            if not self._door.streams:
                message = parsing.load_whole(message)
            elif line.data is not None:
                message = parsing.as_valid_json(message)  # a host would leave the call unanswered on a fault
            messages.append(message)
        is_intact = not changed and parsing.clean_value(line) is not None
        return messages, line.data if is_intact else None

    def _editor_for(self, message: Json, line: Line) -> Editor | None:
        if "method" not in message:
            return self._door.editor(self.pending.get(id_of(message)), line.size)
        if parsing.peek(message, "method") in (tasks.STATUS, tasks.CHANGED):
            return self._door.task_editor(message, line.size)
        return None

    def _answered_by(self, message: Json) -> R | None:
        return None if "method" in message else self.pending.pop(id_of(message), None)

    def _unreadable(self, line: Line, why: str) -> None:
        warn(f"{self._door.name} wrote a line that cannot be read ({why}): {line.head[:_SHOWN_BYTES]!r}")
        if rest := parsing.salvage(line):
            self._inspect(rest)
        self._fail_reply(line, why)

    def _refuse(self, line: Line) -> None:
        self._fail_reply(line, f"it {line.refused}")

    def _fail_reply(self, line: Line, why: str) -> None:
        self._fail(parsing.reply_id(line), f"The reply from {self._door.name} cannot be read: {why}.")

    def _fail(self, id: RequestId, reason: str) -> None:
        request = self.pending.pop(id, None)
        if request is not None:
            self._door.fail(id, request, reason)
