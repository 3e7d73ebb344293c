"""Reading and querying spills. A feature's spill stays, as in a conversation, unless its name says "first"."""

import json
from functools import cache

import inputs
from support.forms import FORMS

from features.feature import of_tool
from features.setting import stored

_GROUPING = "SELECT city, sum(amount) FROM t WHERE id > {n} GROUP BY 1"
_FORMS = ("CSV", "JSON", "JSON Lines", "Markdown", "aligned", "labelled", "Python repr", "YAML", "XML", "HTML", "TOON")
_FUNCTION_CHARS = 52
_SAMPLE_ROWS = 200


def features(setting):
    yield from _reads(setting)
    yield from _queries(setting)
    for form in _FORMS:
        yield _first_query(setting, form)


def _reads(setting):
    def read(name, arguments, sign=""):
        return of_tool(setting, name, "spill_read", arguments, "read", sign)

    def code(mark):
        count = setting.size // _FUNCTION_CHARS
        return stored("".join(f"def step_{n}(value):\n    return value * {n} + {mark}\n\n\n" for n in range(count)))

    def edited(n):
        lines = setting.log_text.splitlines(keepends=True)
        lines[400 * n] = "a new line\n"
        return stored("".join(lines))

    same_code = cache(lambda: code(-1))
    yield read("read a page", lambda n: {"id": setting.log, "offset": 5000 * setting.scale + n})
    yield read("grep", lambda n: {"id": setting.log, "grep": f"ERROR.*ms={n}7$"})
    yield read("search", lambda n: {"id": setting.log, "search": f"replica timed out {n}"})
    yield read("section", lambda n: {"id": same_code(), "section": f"step_{1000 * setting.scale * n}"})
    yield read("first outline", lambda n: {"id": code(n), "section": "*"}, "step_0")
    yield read("diff", lambda n: {"id": edited(n), "diff": setting.log})
    yield read("list of spills", lambda _: {})


def _queries(setting):
    csv = cache(lambda: stored("".join(inputs.csv(setting.size, 22))))
    records = cache(lambda: stored("".join(inputs.json_rows(setting.size, 22))))

    def query(name, spill, key, text):
        return of_tool(setting, name, "spill_query", lambda n: {"id": spill(), key: text(n)}, "query")

    def script(name, code):
        return of_tool(setting, name, "script_run", lambda n: {"code": code(n)}, "script")

    yield query("SQL on CSV", csv, "sql", lambda n: _GROUPING.format(n=n))
    yield query("SQL on JSON", records, "sql", lambda n: _GROUPING.format(n=n))
    yield query(
        "SQL on lines", lambda: setting.log, "sql", lambda n: f"SELECT count(*) FROM lines WHERE text LIKE '%ms={n}'"
    )
    yield query(
        "SQL join", csv, "sql", lambda n: f"SELECT count(*) FROM t JOIN '{records()}' b USING (id) WHERE id > {n}"
    )
    yield query("plain JSONPath", records, "path", lambda n: f"$[50{n}].city")
    yield query("JSONPath with a filter", records, "path", lambda n: f"$[?@.id == {n}].city")
    yield query("JSONPath at any depth", records, "path", lambda n: f"$..[?@.id == {n}].city")
    yield script("script on text", lambda n: f"sum('ms={n}' in line for line in read('{setting.log}').splitlines())")
    yield script(
        "script on rows", lambda n: f"sum(row['amount'] for row in rows('{csv()}', 'SELECT * FROM t WHERE id > {n}'))"
    )


def _first_query(setting, form):
    """Each run's spill is new, since one of its rows has another amount."""

    @cache
    def text():
        orders = [order | {"day": "2025-01-01"} for order in json.loads("".join(inputs.json_rows(10**5)))]
        count = setting.size * _SAMPLE_ROWS // len(FORMS[form](orders[:_SAMPLE_ROWS]))
        rows = [orders[number % len(orders)] | {"id": number} for number in range(count)]
        rows[-1]["amount"] = 7777.77
        return FORMS[form](rows)

    def arguments(n):
        return {"id": stored(text().replace("7777.77", f"77{n:02}.77")), "sql": _GROUPING.format(n=0)}

    return of_tool(setting, f"first SQL on {form}", "spill_query", arguments, "query", sign="Lagos")
