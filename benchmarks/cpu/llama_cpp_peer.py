"""llama.cpp's contenders, through its C interface, so that they pay for no Python sampler."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np

from benchmarks.common.arrays import Array
from benchmarks.common.contender import Contender
from benchmarks.common.llama import SMOLLM2_135M
from benchmarks.cpu import gguf_file, model_cases
from benchmarks.cpu.setting import Setting, describe_threads

# Of the largest logit. It rounds activations to the weights' format, and its cache to float16.
_TOLERANCES = {"F16": 2e-2, "BF16": 1e-1, "Q8_0": 2e-1}


class _Session:
    def __init__(self, model: Any, threads: int, flash_attention: bool, capacity: int) -> None:
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = options.n_batch = max(capacity, options.n_ubatch)
        options.n_threads = options.n_threads_batch = threads
        options.flash_attn_type = (
            llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED
            if flash_attention
            else llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
        )
        options.no_perf = True
        self._context = llama_cpp.llama_init_from_model(model, options)
        if not self._context:
            raise RuntimeError("llama.cpp made no context")
        self._token = 0

    def prefill(self, prompt: Sequence[int]) -> int:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self._context), False)
        return self._feed(prompt)

    def step(self) -> int:
        return self._feed([self._token])

    def logits(self) -> Array:
        address = llama_cpp.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(address, (SMOLLM2_135M["vocab_size"],))

    def _feed(self, tokens: Sequence[int]) -> int:
        array = (llama_cpp.llama_token * len(tokens))(*tokens)
        batch = llama_cpp.llama_batch_get_one(array, len(tokens))
        if status := llama_cpp.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode returned {status}")
        self._token = int(self.logits().argmax())
        return self._token


def _require_native_build() -> None:
    features = Path("/proc/cpuinfo").read_text().split()
    built = llama_cpp.llama_print_system_info().decode()
    for feature, name in (("avx2", "AVX2"), ("avx512f", "AVX512"), ("asimd", "NEON")):
        if feature in features and f"{name} = 1" not in built:
            raise RuntimeError(f"llama.cpp was built without this CPU's {name}: {built}")


def _load(file: Path) -> Any:
    options = llama_cpp.llama_model_default_params()
    huge_pages = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if huge_pages.exists() and "[never]" not in huge_pages.read_text():
        # A copy on huge pages decodes a tenth faster than the mapped file.
        options.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE
    if loaded := llama_cpp.llama_model_load_from_file(bytes(file), options):
        return loaded
    raise RuntimeError(f"llama.cpp could not load {file}")


def model(setting: Setting, workload: str, weight_format: str) -> dict[str, Contender]:
    llama_cpp.llama_backend_init()
    _require_native_build()
    file = setting.cached(f"{weight_format}.gguf", lambda to: gguf_file.write(to, weight_format))
    loaded = _load(file)
    # Each set-up of the long decode runs the long prompt, so it has only two.
    thread_choices = [setting.threads] if workload == "long_decode" else setting.thread_choices
    set_ups = {}
    for threads, flash in itertools.product(thread_choices, (True, False)):
        name = f"{describe_threads(threads)}, flash attention {'on' if flash else 'off'}"
        set_ups[name] = model_cases.WORKLOADS[workload](
            setting, partial(_Session, loaded, threads, flash), _TOLERANCES[weight_format]
        )
    return set_ups
