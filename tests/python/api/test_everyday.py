"""The functions and methods that are composed in Python, against NumPy, on every path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from arrays import ALL_DTYPES, INTEGERS, NARROW_FLOATS, epsilon, name_of
from infini import ops

# Ours, and NumPy's if it is written differently. `x` is [batch, seq, 4]; `i` and `mask` too.
_CALLS = """
    x.sum(); x.sum(1); x.sum(axis=(0, -1), keepdims=True); x.mean(); x.mean(axis=-1); x.max()
    x.min(axis=1); x.argmax(1); x.argmin(); x.argmin(-1); i.argmin(axis=1); x.cumsum(1)
    x.var(ddof=0); x.var(1, correction=0, keepdim=True) | x.var(1, keepdims=True)
    x.var(-1) | x.var(-1, ddof=1); x.std((1, 2)) | x.std((1, 2), ddof=1); x.round()
    x.argsort(axis=1); x.sort(0)[0] | np.sort(x, 0)
    mask.any(); mask.all(); mask.any(1); i.all(-1); x.any(axis=(1, 2), keepdims=True); ~mask; ~i
    x.abs().sqrt() | np.sqrt(abs(x)); x.exp().log().tanh() | np.tanh(x); x.relu() | x.clip(0)
    x.clamp(max=0.5) | x.clip(None, 0.5); x.masked_fill(mask, 2) | np.where(mask, 2, x)
    np.where(mask, 0, x); np.where(mask, x, -1.5); np.where(mask, x, -x); np.where(mask, 1, 0)
    np.where(mask, 1, 0.5) | np.where(mask, 1, 0.5).astype("f"); np.where(mask, False, True)
    np.where(mask, x.shape[1], i); np.maximum(x, 0); np.maximum(0, x); np.minimum(i, x.shape[1])
    np.minimum(x, -x); np.zeros_like(i); np.ones_like(x); np.full_like(x, 7, "int8")
    np.ones(x.shape, "float32", x.device); x.unsqueeze(1) | x[:, None]
    x.unsqueeze(-1) | x[..., None]; x[..., :1].squeeze(-1); x.squeeze(2) | x; x.flatten()
    x.flatten(1) | x.reshape(len(x), -1); x.flatten(0, -2) | x.reshape(-1, 4); np.flip(x, 1)
    np.flip(x); np.stack([x, -x]); np.stack((i, i * 2, i * 3), -1); np.stack([mask], 2)
    x.split(3, -1)[1] | x[..., 3:]; x.split([1, 0, 3], 2)[2] | x[..., 1:]
    x.split([x.shape[1] - 1, 1], 1)[1] | x[:, -1:]; x.chunk(3, 2)[1] | x[..., 2:]
    x.unbind(-1)[3] | x[..., 3]; np.tile(x, 2); np.tile(i, (2, 1, 3, 1)); np.tile(x, (0, 1))
    x.repeat_interleave(2, 1) | x.repeat(2, 1); i.repeat_interleave(3) | i.repeat(3)
    np.roll(x, 2, 1); np.roll(x, (-7, 1), (1, 2)); np.roll(i, 5); np.tril(x); np.triu(i, 1)
    x.var(unbiased=False) | x.var(); x.std(2, unbiased=True) | x.std(2, ddof=1)
    x.flip(axis=1) | x[:, ::-1]; x.flip(0, 2) | x[::-1, :, ::-1]
    x.roll(1, axis=1) | np.roll(x, 1, 1); x.tile(2, 1) | np.tile(x, (2, 1))
    np.tril(mask, -1); np.triu(x, x.shape[1] - 4)
    ops.batch_norm(x.transpose(), x[0, 0], abs(x[0, 0]), bias=x[0, 0], eps=1) | norm(x)
