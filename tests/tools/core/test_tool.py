import pytest
from support.spills import put

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble import assemble_context
from ctxledger.tools.spill import read


@pytest.mark.parametrize(
    ("given", "problem"),
    [({"context": 51}, "`context` must be at most 50"), ({"limit": "0"}, "`limit` must be at least 1")],
)
def test_a_number_out_of_range_gets_a_plain_sentence(given, problem):
    with pytest.raises(LedgerError, match=rf"^spill_read: {problem}\.$"):
        read(put("text"), **given)


def test_a_list_that_is_too_long_gets_a_plain_sentence():
    with pytest.raises(LedgerError, match="`sources` must have at most 20 items"):
        assemble_context(query="why", sources=["spill://0"] * 21)
