"""llama.cpp's contenders, through its C interface, so that they pay for no Python sampler."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np

from benchmarks.common.arrays import Array
from benchmarks.common.contender import Contender
from benchmarks.common.llama import SMOLLM2_135M
from benchmarks.cpu import gguf_file, model_cases
from benchmarks.cpu.divergence import WINDOW_TOKENS, Divergence
from benchmarks.cpu.setting import Setting, describe_threads

# Of the largest logit. It rounds activations to the weights' format, and its cache to float16.
_TOLERANCES = {"seeded F16": 2e-2, "seeded BF16": 1e-1}


def _context(model: Any, threads: int, flash_attention: bool, capacity: int, **more: int) -> Any:
    options = llama_cpp.llama_context_default_params()
    options.n_ctx = options.n_batch = max(capacity, options.n_ubatch)
    options.n_threads = options.n_threads_batch = threads
    options.flash_attn_type = (
        llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED
        if flash_attention
        else llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
    )
    options.no_perf = True
    for name, value in more.items():
        setattr(options, name, value)
    if context := llama_cpp.llama_init_from_model(model, options):
        return context
    raise RuntimeError("llama.cpp made no context")


def _decode(context: Any, batch: Any) -> None:
    if status := llama_cpp.llama_decode(context, batch):
        raise RuntimeError(f"llama_decode returned {status}")


class _Session:
    def __init__(self, model: Any, threads: int, flash_attention: bool, capacity: int) -> None:
        self._context = _context(model, threads, flash_attention, capacity)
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
        _decode(self._context, llama_cpp.llama_batch_get_one(array, len(tokens)))
        self._token = int(self.logits().argmax())
        return self._token


def _generate(context: Any, first_tokens: list[int], steps: int) -> list[list[int]]:
    """Greedily, with one `llama_decode` a step for all the sequences."""
    llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
    count = len(first_tokens)
    batch = llama_cpp.llama_batch_init(count, 0, 1)
    batch.n_tokens = count
    for row in range(count):
        batch.n_seq_id[row], batch.seq_id[row][0], batch.logits[row] = 1, row, True
    columns = [first_tokens]
    for position in range(steps):
        for row, token in enumerate(columns[-1]):
            batch.token[row], batch.pos[row] = token, position
        _decode(context, batch)
        shape = count, SMOLLM2_135M["vocab_size"]
        logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits(context), shape)
        columns.append(logits.argmax(axis=1).tolist())
    llama_cpp.llama_batch_free(batch)
    return [list(new) for new in zip(*columns[1:], strict=True)]


def _require_native_build() -> None:
    features = Path("/proc/cpuinfo").read_text().split()
    built = llama_cpp.llama_print_system_info().decode()
    for feature, name in (("avx2", "AVX2"), ("avx512f", "AVX512"), ("asimd", "NEON")):
        if feature in features and f"{name} = 1" not in built:
            raise RuntimeError(f"llama.cpp was built without this CPU's {name}: {built}")


def _load(setting: Setting, file: str) -> Any:
    llama_cpp.llama_backend_init()
    _require_native_build()
    options = llama_cpp.llama_model_default_params()
    huge_pages = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if huge_pages.exists() and "[never]" not in huge_pages.read_text():
        # A copy on huge pages decodes a tenth faster than the mapped file.
        options.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE
    if loaded := llama_cpp.llama_model_load_from_file(
        bytes(gguf_file.path(setting, file)), options
    ):
        return loaded
    raise RuntimeError(f"llama.cpp could not load {file}")


def _for_file(setting: Setting, file: str) -> tuple[Setting, float]:
    """And the tolerance. The 16-bit files hold the values of the seeded checkpoint."""
    if file in _TOLERANCES:
        return setting, _TOLERANCES[file]
    return replace(setting, gguf=file), model_cases.INT8_TOLERANCE


def model(setting: Setting, workload: str, file: str) -> dict[str, Contender]:
    loaded = _load(setting, file)
    setting, tolerance = _for_file(setting, file)
    # Each set-up of the long decode runs the long prompt, so it has only two.
    thread_choices = [setting.threads] if workload == "long_decode" else setting.thread_choices
    set_ups = {}
    for threads, flash in itertools.product(thread_choices, (True, False)):
        name = f"{describe_threads(threads)}, flash attention {'on' if flash else 'off'}"
        set_ups[name] = model_cases.WORKLOADS[workload](
            setting, partial(_Session, loaded, threads, flash), tolerance
        )
    return set_ups


def batch16(setting: Setting, file: str) -> dict[str, Contender]:
    loaded, count = _load(setting, file), model_cases.BATCH_SEQUENCES
    setting, tolerance = _for_file(setting, file)
    capacity, both = count * model_cases.BATCH_STEPS, (True, False)
    set_ups = {}
    for threads, flash, unified in itertools.product(setting.thread_choices, both, both):
        context = _context(loaded, threads, flash, capacity, n_seq_max=count, kv_unified=unified)
        name = f"{describe_threads(threads)}, flash attention {'on' if flash else 'off'}"
        set_ups[f"{name}, {'one cache' if unified else 'a cache each'}"] = model_cases.batch16(
            setting, partial(_generate, context), tolerance
        )
    return set_ups


def divergence(setting: Setting, file: str) -> dict[str, Divergence]:
    loaded = _load(setting, file)

    def logits(context: Any, tokens: list[int]) -> Array:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        batch = llama_cpp.llama_batch_init(len(tokens), 0, 1)
        batch.n_tokens = len(tokens)
        for row, token in enumerate(tokens):
            batch.n_seq_id[row], batch.seq_id[row][0], batch.logits[row] = 1, 0, True
            batch.token[row], batch.pos[row] = token, row
        _decode(context, batch)
        llama_cpp.llama_batch_free(batch)
        shape = len(tokens), SMOLLM2_135M["vocab_size"]
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(context), shape)

    return {
        f"flash attention {'on' if flash else 'off'}": Divergence(
            setting, file, partial(logits, _context(loaded, setting.threads, flash, WINDOW_TOKENS))
        )
        for flash in (True, False)
    }