"""
CALLS = [call.strip() for call in _CALLS.replace("\n", ";").split(";") if call.strip()]
SHAPES = [(3, 5), (1, 1), (2, 9), (7, 2)]


def norm(x):
    return ((x - x[0, 0]) / np.sqrt(abs(x[0, 0]) + 1) + x[0, 0]).swapaxes(1, 2)


def arrays(*shape):
    rng = np.random.default_rng(shape)
    i = rng.integers(-3, 4, (*shape, 4))
    return rng.standard_normal(i.shape, np.float32), i, i > 0


def ours(call):
    return eval(f"lambda x, i, mask: {call.split(' | ')[0]}", {"np": ops, "ops": ops})


def assert_as_numpy(call, result, inputs):
    theirs = call.split(" | ")[-1].replace(", x.device", "")
    expected = np.asarray(eval(f"lambda x, i, mask: {theirs}")(*inputs))
    assert_allclose(result.numpy(), expected, 1e-5, 1e-5, strict=True)


@pytest.mark.parametrize("call", CALLS)
def test_eagerly_and_compiled(call, device):
    compiled = ops.compile(ours(call))
    for shape in [(3, 5), (3, 5), (1, 5), (6, 5)]:
        inputs = arrays(*shape)
        tensors = [ops.tensor(each, device=device) for each in inputs]
        assert_as_numpy(call, ours(call)(*tensors), inputs)
        assert_as_numpy(call, compiled(*tensors), inputs)
    assert not compiled.explain(*tensors).startswith("Runs eagerly")
    assert compiled.cache_info().hits > 0


@pytest.mark.parametrize("call", CALLS)
def test_one_recording_for_all_sizes(call, device):
    with ops.capture() as graph:
        shape = "batch", graph.extent("seq", min=1), 4
        kinds = {"x": ops.float32, "i": ops.int64, "mask": ops.bool}
        result = ours(call)(*(graph.input(name, shape, kinds[name], device) for name in kinds))
        graph.output(result.clone(), "y")
    for shape in SHAPES:
        inputs = arrays(*shape)
        assert_as_numpy(call, graph.run(*inputs)["y"], inputs)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("x.unsqueeze(4)", IndexError, "unsqueeze: axis 4 is out of range"),
        ("x.squeeze(-4)", IndexError, "squeeze: axis -4"),
        ("x.flatten(2, 1)", ValueError, "start_dim 2 comes after"),
        ("x.flip((0, -3))", ValueError, "an axis twice"),
        ("x.split([1, 1])", ValueError, "must add up to 3"),
        ("x.split([4, -1])", ValueError, "negative"),
        ("x.split(0)", ValueError, "at least 1"),
        ("x.chunk(0)", ValueError, "at least 1"),
        ("x.unbind(3)", IndexError, "unbind"),
        ("ops.stack([])", ValueError, "one or more"),
        ("ops.stack([x, x[0]])", ValueError, "one shape"),
        ("ops.stack([x, x[1:]])", ValueError, "shape"),
        ("x.tile(-1)", ValueError, "negative"),
        ("x.roll((1, 2), 0)", ValueError, "one for each"),
        ("x[0, 0].tril()", ValueError, "at least 2 axes"),
        ("~x", ValueError, "integer or bool"),
        ("i.var()", ValueError, "var: input has dtype"),
        ("x.std(3)", IndexError, "std: axis 3"),
        ("x[:0].argmin()", ValueError, "empty"),
        ("x.max(1)", TypeError, r"use amax\(dim\)"),
        ("x.min(dim=1, keepdim=True)", TypeError, r"use amin\(dim\)"),
        ("x.max(keepdim=True)", TypeError, "takes axis and keepdims"),
        ("x.var(False)", TypeError, "write unbiased=False"),
        ("x.std(unbiased=True, ddof=1)", TypeError, "not both"),
        ("x.any(True)", TypeError, "not a bool"),
        ("x.argmin(True)", TypeError, "not a bool"),
        ("x.repeat_interleave(2, False)", TypeError, "not a bool"),
        ("x.repeat_interleave([1, 2, 1], 0)", TypeError, "one integer"),
        ("x.sum(dim=0, axis=1)", TypeError, "mean the same"),
        ("ops.maximum(1, 2)", TypeError, "must be a tensor"),
        ("ops.maximum(i, 0.5)", ValueError, "0.5"),
    ],
)
def test_a_mistake_is_named(call, error, message, device):
    with pytest.raises(error, match=message):
        ours(call)(*(ops.tensor(each, device=device) for each in arrays(3, 5)))


def test_an_axis_that_may_be_1_cannot_be_squeezed_in_a_recording():
    with pytest.raises(TypeError, match="batch"), ops.capture() as graph:
        graph.input("x", ("batch", 4)).squeeze()
    compiled = ops.compile(lambda x: x.squeeze() + 1)
    assert [compiled(ops.zeros((n, 4))).shape for n in (2, 3, 1)] == [(2, 4), (3, 4), (4,)]


def test_a_compiled_function_serves_every_batch_with_one_recording():
    compiled = ops.compile(lambda x: ops.stack([x.var(1), ops.maximum(x, 0).flatten(1).sum(1)], 1))
    for batch in range(2, 12):
        compiled(ops.ones((batch, 4)))
    assert compiled.cache_info().misses <= 2


@pytest.mark.parametrize("dtype", [*INTEGERS, np.bool_], ids=name_of)
def test_the_extremes_of_integers(dtype, device):
    limits = (0, 1) if dtype is np.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    array = np.array([limits[1], 1, limits[0], 0, limits[0]], dtype)
    x = ops.tensor(array, device=device)
    assert_array_equal((~x).numpy(), ~array, strict=True)
    assert x.argmin().item() == array.argmin()


@pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=name_of)
def test_nan_and_large_values(dtype, device):
    x = ops.tensor(np.array([3, np.nan, -1, np.nan], dtype), device=device)
    assert x.argmin().item() == 1
    assert_array_equal(ops.maximum(x, 0).tolist(), [3, np.nan, 0, np.nan])
    assert ops.tril(x.reshape(2, 2)).tolist()[0] == [3, 0]
    spread = ops.tensor(np.array([1024, -1024], dtype), device=device).std(correction=0)
    assert spread.item() == pytest.approx(1024, epsilon(dtype))


@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=name_of)
def test_empty_tensors_and_rank_0(dtype, device):
    empty, one = ops.zeros((0, 3), dtype, device), ops.ones((), dtype, device)
    assert (empty.any().item(), empty.all().item(), one.all().item()) == (False, True, True)
    assert [x.shape for x in (empty.roll(1, 0), empty.flatten(), *empty.split(2))] == [
        *[(0, 3), (0,), (0, 3)]
    ]
    assert [x.shape for x in (one.flatten(), one.squeeze(0), one.flip(), one.tile(2))] == [
        *[(1,), (), (), (2,)]
    ]


def test_views_share_memory_and_the_others_do_not(device):
    x = ops.zeros((1, 4), device=device)
    for copy in (x.tile(1), x.repeat_interleave(1, 0), x.roll(0, 1), ops.stack([x]), x.tril(9)):
        copy[...] = 9
    x.squeeze().flip().unsqueeze(0).flatten().chunk(2)[0][...] = 1
    assert x.tolist() == [[0, 0, 1, 1]]


def test_a_given_output_takes_numbers_too(device):
    mask, out = ops.tensor([True, False], device=device), ops.zeros(2, ops.int8, device)
    assert ops.where(mask, 3, -4, out) is None and out.tolist() == [3, -4]
    assert ops.maximum(out, 0, out=out) is None and out.tolist() == [3, 0]
    assert ops.where(mask, 7, out, out) is None and out.tolist() == [7, 0]


def test_numpy_s_functions_keep_their_own_meaning():
    array = arrays(3, 1)[0]
    x = ops.tensor(array)
    for function in (np.var, np.std, np.mean, np.squeeze, np.cumsum, np.argmin, np.ravel):
        assert type(function(x)) is type(function(array))
        assert_array_equal(function(x), function(array), strict=True)
    assert_array_equal(np.concatenate([x, array]), np.concatenate([array, array]))


def test_another_class_still_overrides_numpy_s_functions():
    class Lazy:
        def __array_function__(self, function, types, args, kwargs):
            return function.__name__

    assert np.concatenate([ops.zeros(2), Lazy()]) == "concatenate"


def test_importing_everything_keeps_python_s_any_and_all():
    names = {}
    exec("from infini.ops import *", names)
    assert "stack" in names and not names.keys() & {"any", "all"}
    compiled, x = ops.compile(lambda x: ops.any(x) & ~ops.all(x)), ops.tensor([0, 1])
    assert compiled(x).item() and not compiled.explain(x).startswith("Runs eagerly")
