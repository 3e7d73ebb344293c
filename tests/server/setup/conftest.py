import pytest
from support.configs import use_scratch_user


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    return use_scratch_user(monkeypatch, tmp_path / "user")
