"""The machine's own limits, from the loops of `native/limits.cc`."""

import ctypes
from functools import partial

import numpy as np

from benchmarks.common.arrays import Array, seeded
from benchmarks.common.contender import Contender, looped
from benchmarks.cpu import cases
from benchmarks.cpu.setting import Setting


def _library(setting: Setting) -> ctypes.CDLL:
    return ctypes.CDLL(str(setting.build / "benchmarks" / "libmachine_limits.so"))


def _address(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def read(setting: Setting, bytes_per_unit: float = 1) -> dict[str, Contender]:
    """Sums 256 MiB, about the Llama's weights. NumPy asks for huge pages, as we do."""
    words = seeded(0, 2**26).view(np.uint32)
    sum_words = _library(setting).SumWords
    sum_words.restype = ctypes.c_uint32

    def set_up(streams: int) -> Contender:
        run = partial(sum_words, _address(words), ctypes.c_size_t(words.nbytes), streams)

        def check() -> None:
            if run() != words.sum(dtype=np.uint32):
                raise ValueError("wrong result: the sum differs")

        return looped("run()", {"run": run}, check, amount=words.nbytes / bytes_per_unit)

    return {f"streams a thread: {streams}": set_up(streams) for streams in (1, 2, 4, 8)}


def fma(setting: Setting, flop_per_unit: float = 1) -> Contender:
    library = _library(setting)
    library.MultiplyAdd.restype = ctypes.c_double
    chunks, steps = 32 * setting.threads, 2**17
    count = chunks * steps * library.MultiplyAddsPerStep()
    run = partial(library.MultiplyAdd, chunks, steps, ctypes.c_float(1))

    def check() -> None:
        if run() != count:
            raise ValueError("wrong result: not every FMA was done")

    return looped("run()", {"run": run}, check, amount=2 * count / flop_per_unit)


def stream(setting: Setting) -> dict[str, Contender]:
    case = cases.stream()
    arguments = *map(_address, (*case.inputs, case.out)), ctypes.c_size_t(case.out.nbytes)
    loop = partial(_library(setting).Stream, *arguments)
    return {
        name: looped(f"loop({past_cache})", {"loop": loop}, case.check)
        for name, past_cache in (("plain stores", False), ("non-temporal stores", True))
    }
