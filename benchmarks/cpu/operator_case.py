"""The data of the `operators` workload, and the check of each row against PyTorch in float64."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.common.arrays import Array, seeded, zeros
from benchmarks.common.contender import Contender, looped
from benchmarks.cpu.operator_rows import ROWS, Row

_SHAPE = (1024, 1024)
_ROUND_SECONDS = 0.012  # Short, since there are many rows.
_TORCH = {"torch": torch, "nn": torch._C._nn}  # The activations that take `out` are in `nn`.


def require_a_row_for_each_elementwise_operator() -> None:
    sys.path.append(str(Path(__file__).parents[2] / "eager" / "ops"))
    importlib.import_module("declarations")
    declared = importlib.import_module("generator.schema").OPERATORS
    elementwise = {op.name for op in declared if op.elementwise}
    if missing := elementwise - {row.operator for row in ROWS.values()}:
        raise LookupError(f"operator_rows.py has no row for {', '.join(sorted(missing))}")


def _aligned(values: Array) -> Array:
    memory = zeros(values.nbytes // 4 + 1).view(np.uint8)
    copy: Array = memory[: values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def _inputs() -> dict[str, Array]:
    x, y = seeded(0, 2, *_SHAPE)
    random = np.random.default_rng(1)
    values = {
        "x": x,
        "y": y,
        "unit": random.uniform(-0.999, 0.999, _SHAPE).astype(np.float32),
        "above_one": random.uniform(1, 10, _SHAPE).astype(np.float32),
        "thirds": np.round(x * 30) / 3,  # Far from ties, which float64 would round otherwise.
        "p": x > 0,
        "q": y > 0,
        "integers": random.integers(-(2**20), 2**20, _SHAPE, np.int32),
        "counts": random.integers(1, 11, _SHAPE, np.int32),
        "weight": y[0],
        "bias": y[1],
        "half": np.array(0.5, np.float32),
        "causal": np.triu(np.full(_SHAPE, -np.inf, np.float32), 1),
        # Copies of x and y, which a row may overwrite.
        "u": x,
        "v": y,
    }
    return {name: _aligned(array) for name, array in values.items()}


def _widened(array: Array) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float64) if array.dtype == np.float32 else array)


def set_ups(
    rows: tuple[str, ...],
    spelling: Callable[[Row], str],
    modules: dict[str, Any],
    wrap: Callable[[Array], Any],
) -> dict[str, Contender]:
    """Each of the rows in one library's `spelling`, on the tensors that `wrap` makes of arrays."""
    inputs = _inputs()
    names = _TORCH | modules | {name: wrap(array) for name, array in inputs.items()}
    wide = _TORCH | {name: _widened(array) for name, array in inputs.items()}
    outputs: dict[object, Array] = {}

    def restore() -> None:
        inputs["u"][...], inputs["v"][...] = inputs["x"], inputs["y"]

    def reference(row: Row) -> Array:
        fresh = {"out": None, "u": wide["x"].clone(), "v": wide["y"].clone()}
        result: Array = eval(row.theirs, wide | fresh).numpy()
        return result.astype(np.float32) if result.dtype == np.float64 else result

    def set_up(row: Row) -> Contender:
        first = reference(row)
        out = outputs.setdefault((first.shape, first.dtype), _aligned(first))
        scope = names | {"out": wrap(out)}

        def check() -> None:
            restore()
            expected = reference(row)
            out[...] = expected == 0  # Wrong everywhere, in any dtype.
            value = eval(spelling(row), scope)
            _require_agreement(row, out if value is None else value.numpy(), expected)

        return looped(spelling(row), scope, check, round_seconds=_ROUND_SECONDS)

    return {name: set_up(ROWS[name]) for name in rows}


def _require_agreement(row: Row, result: Array, expected: Array) -> None:
    close = np.isclose(result, expected, rtol=1e-4, atol=1e-4)
    if result.shape != expected.shape or not close.all():
        raise ValueError(f"wrong result in {np.count_nonzero(~close)} elements: {row}")
