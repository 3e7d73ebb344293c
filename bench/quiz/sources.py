"""Seeded data, and what a real server makes of it. The right answers are computed from the data."""

import json
import os
import random
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from harness import Session
from inputs import CITIES, WORDS

from quiz.servers import program, result_of, snapshot, website

SEED = 12
PEOPLE = ["Ana Souza", "Liam O'Brien", "王小明", "Priya Nair", "Jonas Weiß", "Tendai Moyo"]
FETCHED_CHARS = 40_000  # about half of the manual


class Order(NamedTuple):
    id: int
    customer: str
    city: str
    cents: int
    coupon: str | None
    note: str


class Chapter(NamedTuple):
    title: str
    paragraphs: list[str]
    port: int


class Commit(NamedTuple):
    author: str
    subject: str


class Change(NamedTuple):
    path: str
    added: list[str]


class Invoice(NamedTuple):
    number: str
    customer: str
    total: str
    status: str


def _words(pick, count):
    return " ".join(pick.choices(WORDS, k=count))


def orders():
    """The notes hold what breaks a careless reader of Python reprs: quotes, brackets and line breaks."""
    pick = random.Random(SEED)
    endings = ["", ', marked "fragile"', " }, {", "\nsecond line", "，请尽快发货"]
    return [
        Order(
            id=number,
            customer=pick.choice(PEOPLE),
            city=pick.choice(CITIES),
            cents=pick.randrange(100, 99_999),
            coupon=pick.choice([None, None, f"SAVE{pick.randrange(1000, 9999)}"]),
            note=_words(pick, 3) + pick.choice(endings),
        )
        for number in range(1, 2001)
    ]


def from_sqlite(folder, rows):
    path = folder / "shop.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE orders ({', '.join(Order._fields)})")
        database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", rows)
    with Session([program("mcp-server-sqlite"), "--db-path", path]) as server:
        return result_of(server, "read_query", query="SELECT * FROM orders")


def sheets():
    """Each sheet's header and rows. The two quarters have the same columns, so a sum could wrongly take in both."""
    pick = random.Random(SEED)

    def sales(numbers):
        rows = [[f"S{number}", f"P{pick.randrange(100, 160)}", pick.randrange(1, 400)] for number in numbers]
        return [["sale", "sku", "units"], *rows]

    products = [[f"P{number}", _words(pick, 3), pick.randrange(5, 900)] for number in range(100, 160)]
    refunds = [
        [f"S{number}", pick.choice(["破损", "late", "wrong size"]), pick.randrange(5, 900)]
        for number in range(1000, 1900, 6)
    ]
    return {
        "Products": [["sku", "name", "price"], *products],
        "Q1": sales(range(1000, 1900)),
        "Q2": sales(range(2000, 2700)),
        "退款": [["单号", "原因", "金额"], *refunds],
    }


_WRITE_WORKBOOK = """
import json, sys, openpyxl
book = openpyxl.Workbook(write_only=True)
for name, rows in json.load(sys.stdin).items():
    sheet = book.create_sheet(name)
    for row in rows:
        sheet.append(row)
book.save(sys.argv[1])
"""


def from_markitdown(folder, book):
    path, server_program = folder / "sales.xlsx", program("markitdown-mcp")
    python = Path(server_program).resolve().with_name("python")  # markitdown's own environment has openpyxl
    subprocess.run([python, "-c", _WRITE_WORKBOOK, path], input=json.dumps(book), text=True, check=True)
    with Session([server_program]) as server:
        return result_of(server, "convert_to_markdown", uri=path.as_uri())


def chapters():
    """Every chapter states its port in the same words, so only the heading tells which one it is."""
    pick = random.Random(SEED)
    made = []
    for city in CITIES:
        for service in ("gateway", "archive", "scheduler", "mailer", "registry"):
            port = pick.randrange(10_000, 60_000)
            paragraphs = [f"The {_words(pick, 70)}." for _ in range(4)]
            paragraphs.insert(2, f"This service listens on port {port}.")
            made.append(Chapter(f"{city} {service}", paragraphs, port))
    return made


