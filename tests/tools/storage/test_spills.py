from support.commands import posix_only
from support.spills import put


@posix_only
def test_the_store_is_private(home):
    put("secret")
    assert [path for path in [home, *home.rglob("*")] if path.stat().st_mode & 0o077] == []


@posix_only
def test_a_spill_is_read_only(home):
    assert (home / f"spills/{put('secret')}.txt").stat().st_mode & 0o777 == 0o400
