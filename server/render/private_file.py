"""Files that a command writes for the user. They hold the user's data, so no other account may read them."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ctxledger.tools.text.files import private_opener

_OWNER_ONLY = 0o600


@contextmanager
def private_file(path: Path, *, replace: bool) -> Iterator[BinaryIO]:
    """An empty file to write to. One that exists is an error, unless `replace` is set."""
    # Appending does not empty the file, so one that cannot be made private is left as it was.
    with open(path, "ab" if replace else "xb", opener=private_opener) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # not a pipe or a device
            path.chmod(_OWNER_ONLY)
            file.truncate(0)
        yield file


def write_page(path: Path, page: str) -> None:
    with private_file(path, replace=True) as file:
        file.write(page.encode("utf-8", "backslashreplace"))
