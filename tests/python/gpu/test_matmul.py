"""Matmuls of many rows, whose activations are split into terms; and the eager GEMV."""

import ml_dtypes
import numpy as np
import pytest

from arrays import NARROW_FLOATS, VIEWS, Guarded, assert_rounded_from, bfloat16, name_of
from infini import ops
from operators.expected import dot_slack

from .fused_support import normal, wide

halves = pytest.mark.parametrize("half", [np.float16, bfloat16], ids=name_of)


def linear(device, x, weight, bias=None, view="dense"):
    """The result, once it has met the bound for float32 sums against float64."""
    out = Guarded(np.zeros((*x.shape[:-1], len(weight)), x.dtype), device, view)
    offsets = None if bias is None else ops.tensor(bias, device=device)
    rows = Guarded(x, device, view)
    ops.linear(rows.tensor, ops.tensor(weight, device=device), offsets, out=out.tensor)
    x, weight, bias = wide(x, weight, np.zeros(1) if bias is None else bias)
    with np.errstate(invalid="ignore"):
        products = x[..., None, :] * weight  # `@` may skip a zero that meets an infinity.
        exact, magnitude = products.sum(-1) + bias, abs(products).sum(-1) + abs(bias)
    result = out.read()
    assert_rounded_from(result, exact, dot_slack(magnitude, x.shape[-1]))
    return result


@pytest.mark.parametrize("weight_dtype", NARROW_FLOATS, ids=name_of)
@pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=name_of)
@pytest.mark.parametrize(("rows", "k"), [(1, 263), (7, 1096), (11, 21)])
def test_every_pair_of_dtypes(device, rows, k, dtype, weight_dtype):
    linear(device, normal(rows, k, dtype=dtype), normal(13, k, dtype=weight_dtype), normal(13))


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("shape", [(10, 19), (3, 9, 19)], ids=str)
def test_any_layout_of_the_rows_and_the_result(device, shape, view):
    linear(device, normal(*shape), normal(12, 19, dtype=bfloat16), view=view)


@halves
def test_every_bit_of_an_activation_counts(device, half):
    """At each of float32's magnitudes, and with others that are far larger in the same row."""
    random = np.random.default_rng(0)
    limits = np.finfo(np.float32)
    exponents = random.integers(-149, 127, (300, 8))
    exponents[:276] = np.arange(-149, 127)[:, None]
    x = np.ldexp(random.uniform(1, 1.99, (300, 8)), exponents).astype(np.float32)
    x[0] = limits.max, -limits.max, limits.smallest_subnormal, limits.tiny, 0, 1, 65520, 2**-25
    x[::2] *= -1
    np.testing.assert_array_equal(linear(device, x, np.eye(8, dtype=half)), x)


@halves
def test_the_largest_weights_do_not_overflow_early(device, half):
    weight = np.full((8, 4), ml_dtypes.finfo(half).max, half)
    assert np.isfinite(linear(device, normal(9, 4) / 64, weight)).all()


@halves
def test_infinities_and_nan_reach_only_their_own_rows_and_columns(device, half):
    x, weight = np.round(normal(10, 12) * 4) + 0.5, normal(9, 12, dtype=half)
    x[1, 3], x[2, 0], x[4, :2], x[5, 7] = np.nan, np.inf, (np.inf, -np.inf), 1e-42
    x[6] = 0
    weight[2, 7], weight[3, 0], weight[5, 1] = -np.inf, 0, np.nan
    result = linear(device, x, weight)
    assert np.isnan(result[1]).all()
    assert np.isinf(result[[0, 3, 5], 2]).all()
    assert np.isfinite(result[np.ix_([0, 3, 5, 6, 7], [0, 1, 3, 4, 6])]).all()


def test_more_rows_than_one_chunk(device):
    linear(device, normal(4099, 3), normal(2, 3, dtype=bfloat16))


@pytest.mark.parametrize(("batch", "rows"), [(3, 9), (3, 1400)], ids=["one chunk", "two chunks"])
def test_a_batch_of_mixed_matmuls(device, batch, rows):
    a, b = normal(batch, rows, 5), normal(batch, 5, 3, dtype=np.float16)
    result = ops.gemm(*(ops.tensor(each, device=device) for each in (a, b)), alpha=-2).numpy()
    a, b = wide(a, b)
    assert_rounded_from(result, -2 * a @ b, dot_slack(2 * abs(a) @ abs(b), 5))


def test_the_workspace_is_bounded_and_holds_no_copy_of_the_weights(device):
    def workspace_bytes(rows, size):
        weight = ops.empty((size, size), ops.bfloat16, device=device)
        x, out = (ops.empty((rows, size), device=device) for _ in range(2))
        with ops.capture() as graph:
            ops.linear(x, weight, out=out)
        return int(graph.explain().split("Arena: ")[1].split()[0])

    library = 33 << 20
    assert workspace_bytes(9, 6144) < 6144 * 6144
    assert workspace_bytes(16384, 2048) < (64 << 20) + library
