"""PyTorch as a second opinion on the references, and on a few results."""

import numpy as np
import pytest

from arrays import assert_same_bits, is_float

from .case import Case, listed
from .cases import (
    BY_NAME,
    CASES,
    convolution,
    group_norm,
    padding,
    pooling,
    resize,
    scatter,
    sorting,
)
from .cases.elementwise import COMPARISONS, OTHER_FUNCTIONS
from .driver import check, map_arrays

pytestmark = pytest.mark.reference


def torch_functions():
    import torch
    from torch.nn import functional

    return {
        "add": torch.add,
        "sub": torch.sub,
        "mul": torch.mul,
        "div": torch.div,
        "relu": torch.relu,
        "silu": functional.silu,
        "tanh": torch.tanh,
        "gelu": functional.gelu,
        "cat": torch.cat,
        "embedding": functional.embedding,
        "linear": functional.linear,
        "matmul": torch.matmul,
        "conv2d": functional.conv2d,
        "gather": lambda input, index, dim=0, **rest: torch.gather(input, dim, index, **rest),
        "rms_norm": lambda input, weight, eps=1e-6: functional.rms_norm(
            input, input.shape[-1:], weight, eps
        ),
        "layer_norm": lambda input, **rest: functional.layer_norm(input, input.shape[-1:], **rest),
        "softmax": lambda input, dim=-1, dtype=None: torch.softmax(input, dim),
        "log_softmax": lambda input, dim=-1, dtype=None: torch.log_softmax(input, dim),
        **{name: getattr(torch, name) for name in ("argmax", "amax", "amin", "cumsum")},
        **{name: getattr(torch, name) for name in (*COMPARISONS, "sum", "mean", "index_select")},
        "where": torch.where,
        "scaled_dot_product_attention": functional.scaled_dot_product_attention,
    }


SHARED_OPERATORS = {
    *("conv2d", "gather", "log_softmax", "amax", "amin", "cumsum"),
    *("add", "sub", "mul", "div", "relu", "silu", "tanh", "gelu", "cat", "embedding", "linear"),
    *("matmul", "rms_norm", "layer_norm", "softmax", "argmax", "scaled_dot_product_attention"),
    *(*COMPARISONS, "where", "sum", "mean", "index_select"),
}
# PyTorch takes no uint8 mask, no mask beside `is_causal`, and no float alpha for integers.
OURS_ALONE = ("byte-mask", "infinite-mask", "whole-float-alpha")
# Without channels, its result has none either.
OURS_ALONE += ("conv2d-no-channels",)
# These name a dtype or depend on one, which the test replaces.
OURS_ALONE += tuple(f"{name}-fraction" for name in COMPARISONS)
OURS_ALONE += tuple(
    f"{name}-{label}" for name in ("sum", "mean") for label in ("widened", "narrowed")
)
OURS_ALONE += ("sum-wraps", "sum-truncates", "where-bytes")


@pytest.mark.parametrize(
    "case",
    [
        case
        for case in CASES
        if case.operator in SHARED_OPERATORS and not case.name.endswith(OURS_ALONE)
    ],
    ids=str,
)
def test_torch_in_float64_meets_our_reference(case):
    import torch

    arguments = case.draw()
    tensors = map_arrays(
        arguments,
        lambda _, array: torch.tensor(array.astype(np.float64) if is_float(array.dtype) else array),
    )
    if case.operator == "index_select":
        tensors.setdefault("dim", 0)
    expected = case.expect(arguments)["out"]
    if expected.slack is not None:
        # PyTorch's gelu cancels in its negative tail, even in float64.
        expected = expected._replace(slack=expected.slack + 8 * np.finfo(np.float64).eps)
    expected.verify(torch_functions()[case.operator](**tensors).numpy().astype(expected.dtype))


