"""Sentence vectors from an ONNX model, loaded in the background. Needs the extra `semantic`."""

import atexit
import os
import re
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ctxledger.policies.errors import warn
from ctxledger.tools.search.analyser import CJK
from ctxledger.tools.search.ranker import Array
from ctxledger.tools.text.unicode import sendable
from ctxledger.tools.text.wording import clip

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_MOST_TOKENS = 256
_started: dict[str, "Embedder | None"] = {}
_starting = threading.Lock()


class Embedder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.ready = False
        self.problem = ""
        self.settled = threading.Event()
        # A background thread that is inside native code when Python exits aborts the process.
        self._native = threading.RLock()
        atexit.register(self._native.acquire, timeout=10)
        threading.Thread(target=self._load, daemon=True).start()

    @property
    def status(self) -> str:
        """What a reply should say while the model cannot help."""
        if self.problem:
            return f"Words only: the model {self.name} did not load ({self.problem})."
        return "" if self.ready else "Words only: the model is still loading."

    def embed(self, text: str) -> Array:
        """One text at a time: a quantised model's output would otherwise depend on the rest of the batch."""
        with self._native:
            ids = self._tokenizer.encode(sendable(text[: 8 * _MOST_TOKENS])).ids
        tokens = np.array([ids if len(ids) <= _MOST_TOKENS else ids[: _MOST_TOKENS - 1] + ids[-1:]], np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        with self._native:
            output = self._session.run(None, {each.name: given[each.name] for each in self._session.get_inputs()})[0][0]
        vector: Array = output.mean(axis=0) if output.ndim == 2 else output
        return vector / max(float(np.linalg.norm(vector)), 1e-9)

    def understands(self, text: str) -> bool:
        """An English model's vectors for Chinese would only add noise."""
        return self._multilingual or 10 * len(re.findall(f"[{CJK}]", text)) < len(text)

    def _open(self, vocabulary: str, weights: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer: Any = tokenizer.compile()
        self._session: Any = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        english = self.embed("The cat is sleeping.")
        self._multilingual = float(english @ self.embed("猫在睡觉。")) > 0.6
        self.size = len(english)

    def _load(self) -> None:
        try:
            files = _file(self.name, ("tokenizer.json",)), _file(self.name, _WEIGHTS)
            with self._native:
                self._open(*files)
            self.ready = True
        except Exception as error:
            self.problem = clip(" ".join(str(error).split()) or type(error).__name__, 120)
            warn(self.status)
        finally:
            self.settled.set()


def embedder(name: str, *, start: bool = True) -> Embedder | None:
    """The shared embedder; None without the extra, or if the policy turns it off."""
    with _starting:
        if start and name not in _started:
            _started[name] = _start(name)
        return _started.get(name)


def _start(name: str) -> Embedder | None:
    installed = all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))
    return Embedder(name) if installed and name.lower() not in ("", "none", "off") else None


def _file(model: str, names: tuple[str, ...]) -> str:
    folder = Path(model).expanduser()
    if folder.is_absolute():
        if found := [path for name in names if (path := folder / name).is_file()]:
            return str(found[0])
    else:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

        for offline, absent in ((True, LocalEntryNotFoundError), (False, RemoteEntryNotFoundError)):
            for name in names:
                with suppress(absent):
                    return str(hf_hub_download(model, name, local_files_only=offline))
    raise FileNotFoundError(f"it has no {names[0]}")
