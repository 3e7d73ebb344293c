"""Questions about what real servers send for the data in sources.py."""

import re
from collections import Counter

from quiz import sources
from quiz.question import (
    NEVER,
    Question,
    grep,
    last_lines,
    lines_at,
    phrase,
    read_page,
    search,
    section,
    select,
    sql,
    steps,
    tail,
)
from quiz.servers import Output, text_of


def live_outputs(folder):
    orders, sheets, chapters = sources.orders(), sources.sheets(), sources.chapters()
    commits, changes, invoices = sources.commits(), sources.changes(), sources.invoices()
    log, diff = sources.from_git(folder, commits, changes)
    manual = sources.from_fetch(folder, chapters)
    page = sources.from_playwright(folder, invoices)
    return [
        Output("sqlite", sources.from_sqlite(folder, orders), list(_orders(orders))),
        Output("markitdown", sources.from_markitdown(folder, sheets), list(_workbook(sheets))),
        Output("fetch", manual, list(_manual(chapters, text_of(manual)))),
        Output("git_log", log, list(_log(commits, text_of(log)))),
        Output("git_diff", diff, list(_diff(changes, text_of(diff)))),
        Output("playwright", page, list(_invoices(invoices, text_of(page)))),
    ]


def _orders(orders):
    # jmunch takes these rows for one line of text, so none of its tools can select among them.
    yield Question(
        "How many orders are there?",
        [len(orders)],
        sql("SELECT count(*) FROM t"),
        steps({"count": True}),
        None,
        in_notice=r"\d (rows|items)",
    )
    by_city = Counter()
    for order in orders:
        by_city[order.city] += order.cents
    yield Question(
        "What do the orders of each city come to?",
        list(by_city.items()),
        sql("SELECT city,sum(cents) FROM t GROUP BY 1"),
        steps({"group_by": {"field": "city", "metrics": {"total": "sum:cents"}}}),
        None,
    )
    yield Question(
        "How many orders have no coupon?",
        [sum(order.coupon is None for order in orders)],
        sql("SELECT count(*) FROM t WHERE coupon IS NULL"),
        steps({"filter": {"coupon": None}}, {"count": True}),
        None,
    )
    for customer in ("Liam O'Brien", "王小明"):
        quoted = customer.replace("'", "''")
        yield Question(
            f"How much has {customer} spent?",
            [sum(order.cents for order in orders if order.customer == customer)],
            sql(f"SELECT sum(cents) FROM t WHERE customer='{quoted}'"),
            steps(
                {"filter": {"customer": customer}},
                {"group_by": {"field": "customer", "metrics": {"total": "sum:cents"}}},
            ),
            None,
        )
    late = next(order for order in orders[1500:] if order.note.endswith("}, {"))
    yield Question(
        f"What is the note on order {late.id}?",
        [late.note],
        sql(f"SELECT note FROM t WHERE id={late.id}"),
        steps({"filter": {"id": late.id}}, {"select": ["note"]}),
        None,
    )


def _workbook(sheets):
    products, first, second, refunds = (rows[1:] for rows in sheets.values())
    prices = {sku: price for sku, _, price in products}
    yield Question(
        "Which sheets does the workbook have?", list(sheets), section("*"), phrase("## ", 4), select("re:^## ")
    )
    sale, _, units = second[345]
    yield Question(
        f"How many units were in sale {sale}?",
        [units],
        sql(f"SELECT units FROM t WHERE sale='{sale}'"),
        phrase(sale),
        select(f"re:{sale}"),
        in_notice=sale,
    )
    yield Question(
        "How many units were sold in Q2?",
        [sum(units for *_, units in second)],
        sql("SELECT sum(units) FROM {Q2}"),
        None,
        None,
    )
    yield Question(
        "How many units were sold in both quarters?",
        [sum(units for *_, units in first + second)],
        sql("SELECT sum(units) FROM t"),
        None,
        None,
    )
    yield Question(
        "What was the revenue of Q1?",
        [sum(units * prices[sku] for _, sku, units in first)],
        sql("SELECT sum(units*price) FROM {Q1} JOIN {Products} USING(sku)"),
        None,
        None,
    )
    yield Question(
        "因“破损”退款的金额一共是多少？",
        [sum(amount for _, reason, amount in refunds if reason == "破损")],
        sql("SELECT sum(金额) FROM {退款} WHERE 原因='破损'"),
        None,
        None,
    )


