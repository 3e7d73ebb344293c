"""Tokens spent on questions about real outputs, and the first group-by on 100 MB, beside ctxtual and jmunch.

Expected answers come from the sources (csv and json modules, git, JUnit XML, the page's HTML), not from any proxy.
Each proxy gets the cheapest calls that its tools allow; None means that they cannot give the answer.
"""

import csv
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

import inputs
from harness import HERE, Session, options, prepare, proxies, table

from ctxledger.tools.text.wording import call
from ctxledger.tools.tokens import count_tokens

HANDLES = {
    "ctxledger": ("id", r"spill://(\w+)"),
    "ctxtual": ("result_id", r'_id": "(.*?)"'),
    "jmunch": ("handle", r'e": "(h_.*?)"'),
}


def sql(text):
    return "spill_query", {"sql": text}


def grep(pattern, context=0, **more):
    return "spill_read", {"grep": pattern, "context": context, **more}


def phrase(words, most=1):
    return "result_search", {"query": words, "max_results": most}


def steps(*each):
    return "result_query", {"steps": each}


def select(selector):
    return "jmunch_slice", {"selector": selector}


def aggregate(op, **more):
    return "jmunch_aggregate", {"op": op, **more}


# Each question: the expected strings, then the call for ctxledger, ctxtual and jmunch.
# fmt: off
def prices(text):
    rows = list(csv.DictReader(text.splitlines()))
    day = {row["Date"]: row for row in rows}
    for date, column in (("2008-09-15", "Close"), ("2012-11-06", "Volume"), ("2016-06-24", "Low")):
        yield [day[date][column]], sql(f"SELECT {column} FROM t WHERE Date='{date}'"), phrase(date), select(f"re:^{date}")
    yield [rows[-1]["Date"]], "notice", phrase("2017-12-29"), ("jmunch_peek", {"n": 1, "where": "tail"})
    october = [row for row in rows if row["Date"].startswith("2012-10")]
    yield [len(october)], sql("SELECT count(*) FROM t WHERE Date BETWEEN '2012-10-01' AND '2012-10-31'"), phrase("2012-10-"), select("re:^2012-10")
    heavy = [row["Date"] for row in rows if int(row["Volume"]) >= 800_000_000]
    yield heavy, sql("SELECT Date FROM t WHERE Volume>=8e8"), None, select(r"re:,[89]\d{8}$")
    yield [min(rows, key=lambda row: float(row["Low"]))["Date"]], sql("SELECT arg_min(Date,Low) FROM t"), None, None
    yield [sum(int(row["Volume"]) for row in rows)], sql("SELECT sum(Volume) FROM t"), None, None
    yield [sum(Decimal(row["Close"]) > Decimal(row["Open"]) for row in rows)], sql("SELECT count(*) FROM t WHERE Close>Open"), None, None
    closes = [Decimal(row["Close"]) for row in rows if row["Date"] < "2011" and row["Date"] >= "2010"]
    yield [round(sum(closes) / len(closes), 2)], sql("SELECT round(avg(Close),2) FROM t WHERE year(Date)=2010"), None, None


def issues(text):
    rows = json.loads(text)
    for number, field in ((7, "title"), (2, "html_url")):
        (row,) = (row for row in rows if row["number"] == number)
        yield [row[field]], sql(f"SELECT {field} FROM t WHERE number={number}"), steps({"filter": {"number": number}}, {"select": [field]}), select(f"number={number}")
    yield [rows[-1]["user"]["login"]], sql("SELECT user.login FROM t WHERE number=1"), steps({"filter": {"number": 1}}, {"group_by": {"field": "user.login"}}), select("number=1")
    late = [row["title"] for row in rows if row["number"] > 10]
    yield late, sql("SELECT title FROM t WHERE number>10"), steps({"filter": {"number": {"$gt": 10}}}, {"select": ["title"]}), select("number>10")
    yield [*Counter(row["state"] for row in rows).popitem()], sql("SELECT state,count(*) FROM t GROUP BY 1"), steps({"group_by": {"field": "state"}}), aggregate("count", group_by="state")
    yield [max(row["id"] for row in rows)], sql("SELECT max(id) FROM t"), steps({"sort": {"field": "id", "order": "desc"}}, {"limit": 1}, {"select": ["id"]}), aggregate("max", field="id")


def page(html):
    yield re.findall(r"Node\.js (v[\d.]+) documentation", html)[:1], "notice", phrase("documentation"), select("re:heading .Node")
    for words, answer in (
        ("returns the number of seconds", r"seconds the (current Node\.js)"),
        ("Uncaught Fatal Exception", r"Uncaught Fatal Exception</strong>: (There was an uncaught)"),
        ("is reserved by Node.js", r"is reserved by Node\.js (to start the)"),
        ("Resident Set Size, is", r"Resident Set Size, is the (amount of space)"),
    ):
        following = int("Fatal" in words)
        yield re.findall(answer, html)[:1], grep(words, following), phrase(words), None if following else select(f"re:{words}")
    yield [len(re.findall(r"<h3\b", html))], sql("SELECT count(*) FROM t WHERE text LIKE '%[level=3]%'"), phrase("[level=3]"), select(r"re:\[level=3\]")


