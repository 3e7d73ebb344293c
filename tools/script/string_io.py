"""The sandbox has `csv` but no `io`, and models write `csv.reader(io.StringIO(text))`. So `StringIO` is supplied."""

import ast

# Run in the sandbox before the script.
DEFINITIONS = r"""
class StringIO:
    def __init__(self, text="", newline=None):
        self._pieces = [text]
        self._unread = None  # as in a file, a second loop goes on from where the first stopped
    def write(self, text):
        self._pieces.append(text)
        return len(text)
    def getvalue(self):
        return "".join(self._pieces)
    def __iter__(self):
        if self._unread is None:
            lines = self.getvalue().split("\n")
            self._unread = iter([line + "\n" for line in lines[:-1]] + ([lines[-1]] if lines[-1] else []))
        return self._unread
    def __next__(self):
        return next(iter(self))
class _Io:
    def StringIO(self, text="", newline=None):
        return StringIO(text)
io = _Io()
"""


def without_io_imports(code: str, tree: ast.Module) -> str:
    """Every line keeps its number."""
    lines = code.encode().splitlines(keepends=True)
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    for node in sorted(imports, key=lambda node: -node.col_offset):
        kept = [name for name in node.names if not _is_supplied(node, name)]
        if kept != node.names and node.lineno == node.end_lineno:
            node.names = kept
            statement = ast.unparse(node) if kept else "pass"
            line = lines[node.lineno - 1]
            lines[node.lineno - 1] = line[: node.col_offset] + statement.encode() + line[node.end_col_offset :]
    return b"".join(lines).decode()


def _is_supplied(node: ast.Import | ast.ImportFrom, name: ast.alias) -> bool:
    if name.asname:
        return False
    return name.name == "io" if isinstance(node, ast.Import) else (node.module, name.name) == ("io", "StringIO")
