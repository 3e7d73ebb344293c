import time

import pytest


@pytest.fixture
def move_clock(monkeypatch):
    """Moves the system's clock by some days, from wherever it is."""

    def move(days):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + days * 86400)

    return move
