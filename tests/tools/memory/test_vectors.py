import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.commands import CTXLEDGER, posix_only
from support.waiting import eventually

from ctxledger.tools.core.caller import Caller
from ctxledger.tools.memory import search, write
from ctxledger.tools.memory.tools import MEMORY_FORGET, MEMORY_WRITE

pytestmark = pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the semantic extra")
MODEL = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture(scope="session")
def model_folder():
    # In a process of its own, because the tests' environment turns the hub off.
    code = (
        f"from huggingface_hub import hf_hub_download as get; get({MODEL!r}, 'onnx/model_quantized.onnx');"
        f"print(get({MODEL!r}, 'tokenizer.json'))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    if done.returncode:
        pytest.skip("the model cannot be downloaded")
    return Path(done.stdout.strip()).parent


def test_a_failed_download_leaves_word_search_and_says_so(launch, policy):
    policy({"memory": {"model": MODEL}})
    host = launch("serve")
    host.text("memory_write", text="My car is red.")
    eventually(lambda: "did not load" in host.text("memory_search", query="car"))
    assert "My car is red." in host.text("memory_search", query="car")


def test_the_search_command_says_once_that_the_model_did_not_load(policy, tmp_path):
    policy({"memory": {"model": str(tmp_path)}})
    write("My car is red.", scope="global")
    done = subprocess.run([*CTXLEDGER, "memory", "search", "car"], capture_output=True, timeout=60)
    assert (done.stdout + done.stderr).count(b"did not load") == 1


def test_a_new_model_embeds_what_is_stored_and_finds_it_by_meaning(launch, policy, model_folder):
    policy("memory: {model: none}")
    host = launch("serve")
    host.text("memory_write", text="My car is red.")
    host.text("memory_write", text="The database runs on port 5432.")
    assert "No match" in host.text("memory_search", query="automobile colour")
    policy(json.dumps({"memory": {"model": str(model_folder)}}))
    eventually(lambda: "No match" not in host.text("memory_search", query="automobile colour"))
    assert "My car is red." in host.text("memory_search", query="automobile colour").splitlines()[0]
    assert "No match" in host.text("memory_search", query="medieval poetry")


@pytest.fixture
def with_model(policy, model_folder):
    policy({"memory": {"model": str(model_folder)}})


def test_the_first_search_from_python_already_finds_by_meaning(policy, model_folder, storage_url):
    policy({"memory": {"model": str(model_folder)}, "storage": {"url": storage_url}})
    for number in range(50):
        write(f"The database runs on port {5400 + number}.")
    write("My car is red.")
    matches = search("automobile colour")
    assert matches.entries[0].text == "My car is red."
    assert matches.note == ""


def test_meaning_finds_the_teams_entries_but_no_teammates_private_one(launch, policy, model_folder, storage_url, home):
    policy({"memory": {"model": str(model_folder), "team": "read"}, "storage": {"url": storage_url}})
    bo = Caller(home=home / "tokens/bo", tenant="bo", author="bo", granted="write")
    MEMORY_WRITE({"text": "My truck is green."}, bo)
    shared = MEMORY_WRITE({"text": "The company car is red.", "scope": "team"}, bo).split()[1]
    host = launch("serve")
    host.text("memory_write", text="The database runs on port 5432.")
    host.text("memory_write", text="My van is blue.")

    def found(**arguments):
        reply = host.text("memory_search", query="automobile colour", **arguments)
        return {line.rpartition(": ")[2] for line in reply.splitlines()}

    eventually(lambda: found(scope="all") == {"The company car is red.", "My van is blue."})
    assert found(scope="team") == {"The company car is red."}
    MEMORY_FORGET({"id": shared}, bo)
    assert found() == {"My van is blue."}


def test_meaning_can_be_turned_off_for_one_search(with_model):
    write("My car is red.")
    assert search("automobile colour", by_meaning=False).entries == []


@posix_only
def test_a_database_that_replaces_the_one_in_use_is_embedded_from_its_start(with_model, home):
    write("The database runs on port 5432.")
    search("port")
    for file in home.glob("memory.db*"):
        file.unlink()
    write("My car is red.")
    assert [entry.text for entry in search("automobile colour").entries] == ["My car is red."]
