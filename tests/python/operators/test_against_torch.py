"""PyTorch as a second opinion on the references, and on a few results."""

import numpy as np
import pytest

from arrays import assert_same_bits, is_float

from .case import Case, listed
from .cases import BY_NAME, CASES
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
