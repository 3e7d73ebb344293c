"""Seeded inputs of any size. Each yields pieces of text that add up to about `size` characters."""

import json
import random

CITIES = ["Berlin", "Chicago", "Lagos", "Lima", "Osaka", "Perth", "Quito", "Turin"]
WORDS = [
    "request",
    "cache",
    "worker",
    "queue",
    "upload",
    "session",
    "token",
    "index",
    "shard",
    "replica",
    "socket",
    "timer",
    "batch",
    "record",
]


def _rows(size, seed, render):
    pick, made, number = random.Random(seed), 0, 0
    while made < size:
        piece = "".join(render(pick, number + n) for n in range(200))
        made, number = made + len(piece), number + 200
        yield piece


def _order(pick, n):
    return {
        "id": n,
        "date": f"2025-{n % 12 + 1:02}-{n % 28 + 1:02}",
        "city": pick.choice(CITIES),
        "amount": pick.randrange(100, 99999) / 100,
        "note": " ".join(pick.choices(WORDS, k=4)),
    }


def csv(size, seed=0):
    yield "id,date,city,amount,note\n"
    yield from _rows(size, seed, lambda pick, n: ",".join(map(str, _order(pick, n).values())) + "\n")


def json_rows(size, seed=0):
    def item(pick, n):
        separator = "," if n > 0 else ""
        return separator + json.dumps(_order(pick, n))

    yield "["
    yield from _rows(size, seed, item)
    yield "]"


def log(size, seed=0):
    def line(pick, n):
        level = pick.choices(["DEBUG", "INFO", "WARN", "ERROR"], [30, 65, 4, 1])[0]
        what = f"{pick.choice(WORDS)} timed out" if level == "ERROR" else " ".join(pick.choices(WORDS, k=5))
        clock = f"{n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02}"
        return f"2025-06-01T{clock}Z {level} [worker-{n % 8}] {what} id={pick.getrandbits(32):08x} ms={n % 997}\n"

    return _rows(size, seed, line)


KINDS = {"CSV": csv, "JSON": json_rows, "log": log}
