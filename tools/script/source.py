"""What can be told from a script's text before it runs. A call is known by the byte at which it starts."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.script import string_io
from ctxledger.tools.text.unicode import sendable

_LONGEST = 100_000  # characters
_ESCAPED_SURROGATE = re.compile(r"\\(?:u|U0000)[dD][89a-fA-F]")
_SIMPLE_STATEMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class ScriptSource:
    def __init__(self, code: str) -> None:
        if len(code) > _LONGEST:
            raise LedgerError(f"The script is over {_LONGEST:,} characters. Give it data with read(pointer).")
        self.code = code
        if sendable(code) != code or (_ESCAPED_SURROGATE.search(code) and self._spells_surrogate()):
            raise LedgerError("The script has a lone surrogate, which the sandbox would change. Write the character.")
        self.definitions = ""  # to run before it
        if "StringIO" in code or re.search(r"import .*\bio\b", code):
            self.definitions = string_io.DEFINITIONS
            self.code = string_io.without_io_imports(code, _parsed(code))

    def line(self, number: int) -> str:
        return "".join(line.decode() for line in self._lines[number - 1 : number]).strip()

    def line_at(self, byte: int) -> int:
        return sum(start <= byte for start in self._line_starts)

    @cached_property
    def awaited(self) -> set[int]:
        """The calls that are awaited or handed to `asyncio.gather`, directly or through a variable."""
        if "await" not in self.code and "gather" not in self.code:
            return set()
        calls = [node for node in ast.walk(self._tree) if isinstance(node, ast.Call)]
        given = [each for call in calls if _name_of(call) == "gather" for each in call.args]
        given += [node.value for node in ast.walk(self._tree) if isinstance(node, ast.Await)]
        items = [item for each in given for item in _items(each)]
        names = {item.id for item in items if isinstance(item, ast.Name)}
        items += [item for name, value in _stores(self._tree) if name in names for item in _items(value)]
        return {self._start(item) for item in items if isinstance(item, ast.Call)}

    @cached_property
    def spelled_out(self) -> dict[int, list[Any]]:
        """The arguments of each call that is made unconditionally and of constants alone, so that no data shapes it."""
        constants: dict[str, ast.expr] = {}
        found = {}
        for statement in self._tree.body:
            for call in _unconditional_calls(statement):
                try:
                    given = [*call.args, *(keyword.value for keyword in call.keywords)]
                    found[self._start(call)] = [_constant(each, constants) for each in given]
                except (ValueError, TypeError, RecursionError):
                    continue
            if isinstance(statement, ast.Assign) and isinstance(name := statement.targets[0], ast.Name):
                constants[name.id] = statement.value
        return found

    @cached_property
    def _tree(self) -> ast.Module:
        return _parsed(self.code)

    @cached_property
    def _lines(self) -> list[bytes]:
        return self.code.encode().splitlines(keepends=True)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self._lines))]

    def _start(self, node: ast.expr) -> int:
        return self._line_starts[node.lineno - 1] + node.col_offset

    def _spells_surrogate(self) -> bool:
        values = (node.value for node in ast.walk(_parsed(self.code)) if isinstance(node, ast.Constant))
        return any(isinstance(value, str) and sendable(value) != value for value in values)


def _parsed(code: str) -> ast.Module:
    try:
        return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])  # the sandbox says what is wrong


def _name_of(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


def _items(node: ast.expr) -> list[ast.expr]:
    """`f(x)` for `*[f(x) for x in xs]`."""
    if isinstance(node, ast.Starred):
        return _items(node.value)
    if isinstance(node, ast.List | ast.Tuple):
        return node.elts
    return [node.elt] if isinstance(node, ast.ListComp | ast.GeneratorExp) else [node]


def _stores(tree: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    """Each `name = value` and `name.append(value)`."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Name(name)], value=value):
                yield name, value
            case ast.Call(func=ast.Attribute(value=ast.Name(name), attr="append"), args=[value]):
                yield name, value


def _unconditional_calls(statement: ast.stmt) -> Iterator[ast.Call]:
    waiting: list[ast.AST] = []
    if isinstance(statement, _SIMPLE_STATEMENTS):
        waiting.append(statement)
    elif isinstance(statement, ast.For):
        waiting.append(statement.iter)
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Call) and _name_of(node) == "call":
            yield node
        if isinstance(node, _COMPREHENSIONS):
            waiting.append(node.generators[0].iter)
        elif not isinstance(node, ast.IfExp | ast.BoolOp | ast.Compare | ast.Lambda):
            waiting += ast.iter_child_nodes(node)


def _constant(node: ast.expr, constants: dict[str, ast.expr]) -> Any:
    """As `ast.literal_eval`, which raises ValueError, but a name may stand for a literal."""
    match node:
        case ast.Name(name) if name in constants:
            return ast.literal_eval(constants[name])
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {ast.literal_eval(key or node): _constant(value, constants) for key, value in pairs}
        case ast.List(items):
            return [_constant(item, constants) for item in items]
    return ast.literal_eval(node)
