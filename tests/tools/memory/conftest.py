import pytest


@pytest.fixture(autouse=True)
def words_only(policy):
    """No model, unless the test writes a policy of its own."""
    policy("memory: {model: none}")