def history(commit):
    def git(*args):
        return subprocess.check_output(["git", *args], cwd=HERE.parent, text=True).splitlines()

    yield [len(git("rev-list", commit))], "notice", phrase("Author:"), select("re:^commit ")
    yield git("log", "--format=%s", commit)[-1:], "notice", phrase("Add the project"), select("re:^    Add ")
    for file, name in (("server/stdio.py", "MAX_REQUEST"), ("tools/database.py", "BUSY_SECONDS"), ("server/lines.py", "MAX_WITHOUT_DISK")):
        line = next(line for line in git("show", f"{commit}:{file}") if line.startswith(f"{name} ="))
        yield [line], grep(f"{name} ="), phrase(f"{name} ="), select(f"re:{name} =")
    added = git("log", "--diff-filter=A", "--name-only", "--format=", commit)
    yield [len(added)], sql("SELECT count(*) FROM t WHERE text LIKE 'new file mode%'"), phrase("new file mode"), ("jmunch_slice", {"selector": "re:^new file mode", "max_rows": 200})


def tests(junit):
    cases = {case.get("name"): case for case in ElementTree.fromstring(junit).iter("testcase") if len(case)}
    yield [f"{junit.count('<failure')} failed"], "notice", phrase("failed,"), ("jmunch_peek", {"n": 1, "where": "tail"})
    yield [cases["test_even_ints"][0].get("message")], grep("test_even_ints -"), phrase("test_even_ints -"), select("re:test_even_ints -")
    yield [cases["test_create_write"][0].get("message")], grep("test_create_write"), phrase("test_create_write"), select("re:test_create_write")
    indents = [name for name in cases if name.startswith("test_indent")]
    yield indents, grep("^FAILED.*Indent"), phrase("FAILED ::Indent", 9), select("re:^FAILED.*Indent")
    yield [cases["test_even_fractions"][0].get("message")], grep(r"^E .*Fraction\("), phrase("AssertionError: Fraction("), select(r"re:^E .*Fraction\(")
# fmt: on


def ask(session, name, output, questions):
    """The notice's tokens, and each question's tokens; None where the answer does not come."""
    notice = session.call("get", name=output)
    key, pattern = HANDLES[name]
    costs = []
    for expected, *plans in questions:
        assert expected, output
        plan, reply, cost = plans[list(HANDLES).index(name)], notice, 0
        if plan not in (None, "notice"):
            arguments = {key: re.search(pattern, notice)[1], **plan[1]}
            reply = session.call(plan[0], **arguments)
            cost = count_tokens(call(plan[0], **arguments)) + count_tokens(reply)
        right = plan and all(
            re.search(rf"(?<!\w){re.escape(str(each))}(?!\d)", reply.replace("\\n", "\n")) for each in expected
        )
        if plan and not right:
            print(f"{name} missed {expected} with {plan}: {reply[-300:]!r}", file=sys.stderr)
        costs.append(cost if right else None)
    return count_tokens(notice), costs


def compare(results):
    """Each peer beside ctxledger, on the questions that the peer answers."""
    ours, columns = results["ctxledger"], {}
    for name, outputs in results.items():
        sums = Counter()
        for output, (notice, costs) in outputs.items():
            answered = [n for n, cost in enumerate(costs) if cost is not None]
            sums["questions"] += len(costs)
            sums["answered rightly"] += len(answered)
            for who, (first, each) in (("its", (notice, costs)), ("ctxledger's", ours[output])):
                spent = sum(each[n] or 0 for n in answered)
                sums[f"{who} tokens on those, one notice per output"] += spent + first
                sums[f"{who} tokens on those, one notice per question"] += spent + first * len(answered)
        columns[name] = dict(sums) | {f"notice for {output}": notice for output, (notice, _) in outputs.items()}
    table(columns)


def first_group_by(commands, folder):
    plans = {
        "ctxledger": sql("SELECT city, sum(amount) FROM t GROUP BY 1"),
        "ctxtual": steps({"group_by": {"field": "city", "metrics": {"total": "sum:amount"}}}),
    }
    times = defaultdict(lambda: defaultdict(list))
    for kind in ("CSV", "JSON"):
        prepare(folder, kind, inputs.KINDS[kind](10**8, seed=5))
        for name in [name for name in plans if name in commands and (name, kind) != ("ctxtual", "CSV")] * 3:
            with Session(commands[name]) as session:
                handle = re.search(HANDLES[name][1], session.call("get", name=kind))[1]
                arrival, (tool, arguments) = session.took, plans[name]
                took = session.time(tool, **{HANDLES[name][0]: handle}, **arguments)
                times[name][f"first group-by on 100 MB {kind}, s"].append(took)
                times[name][f"the same with the {kind} result's arrival, s"].append(arrival + took)
    table({name: {row: median(each) for row, each in rows.items()} for name, rows in times.items()})


def main():
    args = options(__doc__, captured=Path("captured"))
    files = {"csv": args.data / "outputs/spy-daily.csv", "json": args.data / "outputs/github-issues.json"}
    files |= {name: args.captured / name for name in ("snapshot", "git", "pytest", "page.html", "commit", "junit.xml")}
    text = {name: path.read_text(encoding="utf-8") for name, path in files.items()}
    questions = {
        "csv": prices(text["csv"]),
        "json": issues(text["json"]),
        "snapshot": page(text["page.html"]),
        "git": history(text["commit"]),
        "pytest": tests(text["junit.xml"]),
    }
    questions = {output: list(each) for output, each in questions.items()}
    with tempfile.TemporaryDirectory() as folder:
        for output in questions:
            prepare(folder, output, [text[output]])
        commands = proxies(args.peers, [sys.executable, HERE / "upstream.py", folder], folder)
        results = {}
        for name in filter(commands.get, HANDLES):
            # ctxtual's threshold, so that all three store the 32 KB JSON.
            with Session(commands[name], policy={"spill": {"max_chars": 20_000}}) as session:
                results[name] = {output: ask(session, name, output, each) for output, each in questions.items()}
        compare(results)
        first_group_by(commands, folder)


if __name__ == "__main__":
    main()
