import pytest
from support.conversations import user, work

from ctxledger.policies.errors import LedgerError
from ctxledger.tools.assemble import assemble_context


def test_fixed_parts_that_do_not_fit_are_named_with_their_sizes():
    with pytest.raises(LedgerError, match=r"system 3,\d\d\d.*budget of 720"):
        assemble_context(history=[user("x")], window=1000, system="word " * 3000)


def test_an_image_counts_as_its_allowance_and_not_as_text():
    image = user([{"type": "image_url", "image_url": {"url": "data:" + "A" * 90_000}}])
    assert 1600 <= assemble_context(history=[image], window=9000)["budget_report"]["history"] < 1700


@pytest.mark.parametrize(("steps", "share"), [(1, 0), (10, 1)])
def test_only_a_long_enough_prefix_counts_as_cacheable(steps, share):
    report = assemble_context(history=[user("Go."), *work(steps)], window=9000)["budget_report"]
    assert report["cacheable_share"] == share
