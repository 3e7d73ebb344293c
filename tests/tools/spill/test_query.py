import json
import re

import psutil
import pytest
from support.replies import numbered, pointer
from support.waiting import eventually, is_gone

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.core.caller import Caller
from ctxledger.tools.spill.spiller import Spiller, chunks_of
from ctxledger.tools.spill.tools import SPILL_QUERY, SPILL_READ

CLEAN = "day,item,price\n2024-01-02,tea,1.5\n2024-01-13,米,1200.25\n2024-02-03,oil,0.1\n"
TOTALS = "SELECT count(*) n, sum(price) s, max(day) d, max(item) i FROM t"


def put(text):
    with Spiller(Caller(), "server/tool").put(chunks_of(text)()) as spill:
        return spill.id


def query(text, sql="", path=""):
    return SPILL_QUERY({"id": put(text), "sql": sql, "path": path}, Caller())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace(",", "\t").replace("day", "Day"),
        CLEAN.replace(",", ", ").replace("1200.25", '"1,200.25"'),
        "Price list,,\n,,\n" + CLEAN.replace("\n", "\n\n,,\n"),
        "Here is the list, as you asked, in full:\n" + CLEAN,
        f"The list:\n```csv\n{CLEAN}```\nAnything else?",
        CLEAN.replace("2024-01-02", "02/01/2024").replace("2024-01-13", "13/01/2024").replace("2024-02-03", "3/2/2024"),
        CLEAN.replace(",1", ",$1").replace(",0", ",$0"),
        CLEAN.replace("2024-01-02", "2024年1月2日"),
        'Result: {"rows": [{"day": "2024-01-02", "item": "tea", "price": 1.5}, {"day": "2024-01-13", "item": "\\u7c73", "price": 1200.25}, {"day": "2024-02-03", "price": 0.1}]}',
    ],
)  # fmt: skip
def test_a_file_as_people_save_it_gives_the_clean_files_answer(text):
    assert query(text, TOTALS).splitlines()[:2] == ["n,s,d,i", "3,1201.85,2024-02-03,米"]


def test_big_integers_and_leading_zeros_stay():
    big = 123456789012345678901234567
    assert query(f"zip,n\n00501,{big}\n10001,1\n", "SELECT min(zip) z, sum(n) n FROM t") == f"z,n\n00501,{big + 1}"
    rows = json.dumps([{"n": big, "in": {"n": big, "m": 2**63 + 1}, "ok": {"m": 2**63 + 1}}])
    assert query(rows, 'SELECT n + 1 a, "in".n b, ok.m - 1 c FROM t') == f"a,b,c\n{big + 1},{big},{2**63}"
    assert query(rows, path="$[0].n") == str(big)


def test_a_late_stray_value_or_key_drops_no_rows():
    body = "id,v\n" + "".join(f"{n},2\n" for n in range(60_000))
    assert (
        query(body + "x,N/A\n", "SELECT count(*) n, sum(v) s FROM t")
        == "n,s\n60001,120000\nNote: v has 'N/A', read as NULL."
    )
    assert "'oops' is not a plain number" in query(body + "1,oops\n", "SELECT max(v) FROM t")
    assert query(body + "1,2,3\n4\n", "SELECT count(*) n, sum(v) s FROM t").startswith("n,s\n60002,120002\n")
    rows = json.dumps([{"a": 1}] * 60_000 + [{"a": 2, "late": "x"}, 7])
    assert query(rows, "SELECT count(*) n, max(late) l, max(value) v FROM t") == "n,l,v\n60002,x,7"


@pytest.mark.parametrize(("value", "why"), [("01/02/2024", "ambiguous"), ('"1,234"', "decimal or a thousands")])
def test_an_ambiguous_value_stays_text_and_the_reply_says_why(value, why):
    reply = query(f"k,v\na,{value}\nb,{value}\n", "SELECT v FROM t LIMIT 1")
    assert reply.startswith(f"v\n{value}\nNote: v is text") and why in reply


def test_paths_select_values_and_rows_and_errors_list_what_exists():
    text = json.dumps({"items": [{"name": "a", "size": 9}, {"name": "b", "size": 2}, {"name": "c", "size": 7}]})
    assert query(text, path="$.items[?@.size > 5].name") == '"a"\n"c"'
    assert query(text, "SELECT sum(size) s FROM t", "$.items[?@.size > 5]") == "s\n16"
    assert query(text, "SELECT sum(value) s FROM t", "$..size") == "s\n18"
    with pytest.raises(LedgerError, match="keys name, size"):
        query(text, path="$.items[*].nmae")
    with pytest.raises(LedgerError, match="name VARCHAR; size BIGINT"):
        query(text, "SELECT nmae FROM t")


def test_pages_of_json_one_after_another_all_count():
    assert query('[{"a": 1}]\n[{"a": 2}]\n', "SELECT sum(a) s FROM t", "$[*][*]") == "s\n3"
    assert query('[{"a": 1}]\n[{"a": 2}]\n', "SELECT count(*) FROM t") == "count\n2"