def _manual(chapters, text):
    yield Question(
        "Is this the whole page? If not, where does the rest start?",
        [f"start_index of {sources.FETCHED_CHARS}"],
        last_lines(1),
        phrase("truncated"),
        tail(1),
    )
    for number, page in ((7, 1), (13, 2), (18, 3)):  # ctxtual's notice gives each heading's page
        chapter = chapters[number]
        yield Question(
            f"On which port does the {chapter.title} listen?",
            [chapter.port],
            section(chapter.title),
            read_page(page),
            lines_at(text, chapter.title, after=6),
            misleading=(chapters[number - 1].port, chapters[number + 1].port),
        )
    chapter = chapters[11]
    yield Question(
        f"Which service listens on port {chapter.port}?",
        [chapter.title, chapter.port],
        search(f"listens on port {chapter.port}"),
        read_page(2),
        select(f"re:^## |{chapter.port}"),
    )


def _log(commits, text):
    yield Question(
        "How many commits are there?",
        [len(commits)],
        sql("SELECT count(*) FROM lines WHERE text LIKE 'Commit:%'"),
        phrase("Commit:"),
        select("re:^Commit:", max_rows=1000),
        in_notice=r"\d (commits|rows)",
    )
    for age, commit, own_plan, plan in (
        ("newest", commits[-1], grep("Message", limit=1), select("re:^Message", max_rows=1)),
        ("oldest", commits[0], last_lines(5), tail(2)),
    ):
        yield Question(f"What is the {age} commit's message?", [commit.subject], own_plan, phrase(commit.subject), plan)
    commit = commits[217]
    bug = re.search(r"BUG-\d+", commit.subject)[0]
    yield Question(
        f"Who fixed {bug}?",
        [commit.author, bug],
        grep(bug),
        phrase(bug),
        lines_at(text, bug, before=2),
    )
    yield Question(
        "How many commits are by 王小明?",
        [sum(commit.author == "王小明" for commit in commits)],
        sql("SELECT count(*) FROM lines WHERE text LIKE '%王小明%'"),
        phrase("Author: 王小明"),
        select("re:^Author: 王小明"),
        in_notice=NEVER,
    )


def _diff(changes, text):
    yield Question(
        "How many files changed?",
        [len(changes)],
        sql("SELECT count(*) FROM lines WHERE text LIKE 'diff%'"),
        phrase("diff --git"),
        select("re:^diff ", max_rows=1000),
        in_notice=r"\d files",
    )
    largest = max(changes, key=lambda change: len(change.added))
    yield Question(
        "Which file changed most, and by how many lines?",
        [(largest.path, len(largest.added))],
        section("*"),
        None,
        None,
    )
    before, change, after = changes[76:79]
    yield Question(
        f"What was added to {change.path}?",
        change.added,
        section(change.path),
        phrase(change.added[4]),
        lines_at(text, change.added[0], after=len(change.added) - 1),
        misleading=(before.added[-1], after.added[0]),
    )
    change = changes[101]
    value = change.added[-1].split()[-1]
    yield Question(
        f"Which file now sets a constant to {value}?",
        [change.path, change.added[-1]],
        grep(value),
        phrase(value),
        lines_at(text, f"+++ b/{change.path}", after=len(change.added) + 2),
    )


def _invoices(invoices, snapshot):
    buttons = re.findall(r'button "Cancel" \[(ref=\w+)\]', snapshot)  # refs are Playwright's to choose
    for row in (57, 199):
        number = invoices[row].number
        yield Question(
            f"Which button cancels {number}?",
            [number, buttons[row]],
            grep(number),
            phrase(invoices[row].total),
            lines_at(snapshot, number, after=5),
            misleading=(buttons[row - 1],),
        )
    invoice = invoices[123]
    yield Question(
        f"What are the total and the status of {invoice.number}?",
        [invoice.total, invoice.status],
        grep(invoice.number),
        phrase(invoice.number),
        lines_at(snapshot, invoice.number, after=3),
    )
    yield Question(
        "How many invoices are overdue?",
        [sum(invoice.status == "overdue" for invoice in invoices)],
        sql("SELECT count(*) FROM lines WHERE text LIKE '%overdue%'"),
        phrase("overdue"),
        select("re:overdue"),
        in_notice=NEVER,
    )
    yield Question("Are there more pages of invoices?", ["Page 1 of 37"], last_lines(3), phrase("Page 1 of"), tail(2))
