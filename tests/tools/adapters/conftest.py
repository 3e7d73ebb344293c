from contextlib import closing

import pytest
from support.scripted_model import ScriptedModel


@pytest.fixture(scope="session")
def server():
    with closing(ScriptedModel()) as running:
        yield running


@pytest.fixture
def model(server, monkeypatch, tmp_path):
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
        "SSL_CERT_DIR": str(tmp_path),  # the model speaks plain HTTP, and each client would load every certificate
    }
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    server.reset()
    return server
