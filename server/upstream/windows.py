"""Turn a command into what Windows can start: find its program, and get a batch file's arguments past cmd.exe."""

import errno
import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_BATCH_EXTENSIONS = (".bat", ".cmd")
_STARTABLE_EXTENSIONS = (".com", ".exe", *_BATCH_EXTENSIONS)  # PATHEXT also lists kinds that only a shell can open
_LONGEST_CMD_LINE = 8191
_PLAIN_WORD = re.compile(r"[\w#$*+\-./:?@\\]+", re.ASCII)
_BACKSLASHES_BEFORE_QUOTE = re.compile(r'(\\+)(?="|\Z)')
# Between quotes cmd.exe has no escape for a percent sign. An empty slice of %cd% after each keeps it from starting a
# variable's name. Rust's standard library does the same.
_PERCENT = "%%cd:~,%"


class Invocation(NamedTuple):
    command: Sequence[str] | str  # a string is a command line that is already quoted
    env: Mapping[str, str]


def invocation(command: Sequence[str], env: Mapping[str, str], cwd: str | None) -> Invocation:
    """Raises OSError if there is no such program, and ValueError if an argument cannot reach it unchanged."""
    variables = {name.upper(): value for name, value in env.items()}  # so that a config's Path replaces our PATH
    program = _find_program(command[0], variables, cwd or os.getcwd())
    if not program.lower().endswith(_BATCH_EXTENSIONS):
        return Invocation([program, *command[1:]], variables)
    return Invocation(_batch_line(program, command[1:]), variables)


def _find_program(name: str, variables: Mapping[str, str], cwd: str) -> str:
    """`shutil.which` would use this process's PATHEXT and folder, and prefer a file in that folder to the PATH."""
    if name.lower().endswith(_STARTABLE_EXTENSIONS):
        files = [name]
    else:
        listed = variables.get("PATHEXT", "").lower().split(";")
        extensions = [extension for extension in listed if extension in _STARTABLE_EXTENSIONS]
        files = [name + extension for extension in extensions or _STARTABLE_EXTENSIONS]
    on_path = [] if os.path.dirname(name) else variables.get("PATH", "").split(";")
    for folder in [*filter(None, on_path), cwd]:
        for file in files:
            path = os.path.abspath(os.path.join(cwd, folder.strip('"'), file))
            if os.path.isfile(path):
                return path
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def _batch_line(script: str, arguments: Sequence[str]) -> str:
    for position, argument in enumerate(arguments, 1):
        if "\n" in argument or "\r" in argument:  # it is named by its position, since it may be a secret
            raise ValueError(f"argument {position} has a line break, which cmd.exe cannot pass to a batch file")
    words = " ".join([f'"{script}"', *map(_quoted, arguments)]).replace("%", _PERCENT)
    shell = os.path.join(os.environ["SYSTEMROOT"], "System32", "cmd.exe")
    # /d runs no start-up commands, /e:on allows the slice, /v:off leaves ! alone, /s takes off only the outer quotes.
    line = f'"{shell}" /d /e:on /v:off /s /c "{words}"'
    if len(line) > _LONGEST_CMD_LINE:
        raise ValueError(f"its command line is over the {_LONGEST_CMD_LINE:,} characters that cmd.exe takes")
    return line


def _quoted(argument: str) -> str:
    """Quotes protect & | < > and ^ however often cmd.exe reads them, as it does again at npx.cmd's `%*`.

    A quote inside is doubled, because cmd.exe would take \\" for the end of the quotes.
    """
    if _PLAIN_WORD.fullmatch(argument):
        return argument
    escaped = _BACKSLASHES_BEFORE_QUOTE.sub(r"\1\1", argument).replace('"', '""')
    return f'"{escaped}"'
