"""Which files a Python or JavaScript program writes, as far as its text shows."""

import re
from functools import lru_cache
from typing import NamedTuple

_TARGET = r"""(\w++|['"][^'"\n]{1,300}['"])"""
_SCRIPT_WRITE = re.compile(
    rf"""\bopen\(\s*{_TARGET}\s*,\s*(?:mode=)?['"](?:[wax]|r\+)|(?:Path\({_TARGET}\)|\b(\w++))\.write_(?:text|bytes)\("""
    rf"|\b(?:writeFileSync|to_csv|to_excel|save)\(\s*{_TARGET}\s*[,)]"
)
_LITERAL_PATH = re.compile(r"""['"]([\w./-]{1,200}/[\w.-]{1,80}\.\w{1,5})['"]""")
_LONG_STRING = r'"""(?s:.*?)"""' + r"|'''(?s:.*?)'''"
_STRING = rf"""{_LONG_STRING}|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'"""
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|#.*")
_NEW_TEXT = re.compile(
    rf"\b(?:new|replacement)\w*+\s*=\s*[rf]?({_STRING})|\.replace\(\s*(?:{_STRING})\s*,\s*({_STRING})"
)
_ASSIGNED = re.compile(r"""\b(\w++)\s*=\s*(?:[\w.]*Path\()?['"]([^'"\n]+)['"]\)?[ \t]*(?:;|$)""", re.M)
_READ_CHARS = 50_000
_REMEMBERED_SCRIPTS = 512


class Script(NamedTuple):
    paths: list[str]
    new_text: str  # what it puts in, where a name such as `new_body` or a `replace` says so


@lru_cache(_REMEMBERED_SCRIPTS)
def read_script(code: str) -> Script:
    code = code[:_READ_CHARS]
    # Code inside a string is text that the script writes, and not something that it does.
    unquoted = _STRING_OR_COMMENT.sub(lambda match: " " * len(match[0]), code)
    assignments = _ASSIGNED.findall(code)
    paths: list[str] = []
    for write in _SCRIPT_WRITE.finditer(code):
        target = next(group for group in write.groups() if group)
        if unquoted[write.start()] == " ":
            continue
        if target[0] in "'\"":
            paths.append(target[1:-1])
        else:
            paths += [value for name, value in assignments if name == target] or _LITERAL_PATH.findall(code)
    texts = [(assigned or replaced).strip("'\"") for assigned, replaced in _NEW_TEXT.findall(code)] if paths else []
    return Script(list(dict.fromkeys(paths)), " … ".join(texts))
