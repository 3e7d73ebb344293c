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
