"""Sentence vectors from an ONNX model, loaded in the background. Needs the extra `semantic`."""

import atexit
import re
import threading
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ctxledger.policies.errors import warn
from ctxledger.tools.search.analyser import CJK
from ctxledger.tools.search.ranker import Array
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import one_line

_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
_NO_MODEL = ("", "none", "off")
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")  # best first
_MOST_TOKENS = 256  # what small sentence models are trained on
_MOST_CHARS = 8 * _MOST_TOKENS  # more than those tokens cover, so the rest need not be tokenised
_TRANSLATION_COSINE = 0.6  # a multilingual model puts a sentence and its translation at least this close
_MOST_CJK_SHARE = 0.1  # of a text that an English model is given
_PROBLEM_WIDTH = 120  # characters of an error, which every reply repeats
_ERRORS_ONLY = 3  # onnxruntime's log level
_EXIT_WAIT = 10  # seconds
_RETRY_AFTER = 300  # seconds until a model that did not load is tried again; the network may be back

_started: dict[str, "Embedder"] = {}
_starting = threading.Lock()


class Embedder:
    """Starts to load when it is made. `settled` is set once it is `ready` or has a `problem`."""

    def __init__(self, name: str, *, warns: bool = True) -> None:
        self.name = name
        self._warns = warns  # on stderr, if it does not load
        self.ready = False
        self.problem = ""
        self.size = 0  # of a vector
        self.settled = threading.Event()
        self._settled_at = 0.0
        # A background thread that is inside native code when Python exits aborts the process.
        self._native = threading.RLock()
        atexit.register(self._native.acquire, timeout=_EXIT_WAIT)
        threading.Thread(target=self._load, daemon=True).start()

    @property
    def is_due_for_retry(self) -> bool:
        return self.settled.is_set() and not self.ready and time.monotonic() - self._settled_at >= _RETRY_AFTER

    @property
    def status(self) -> str:
        """What a reply should say while the model cannot help."""
        if self.problem:
            return f"Words only: the model {self.name} did not load ({self.problem})."
        return "" if self.ready else "Words only: the model is still loading."

    def embed(self, text: str) -> Array:
        """One text at a time: a quantised model's output would otherwise depend on the rest of the batch."""
        with self._native:
            ids = self._tokenizer.encode(sendable(text[:_MOST_CHARS])).ids
        if len(ids) > _MOST_TOKENS:
            ids = [*ids[: _MOST_TOKENS - 1], ids[-1]]  # the last token marks the end
        tokens = np.array([ids], np.int64)
        offered = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        with self._native:
            inputs = {each.name: offered[each.name] for each in self._session.get_inputs()}
            batch = self._session.run(None, inputs)[0]
        vector: Array = batch[0]
        if vector.ndim == 2:  # the model gives a vector for each token
            vector = vector.mean(axis=0)
        length = float(np.linalg.norm(vector))
        return vector / length if length else vector

    def understands(self, text: str) -> bool:
        """An English model's vectors for Chinese would only add noise."""
        return self._multilingual or len(re.findall(f"[{CJK}]", text)) < _MOST_CJK_SHARE * len(text)

    def _open(self, vocabulary: str, weights: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = _ERRORS_ONLY
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer: Any = tokenizer.compile()
        self._session: Any = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        english = self.embed("The cat is sleeping.")
        self._multilingual = float(english @ self.embed("猫在睡觉。")) > _TRANSLATION_COSINE
        self.size = len(english)

    def _load(self) -> None:
        try:
            vocabulary = _model_file(self.name, ("tokenizer.json",))
            weights = _model_file(self.name, _WEIGHTS)
            with self._native:
                self._open(vocabulary, weights)
            self.ready = True
        except Exception as error:
            self.problem = one_line(str(error), _PROBLEM_WIDTH) or type(error).__name__
            if self._warns:
                warn(self.status)
        finally:
            self._settled_at = time.monotonic()
            self.settled.set()


def embedder(name: str, *, start: bool = True, warns: bool = True) -> Embedder | None:
    """The shared embedder; None without the extra, or if the policy turns it off. Only `start` loads one."""
    if name.lower() in _NO_MODEL:
        return None
    with _starting:
        model = _started.get(name)
        needs_loading = model is None or model.is_due_for_retry
        if start and needs_loading and all(map(find_spec, _LIBRARIES)):
            model = _started[name] = Embedder(name, warns=warns)
        return model


def _model_file(model: str, names: tuple[str, ...]) -> str:
    """The path of the first of these files that the model has, in its folder or its Hugging Face repository."""
    folder = Path(model).expanduser()
    path = _local_file(folder, names) if folder.is_absolute() else _hub_file(model, names)
    if not path:
        raise FileNotFoundError(f"it has no {names[0]}")
    return path


def _local_file(folder: Path, names: tuple[str, ...]) -> str | None:
    for name in names:
        if (folder / name).is_file():
            return str(folder / name)
    return None


def _hub_file(repository: str, names: tuple[str, ...]) -> str | None:
    """A file that was downloaded before is used without asking the network."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    for name in names:
        with suppress(LocalEntryNotFoundError):
            return str(hf_hub_download(repository, name, local_files_only=True))
    for name in names:
        with suppress(RemoteEntryNotFoundError):
            return str(hf_hub_download(repository, name))
    return None
