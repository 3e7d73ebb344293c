"""Standard input for a thread that waits on it."""

import os
from typing import IO

_BUFFER_BYTES = 256 * 1024


def take_stdin() -> IO[bytes]:
    """Standard input, for the caller alone. All other code, and each child process, finds it empty from here on.

    On Windows every call on a pipe waits while a thread is reading that pipe. A library such as numpy looks at
    standard input as it loads, so a late import would hang until the next message came.
    """
    stream = os.fdopen(os.dup(0), "rb", _BUFFER_BYTES)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return stream
