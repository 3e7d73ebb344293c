import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.waiting import eventually

pytestmark = pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the semantic extra")
MODEL = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture(scope="session")
def model_folder():
    code = f"from ctxledger.tools.search.embedder import _WEIGHTS, _file; _file({MODEL!r}, _WEIGHTS); print(_file({MODEL!r}, ('tokenizer.json',)))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    if done.returncode:
        pytest.skip("the model cannot be downloaded")
    return Path(done.stdout.strip()).parent


def test_a_failed_download_leaves_word_search_and_says_so(launch):
    host = launch("serve")
    host.text("memory_write", text="My car is red.")
    eventually(lambda: "did not load" in host.text("memory_search", query="car"))
    assert "My car is red." in host.text("memory_search", query="car")


def test_a_new_model_embeds_what_is_stored_and_finds_it_by_meaning(launch, policy, model_folder):
    policy("memory: {model: none}")
    host = launch("serve")
    host.text("memory_write", text="My car is red.")
    host.text("memory_write", text="The database runs on port 5432.")
    assert "No match" in host.text("memory_search", query="automobile colour")
    policy(json.dumps({"memory": {"model": str(model_folder)}}))
    eventually(lambda: "My car is red." in host.text("memory_search", query="automobile colour"))
    assert "No match" in host.text("memory_search", query="medieval poetry")
