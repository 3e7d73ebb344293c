from importlib.util import find_spec

import pytest

from ctxledger.tools.search import embedder as embedder_module
from ctxledger.tools.search.embedder import embedder

needs_extra = pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the semantic extra")


@pytest.fixture
def failed(tmp_path):
    model = embedder(str(tmp_path))
    assert model.settled.wait(60)
    return model


@pytest.mark.parametrize("name", ["", "none", "Off"])
def test_the_policy_can_turn_the_model_off(name):
    assert embedder(name) is None


def test_a_model_is_not_loaded_unless_that_is_asked_for(tmp_path):
    assert embedder(str(tmp_path), start=False) is None


@needs_extra
def test_a_folder_with_no_model_says_what_it_lacks(failed):
    assert "did not load (it has no tokenizer.json)" in failed.status


@needs_extra
def test_a_failed_model_is_not_tried_again_at_once(failed):
    assert embedder(failed.name) is failed


@needs_extra
def test_a_failed_model_is_tried_again_later(failed, monkeypatch):
    monkeypatch.setattr(embedder_module, "_RETRY_AFTER", 0)
    again = embedder(failed.name)
    assert again.settled.wait(60)
    assert again is not failed
