import pytest

from ctxledger.policies.units import Count, Duration, Size


@pytest.mark.parametrize(
    ("kind", "text", "value", "shown"),
    [
        (Count, "2,500", 2500, 2500),
        (Count, "50k", 50_000, 50_000),
        (Size, "1.5 gb", 1_500_000_000, "1500MB"),
        (Size, "2KiB", 2048, "2KiB"),
        (Size, "999", 999, "999B"),
        (Duration, "12 hours", 43_200, "12h"),
        (Duration, "14d", 1_209_600, "2w"),
    ],
)
def test_an_amount_is_read_and_shown_as_people_write_it(kind, text, value, shown):
    amount = kind.parse(text)
    assert (amount, amount.human()) == (value, shown)


@pytest.mark.parametrize(
    ("kind", "text"), [(Duration, "7"), (Size, "1,5GB"), (Size, "5 parsecs"), (Count, "0"), (Count, "-1")]
)
def test_an_unclear_or_empty_amount_is_refused(kind, text):
    with pytest.raises(ValueError, match="expected an amount above zero"):
        kind.parse(text)
