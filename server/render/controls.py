"""Keep control characters from a terminal, where they could retitle it, fill its clipboard or hide text.

This is done to the streams and not by each command, so it also covers warnings, usage errors and tracebacks.
"""

import atexit
import codecs
import io
import os
import re
import sys
import threading
from typing import TYPE_CHECKING, BinaryIO, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# All but tabs and line ends, and the marks that reorder the text around them.
_CONTROL = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_STDOUT, _STDERR = 1, 2
_LAST_WORDS_SECONDS = 0.5  # at exit; a detached child may hold the pipe open for ever


class _Terminal(io.BufferedIOBase):
    """Takes UTF-8, and passes it on at once with control characters and stray bytes spelled out."""

    def __init__(self, device: BinaryIO, *, shows_progress: bool = False) -> None:
        self._shows_progress = shows_progress
        self.device = device
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    def write(self, data: "ReadableBuffer") -> int:
        data = bytes(data)
        text = self._decoder.decode(data)
        # A progress bar starts each write with a carriage return. A message starts with words of ours.
        if self._shows_progress and text.startswith("\r"):
            self.device.write(b"\r")
            text = text[1:]
        self.device.write(spelled_out(text).encode())
        self.device.flush()
        return len(data)

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.device.fileno()

    @property
    def name(self) -> str:
        return self.device.name


def protect_terminal() -> None:
    """Filter standard output and standard error, each only if it is a terminal."""
    if sys.stdout and sys.stdout.isatty():
        sys.stdout = _text_stream(sys.stdout.buffer)
    if sys.stderr and sys.stderr.isatty():
        sys.stderr = _text_stream(sys.stderr.buffer, shows_progress=True)


def protect_descriptors() -> None:
    """Also filter what does not go through `sys`, such as the log that an upstream writes to our standard error."""
    # Our own words go straight to the terminal, so none are still in a pipe when we exit.
    if os.isatty(_STDOUT):
        sys.stdout = _text_stream(_divert(_STDOUT))
    if os.isatty(_STDERR):
        sys.stderr = _text_stream(_divert(_STDERR), shows_progress=True)


def _divert(descriptor: int) -> BinaryIO:
    """Put a filtered pipe between the descriptor and its terminal, and give the terminal."""
    device = os.dup(descriptor)
    reading, writing = os.pipe()
    os.dup2(writing, descriptor)
    os.close(writing)

    def pass_on() -> None:
        terminal = _Terminal(os.fdopen(device, "wb", closefd=False))
        while data := os.read(reading, io.DEFAULT_BUFFER_SIZE):
            terminal.write(data)

    def finish() -> None:
        os.dup2(device, descriptor)  # closes our end of the pipe
        thread.join(_LAST_WORDS_SECONDS)

    thread = threading.Thread(target=pass_on, daemon=True)
    thread.start()
    atexit.register(finish)
    return os.fdopen(device, "wb", closefd=False)


def unfiltered_stdout() -> BinaryIO:
    """For a user who has asked for the original bytes."""
    stream: object = sys.stdout.buffer
    return stream.device if isinstance(stream, _Terminal) else sys.stdout.buffer


def _text_stream(device: BinaryIO, *, shows_progress: bool = False) -> TextIO:
    terminal = _Terminal(device, shows_progress=shows_progress)
    return io.TextIOWrapper(terminal, "utf-8", "backslashreplace", write_through=True)


def spelled_out(text: str) -> str:
    """With an escape in place of each control character."""
    return _CONTROL.sub(_spelled, text)


def _spelled(control: re.Match[str]) -> str:
    """JSON may hold those from DEL on as they are. They get JSON's own spelling, so that it keeps its meaning."""
    code = ord(control[0])
    return f"\\x{code:02x}" if code < ord(" ") else f"\\u{code:04x}"
