"""What to write in the place of Python that the sandbox lacks."""

import re

_MODULES = (
    "json, re, math, csv, collections, itertools, functools, statistics, datetime, decimal, bisect, base64, hashlib"
)
# The first pattern that is found in the error's message applies.
_ADVICE = (
    (r"module named '(pandas|numpy|polars|duckdb|sqlite3)", 'Use rows(pointer, "SELECT ... FROM t"), which is DuckDB.'),
    (r"module named '(requests|urllib|http|socket|subprocess)", "There is no network or shell. Use a server's tool."),
    (r"module named 'io'|'(_Io|StringIO)' object", "There is only StringIO, with write(), getvalue() and iteration."),
    (r"module named 'ast'|JSONDecodeError", "For a Python repr, CSV or any other table, use rows(save(text))."),
    (r"module named '(concurrent|threading|multiproc)", "For several calls at once, write call(tool, [args, ...])."),
    (r"module named 'operator'", "Use a lambda."),
    (r"module named 'heapq'", "Use sorted(items)[:n]."),
    (r"module named 'difflib'", "save() both texts, then use spill_read(id, diff=...)."),
    (r"module named 'pprint'", "Use json.dumps(value, indent=1)."),
    (r"module named", f"There are {_MODULES}. read, rows, save and call need no import."),
    (r"import name 'OrderedDict'", "Use dict, which keeps its order."),
    (r"^PermissionError|supported in this environment", "There are no files or environment. Use read(pointer), "
        "save(text) or a server's tool."),
    (r"yield", "Build a list and return it."),
    (r"'del' statement", "Use d.pop(key) or items.pop(index)."),
    (r"callable replacement", "Loop over re.finditer() and join the pieces, or use a template such as r'\\1'."),
    (r"subclassing", "Use the built-in class itself, as in raise ValueError(...)."),
    (r"method decorators", "Use a plain method or function."),
    (r"cannot suspend", "read, rows, save and call cannot run inside map(), filter() or key=. Use a comprehension."),
    (r"can't be awaited|awaitable", "Drop await. For several calls at once, write call(tool, [args, ...])."),
    (r"'list' object is not callable|local variable 'rows'", "If a variable is called rows, rename it."),
    (r"attribute 'exit'|name '(exit|quit)'", "To stop early, use return."),
    (r"TextIOWrapper", "Use print()."),
    (r"attribute '(translate|maketrans)'", "Use replace()."),
    (r"^MemoryError", "Let rows(pointer, sql) filter or sum the data."),
    (r"^NotImplementedError|^ImportError|module '\w+' has no attr", "This is a subset of Python: use plainer code."),
)  # fmt: skip


def advice_for(message: str) -> str:
    if message.startswith("RuntimeError") and "this environment" not in message:
        return ""  # ours, or an upstream's, which say what to do themselves
    return next((advice for pattern, advice in _ADVICE if re.search(pattern, message)), "")
