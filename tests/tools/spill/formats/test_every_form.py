"""Random records, in every form and with random text around them, give the right count and sum."""

import random
from decimal import Decimal

import pytest
from support.forms import FORMS
from support.spills import query_text

SEEDS = range(4)
NAMES = ["Ana Silva", "王芳", "O'Brien", "Lee, Jr.", '6" pipe', '"Bo', "a|b", "R&D <x>", "Total Corp", "x: y", "李 明"]
BEFORE = [
    "Query executed successfully.",
    "Here are the orders, newest first, as you asked:",
    "查询成功，结果如下：",
    "## Orders",
    "Connected to db, schema public, user ana, read only, took 3 ms.",
    "[info] see {docs} for more details",
]
AFTER = [
    "Done.",
    "Execution time: 12 ms",
    "查询耗时 3 毫秒。",
    "Prices are in EUR, net, before tax, as of today.",
    "---",
]
WARNINGS = ["Only the first rows are shown; the result was truncated.", "结果已截断，仅显示部分数据。"]


def random_records(chance):
    return [
        {
            "id": number,
            "name": chance.choice(NAMES),
            "status": chance.choice(["paid", "open"]),
            "day": f"2024-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
            "amount": Decimal(chance.randint(-5000, 200_000)).scaleb(-2),
        }
        for number in range(1, chance.choice([8, 30, 300]) + 1)
    ]


def surrounded(data, chance, last_lines=()):
    before = chance.sample(BEFORE, chance.randint(0, 2))
    after = chance.sample(AFTER, chance.randint(0, 2))
    return chance.choice(["\n", "\n\n"]).join([*before, data, *after, *last_lines])


@pytest.mark.parametrize("form", FORMS)
def test_the_count_and_the_sum_are_right(form):
    for seed in SEEDS:
        chance = random.Random(f"{form} {seed}")
        records = random_records(chance)
        text = surrounded(FORMS[form](records), chance)
        reply = query_text(text, "SELECT count(*), round(sum(amount), 2) FROM t")
        count, total = reply.split("\n")[1].split(",")
        assert (int(count), Decimal(total)) == (len(records), sum(each["amount"] for each in records)), text[:500]


@pytest.mark.parametrize("form", FORMS)
def test_a_warning_after_the_data_is_repeated_with_the_answer(form):
    chance = random.Random(form)
    warning = chance.choice(WARNINGS)
    text = surrounded(FORMS[form](random_records(chance)), chance, [warning])
    assert warning in query_text(text, "SELECT count(*) FROM t")
