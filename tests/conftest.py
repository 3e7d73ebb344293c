import json
import subprocess

import pytest
from hypothesis import HealthCheck, settings
from support.host import Host
from support.waiting import eventually, free_port, is_listening

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    monkeypatch.setenv("CTXLEDGER_HOME", str(folder))
    for name in ("CTXLEDGER_POLICY", "CTXLEDGER_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    # No model unless a test asks for one.
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "no-models"))
    return folder


@pytest.fixture
def policy(home):
    def write(text):
        home.mkdir(exist_ok=True)
        (home / "policy.yaml").write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
        return home / "policy.yaml"

    return write


@pytest.fixture
def launch():
    hosts = []

    def start(*args, **options):
        hosts.append(Host(*args, **options))
        return hosts[-1]

    yield start
    for host in hosts:
        host.close()


@pytest.fixture
def listening():
    """Starts a command whose last argument is a port."""
    processes = []

    def start(*command, port=None, **options):
        port = port or free_port()
        processes.append(subprocess.Popen([*command, str(port)], **options))
        eventually(lambda: is_listening(port))
        return port, processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def anyio_backend():
    return "asyncio"