def from_fetch(folder, manual):
    body = "".join(f"<h2>{each.title}</h2><p>{'</p><p>'.join(each.paragraphs)}</p>" for each in manual)
    _write_page(folder / "manual.html", "Operations manual", f"<article>{body}</article>")
    server_program = program("mcp-server-fetch")
    # If it finds Node, the server runs `npm install` on its first call.
    without_node = {"PATH": str(Path(server_program).parent)}
    with website(folder) as origin, Session([server_program, "--allow-private-ips"], env=without_node) as server:
        return result_of(server, "fetch", url=f"{origin}/manual.html", max_length=FETCHED_CHARS)


def commits():
    """The oldest first."""
    pick = random.Random(SEED)
    return [Commit(pick.choice(PEOPLE), f"Fix {_words(pick, 4)} (BUG-{number})") for number in range(1000, 1400)]


def changes():
    """Small changes to many files, and a large one in the middle."""
    pick = random.Random(SEED)
    made = []
    for package in WORDS[:10]:
        for module in WORDS[:12]:
            size = 240 if (package, module) == ("session", "index") else pick.randrange(2, 12)
            added = [
                f"{pick.choice(WORDS).upper()}_{number} = {pick.randrange(10**5, 10**6)}" for number in range(size)
            ]
            made.append(Change(f"src/{package}/{module}.py", added))
    return made


def from_git(folder, history, edits):
    """The log and the unstaged diff."""
    repository = folder / "repository"
    repository.mkdir()
    unconfigured = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

    def git(*arguments, stdin=""):
        subprocess.run(["git", *arguments], cwd=repository, env=unconfigured, input=stdin.encode(), check=True)

    git("init", "--quiet", "--initial-branch=main")
    git("fast-import", "--quiet", stdin=_import_stream(history, edits))
    git("reset", "--quiet", "--hard")
    for edit in edits:
        with open(repository / edit.path, "a", newline="\n") as file:
            file.writelines(f"{line}\n" for line in edit.added)
    with Session([program("mcp-server-git")]) as server:
        log = result_of(server, "git_log", repo_path=str(repository), max_count=len(history))
        return log, result_of(server, "git_diff_unstaged", repo_path=str(repository))


def _import_stream(history, edits):
    """For `git fast-import`: a commit a day, of which the first adds the files."""
    lines = []
    for day, commit in enumerate(history):
        signature = f"{commit.author} <dev@example.com> {1_700_000_000 + 86_400 * day} +0000"
        lines += ["commit refs/heads/main", f"committer {signature}", "data <<END", commit.subject, "END"]
        if day == 0:
            for edit in edits:
                lines += [f"M 644 inline {edit.path}", "data <<END", '"""Settings."""', "END"]
    return "\n".join(lines) + "\n"


def invoices():
    pick = random.Random(SEED)
    return [
        Invoice(
            number=f"INV-{number}",
            customer=pick.choice(PEOPLE),
            total=f"{pick.randrange(10_000, 99_999) / 100:.2f}",
            status=pick.choice(["paid", "paid", "open", "overdue"]),
        )
        for number in range(7000, 7200)
    ]


def from_playwright(folder, rows):
    """Every row ends in the same button, so the nearest one to a row's first cell is that of the row before."""
    header = "".join(f"<th>{name}</th>" for name in (*Invoice._fields, "action"))
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td><td><button>Cancel</button></td></tr>" for row in rows)
    table = f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
    _write_page(folder / "invoices.html", "Invoices", f"<main><h1>Invoices</h1>{table}<p>Page 1 of 37</p></main>")
    return snapshot(folder, "invoices.html")


def _write_page(path, title, body):
    head = f'<head><meta charset="utf-8"><title>{title}</title></head>'
    path.write_text(f"<!doctype html><html>{head}<body>{body}</body></html>", encoding="utf-8")
