from contextlib import closing

import pytest
from support.scripted_model import ScriptedModel


@pytest.fixture(scope="session")
def server():
    with closing(ScriptedModel()) as running:
        yield running


@pytest.fixture
def model(server, monkeypatch):
    """The scripted model, which is also where a client goes by default. Nothing is traced."""
    for package in ("langchain", "agents", "pydantic_ai"):
        pytest.importorskip(package)
    variables = {
        "LANGSMITH_TRACING": "false",
        "LANGCHAIN_TRACING_V2": "false",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "OTEL_SDK_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "OPENAI_API_KEY": "none",
        "OPENAI_BASE_URL": f"{server.url}/v1",
        "ANTHROPIC_API_KEY": "none",
        "ANTHROPIC_BASE_URL": server.url,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    server.reset()
    return server
