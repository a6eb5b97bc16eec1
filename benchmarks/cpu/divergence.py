"""How far a quantised model's next-token distributions are from those of the 16-bit model."""

from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from tokenizers import Tokenizer

from benchmarks.common import llama
from benchmarks.common.arrays import Array
from benchmarks.cpu import gguf_file, numpy_llama
from benchmarks.cpu.setting import Setting

WINDOW_TOKENS = 256
# Of Python's own manual, which every machine has.
_TOPICS = ("objects", "execmodel", "naming", "exceptions", "import", "customization")
_MAX_DIVERGENCE = 1.0  # Far above what any format loses.


def text_windows() -> list[list[int]]:
    tokenizer = Tokenizer.from_file(str(gguf_file.smol_folder() / "tokenizer.json"))
    texts = (" ".join(topics[name].split()) for name in _TOPICS)
    return [tokenizer.encode(text).ids[:WINDOW_TOKENS] for text in texts]


def _log_probabilities(logits: Array) -> Array:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    logs: Array = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return logs


class Divergence:
    """Its rate is 1 over the mean KL divergence. `logits` gives a row after each token."""

    def __init__(self, setting: Setting, name: str, logits: Callable[[list[int]], Array]) -> None:
        model, windows = name.split()[0], text_windows()

        def write(path: Path) -> None:
            exact = llama.read_checkpoint(gguf_file.checkpoint(setting, f"{model} F16"))
            np.save(path, [numpy_llama.logits(exact, tokens, slice(None)) for tokens in windows])

        expected = np.load(setting.cached(f"{model}-logits.npy", write), mmap_mode="r")
        means = []
        for tokens, wanted in zip(windows, map(_log_probabilities, expected), strict=True):
            gaps = wanted - _log_probabilities(logits(tokens))
            means.append((np.exp(wanted) * gaps).sum(axis=-1).mean())
        self._mean = float(np.mean(means))

    def rate(self) -> float:
        return 1 / self._mean

    def check(self) -> None:
        if not 0 < self._mean < _MAX_DIVERGENCE:
            raise ValueError(f"wrong result: the divergence is {self._mean}")