def test_plain_text_is_a_table_of_lines_and_a_large_result_spills():
    assert query(numbered(50), "SELECT line FROM t WHERE text LIKE '% 42 %'").startswith("line\n42\n")
    notice = query(CLEAN, "SELECT range AS n, item FROM t, range(5000)")
    assert SPILL_QUERY({"id": pointer(notice), "sql": "SELECT count(*) FROM t"}, Caller()) == "count\n15000"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM read_text('{file}')", "FROM '{file}'", "FROM glob('*')", "COPY t TO '{file}'", "DROP TABLE t",
        "SELECT 1; SELECT 2", "SET enable_external_access=true", "ATTACH '{file}.db'", "SELECT getenv('HOME')",
        "FROM query('SELECT 1')", "SELECT current_setting('secret_directory')", "FROM pg_settings",
    ],
)  # fmt: skip
def test_a_query_reaches_nothing_but_its_spill(tmp_path, sql):
    file = tmp_path / "private.csv"
    file.write_text("a,b\nsecret,1\n")
    with pytest.raises(LedgerError) as refusal:
        query(CLEAN, sql.format(file=file))
    assert "secret" not in str(refusal.value) and file.read_text() == "a,b\nsecret,1\n"


def test_the_worker_is_killed_at_its_limits_and_on_cancellation(launch, policy):
    host, id = launch("serve"), put(CLEAN)
    endless = "SELECT sum(hash(range)) FROM range(10000000000000)"
    running = host.begin_call("spill_query", id=id, sql=endless)
    (worker,) = eventually(psutil.Process(host.process.pid).children)
    assert "tea" in host.text("spill_read", id=id)
    host.send({"method": "notifications/cancelled", "params": {"requestId": running}})
    eventually(lambda: is_gone(worker))
    policy("query: {timeout: 1s}")
    assert "time limit of 1s" in host.error("spill_query", id=id, sql=endless)
    policy("query: {max_memory: 300MB}")
    assert "emory" in host.error("spill_query", id=id, sql="SELECT length(repeat(item, 500000000)) FROM t")
    assert host.text("spill_query", id=id, sql="SELECT count(*) FROM t") == "count\n3"


def test_search_ranks_passages_in_english_and_chinese():
    filler = "The service handles requests as usual. 服务运行正常。\n" * 6000
    id = put(f"{filler}Certificates are rotated by renewCerts every night.\n{filler}数据库备份保留三十天。\n{filler}")
    english = SPILL_READ({"id": id, "search": "When do we rotate the certificate?"}, Caller())
    assert "renewCerts" in english and re.match(r"\[lines (599\d|600[01])-600\d\]", english)
    assert "三十天" in SPILL_READ({"id": id, "search": "备份保留多久？"}, Caller())
    assert "No passage" in SPILL_READ({"id": id, "search": "zebra"}, Caller())


@pytest.mark.parametrize(
    ("text", "sql", "path", "expected"),
    [
        ('{"ts":"2024-03-01T01:00:00+08:00"}\n{"ts":"2024-03-01T09:00:00+08:00"}', "SELECT count(*) FROM t WHERE ts::DATE = '2024-03-01'", "", "count\n2"),
        ("id,ver\n1,1.1\n2,1.10\n", "SELECT id FROM t WHERE ver = '1.10'", "", "id\n2"),
        ('[{"id":9007199254740992},{"id":9007199254740993}]', "", "$[?@.id == 9007199254740993].id", "9007199254740993"),
        ('[{"id":1,"ID":"x"}]', "SELECT ID_2 FROM t", "", "ID_2\nx\nNote: SQL ignores case, so the key 'ID' is the column ID_2."),
        ("".join(f"user{n},city{n},active\n" for n in range(50)), "SELECT count(*) FROM t", "", "count\n50"),
        ('Report,,\r\nid,amt,note\r\n1,5,"a\nb"\r\n2,6,ok\r\n3,7,ok\r\n', "SELECT sum(amt) s FROM t", "", "s\n18"),
        ('{"a":1}\n{"a":2}\nboom\n{"a":3}\n', "SELECT sum(a) s FROM t", "", "s\n6\nNote: 1 line left out as not JSON, from line 3: 'boom'"),
    ],
    ids=["offset", "version", "large id", "case", "no header", "line break in a cell", "stray line"],
)  # fmt: skip
def test_awkward_but_ordinary_data(text, sql, path, expected):
    assert query(text, sql, path) == expected


def test_chinese_is_found_in_escaped_json():
    id = put("\n".join(json.dumps({"error": text}) for text in ("正常", "磁盘已满")))
    assert SPILL_READ({"id": id, "grep": "磁盘", "offset": -1}, Caller()).startswith("[1 match")
    assert "磁盘已满" in SPILL_READ({"id": id, "search": "磁盘满了吗"}, Caller())
