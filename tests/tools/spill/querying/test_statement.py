import pytest
from support.spills import PRICES, query_text

from ctxledger.policies.errors import LedgerError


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
        query_text(PRICES, sql.format(file=file))
    assert "secret" not in str(refusal.value)
    assert file.read_text() == "a,b\nsecret,1\n"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT item.upper() x FROM t ORDER BY price LIMIT 1",
        "SELECT t.item.upper() x FROM t ORDER BY t.price LIMIT 1",
        "SELECT upper(main.t.item) x FROM main.t WHERE price < 1",
        "SELECT upper(s.item) x FROM (SELECT item, price AS p FROM t ORDER BY p LIMIT 1) s",
        "SELECT upper(item) x FROM (SELECT item, 0 AS price FROM t WHERE price < 1 ORDER BY price)",
        "SELECT upper(u.item) x FROM t u JOIN t v USING (day) WHERE v.price < 1",
    ],
)
def test_a_column_is_loaded_however_it_is_named(sql):
    assert query_text(PRICES, sql) == "x\nOIL"
