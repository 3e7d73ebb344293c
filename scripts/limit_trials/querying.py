"""Limits on SQL over spills."""

from limit_rig import expect, expect_reply_size, pointer

from .common import GB, MB, reply_pieces, trial


@trial()
def sql_text(rig, over):
    rig.serve()
    spill = rig.spill("b\n" * 30_000)
    sql = "SELECT count(*) FROM lines WHERE text <> '".ljust(100_000 + over - 1, "x") + "'"
    expect("100,000" if over else "30000", rig.call("spill_query", id=spill, sql=sql))


@trial(cap=3 * GB)
def query_memory(rig, over):
    """The text alone takes 3 GB or 0.25 GB. While DuckDB builds it, it needs about four times that."""
    rig.serve()
    size = 3 * GB if over else 250 * MB
    sql = f"SELECT strlen(string_agg(repeat('x', 1000), '')) FROM range({size // 1000})"
    expect("memory" if over else str(size), rig.call("spill_query", id=rig.spill("b\n" * 30_000), sql=sql))


@trial(cap=3 * GB)
def query_result(rig, over):
    rig.serve()
    rows = GB // 10_000 + (1 if over else -1)
    sql = f"SELECT repeat('x', 9999) AS x FROM range({rows})"
    reply = rig.call("spill_query", id=rig.spill("b\n" * 30_000), sql=sql)
    expect("1,000,000,000 bytes" if over else f"{rows + 1:,} lines", reply)


@trial()
def query_reply(rig, over):
    rig.serve()
    rows = "\n".join(reply_pieces(over))
    spill = rig.spill(rows + "\nb" * 30_000)
    reply = rig.call("spill_query", id=spill, sql="SELECT text FROM lines WHERE text <> 'b' ORDER BY line")
    expect_reply_size(reply)
    expect(rows, rig.call("spill_read", id=pointer(reply), max_chars=20_000) if over else reply)


@trial()
def columns(rig, over):
    rig.serve()
    numbers = range(2000 + over)
    row = ",".join(map(str, numbers))
    spill = rig.spill("\n".join([",".join(f"n{number}" for number in numbers), *[row] * 10]))
    reply = rig.call("spill_query", id=spill, sql="SELECT * FROM t LIMIT 1")
    if over:
        expect("2,000 columns", reply)
    else:
        expect(row, rig.call("spill_read", id=pointer(reply), offset=2, max_chars=20_000))