def test_silu_and_mul_is_within_1e_7_of_torch_on_the_unit_interval(device, instruction_set):
    import torch

    values = np.random.default_rng(0).random((16, 5632), np.float32)
    result = check(Case("silu_and_mul", input=listed(values)), device)["out"]
    gate, other = torch.tensor(values).chunk(2, -1)
    expected = torch.nn.functional.silu(gate) * other
    np.testing.assert_allclose(result, expected.numpy(), rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrowing_gives_torch_bits(dtype, device, instruction_set):
    import torch

    case = BY_NAME[f"cast-to-{dtype}"]
    expected = torch.tensor(case.draw()["input"]).to(getattr(torch, dtype)).view(torch.int16)
    assert_same_bits(check(case, device)["out"].view(np.int16), expected.numpy())


@pytest.mark.parametrize("case", [case for case in OTHER_FUNCTIONS if not case.out_has], ids=str)
def test_torch_meets_our_elementwise_reference(case):
    import torch
    from torch.nn import functional

    function = {
        "special_round": torch.special.round,
        "spherical_bessel_j0": lambda input: torch.special.spherical_bessel_j0(input),
        "log_sigmoid": functional.logsigmoid,
        "hardsigmoid": functional.hardsigmoid,
        "hardswish": functional.hardswish,
        "swiglu": lambda input, gate: input * functional.silu(gate),
        "masked_fill": lambda input, mask, value: torch.masked_fill(input, mask.bool(), value),
        "clamp": lambda input, **bounds: input.clamp(
            **{name: torch.as_tensor(bound, dtype=input.dtype) for name, bound in bounds.items()}
        ),
    }.get(case.operator) or getattr(torch, case.operator)
    arguments = case.draw()
    tensors = map_arrays(
        arguments,
        lambda _, array: torch.tensor(array.astype(np.float64) if is_float(array.dtype) else array),
    )
    expected = case.expect(arguments)["out"]
    expected.verify(function(**tensors).numpy().astype(expected.dtype))


@pytest.mark.parametrize("case", [case for case in CASES if case.operator == "topk"], ids=str)
def test_torch_ranks_as_our_reference_does(case):
    import torch

    arguments = case.draw() | {"sorted": True}
    expected = case.expect(arguments)
    values, _ = torch.topk(**arguments | {"input": torch.tensor(arguments["input"])})
    # PyTorch breaks ties as it likes, so only its values are compared.
    np.testing.assert_array_equal(values.numpy(), expected["values"].values)


def torch_resize(input, size=None, scale_factor=None, mode="nearest", **options):
    import torch

    dims = input.ndim - 2
    scales = [options.get(f"scale_{axis}", scale_factor) for axis in "dhw"[-dims:]]
    size = size or [int(n * scale) for n, scale in zip(input.shape[2:], scales, strict=True)]
    size = list(size) * (dims // len(size))
    if mode.startswith("nearest"):
        name = "upsample_nearest" if mode == "nearest" else "_upsample_nearest_exact"
        # In float64 it would find the neighbours in float64 too.
        return getattr(torch.ops.aten, f"{name}{dims}d")(input.float(), size, *scales)
    name = f"upsample_{mode}{dims}d"
    function = getattr(torch.ops.aten, f"_{name}_aa" if options.get("antialias") else name)
    return function(input, size, options.get("align_corners", False), *scales)


def torch_function(operator):
    """Takes our keywords, for an operator on images, a scatter or a sort."""
    import torch
    from torch.nn import functional

    def convolution(input, weight, bias=None, transposed=False, **options):
        name = f"conv{'_transpose' * transposed}{weight.ndim - 2}d"
        return getattr(functional, name)(input, weight, bias, **options)

    def scatter(input, index, src, dim):
        return torch.scatter(input, dim, index.long(), src)

    def index_copy(input, index, source, dim):
        return torch.index_copy(input, dim, index.long(), source)

    def avg_pool1d(input, kernel_size, stride=None, padding=(0,), **options):
        # Only in two dimensions does it take `divisor_override`.
        window = (1, *kernel_size), stride and (1, *stride), (0, *padding)
        return functional.avg_pool2d(input[..., None, :], *window, **options)[..., 0, :]

    def adaptive(input, output_size):
        size = output_size * (int(operator[-2]) // len(output_size))
        return getattr(functional, operator)(input, size, *[True] * ("max" in operator))

    special = {
        **{each.__name__: each for each in (convolution, scatter, index_copy, avg_pool1d)},
        "resize": torch_resize,
        "sort": lambda **options: torch.sort(**options | {"stable": True}),
        "argsort": lambda **options: torch.argsort(**options | {"stable": True}),
    }
    if operator.startswith("adaptive"):
        return adaptive
    return special.get(operator) or getattr(functional, operator, None) or getattr(torch, operator)


@pytest.mark.parametrize(
    "case",
    [
        case
        for module in (convolution, group_norm, padding, pooling, resize, scatter, sorting)
        for case in module.CASES
        if case.operator != "conv2d" and not case.name.endswith("no-channels")
    ],
    ids=str,
)
def test_torch_meets_our_reference_for_images_scatters_and_sorts(case):
    import torch

    arguments = map_arrays(
        case.draw(), lambda _, array: array.astype(np.float64) if is_float(array.dtype) else array
    )
    tensors = map_arrays(arguments, lambda _, array: torch.tensor(array))
    results = torch_function(case.operator)(**tensors)
    results = results if isinstance(results, tuple) else [results]
    for result, expected in zip(results, case.expect(arguments).values(), strict=True):
        assert result.shape == np.shape(expected.values)
        np.testing.assert_allclose(result.numpy(), expected.values, rtol=1e-10, atol=1e-10)
