"""The workloads on quantised files, which llama.cpp's quantiser makes and both sides load."""

from benchmarks.cpu.plan import Comparison, Contenders, Workload, per_second

_FILES = [
    f"{model} {recipe}" for model in ("smol", "wide") for recipe in ("Q8_0", "Q4_0", "Q4_K_M")
]
# Most of smol's Q4_K_M is in other formats, since its width does not divide by 256.
_CHARTED = {"smol Q8_0": "135M Q8_0", "smol Q4_0": "135M Q4_0", "wide Q4_K_M": "350M Q4_K_M"}


def _both(maker: str, *arguments: object) -> Contenders:
    contenders: Contenders = {}
    for file in _FILES:
        given: tuple[object, ...] = (*arguments, file)
        contenders[f"ours, {file}"] = (f"quantized:{maker}", *given)
        contenders[f"llama.cpp, {file}"] = (f"llama_cpp_peer:{maker}", *given)
    return contenders


def _speeds(label: str, at_8_bits: float, at_4_bits: float) -> list[Comparison]:
    return [
        Comparison(
            f"ours, {file}",
            (f"llama.cpp, {file}",),
            at_8_bits if file.endswith("Q8_0") else at_4_bits,
            or_limit=f"read limit, {file}",
            headline=f"Llama {_CHARTED[file]}, {label}" if file in _CHARTED else None,
        )
        for file in _FILES
    ]


WORKLOADS = {
    "quantized_decode": Workload(
        _both("model", "decode")
        | {f"read limit, {file}": ("quantized:read_limit", file) for file in _FILES},
        per_second("tokens"),
        _speeds("decode", 1.3, 1.5)
        + [Comparison(f"ours, {file}", (f"read limit, {file}",)) for file in _FILES],
    ),
    "quantized_prefill": Workload(
        _both("model", "prefill"), per_second("tokens"), _speeds("prefill", 1.6, 1.9)
    ),
    "quantized_batch16": Workload(
        _both("batch16"), per_second("tokens"), _speeds("16 sequences", 1.6, 1.9)
    ),
    "quantized_divergence": Workload(
        _both("divergence"),
        lambda rate: f"KL {1 / rate:.3g}",
        [Comparison(f"ours, {file}", (f"llama.cpp, {file}",), 1.1, cost=True) for file in _FILES],
        max_rounds=1,
        by_default=False,
    ),
    "quantized_memory": Workload(
        {f"ours, {file}": ("memory:PeakMemory", file) for file in _FILES},
        lambda rate: f"{1 / rate:.3f} of file and cache",
        [Comparison(f"ours, {file}", target=1.15, cost=True) for file in _FILES],
        max_rounds=1,
    ),
}
