"""Where a number is rounded, what overflows, and odd ranks: bitwise equal to eager PyTorch."""

import pytest
import torch
from torch.testing import assert_close

from infini.torch import FallbackWarning

pytestmark = pytest.mark.reference


def half(*values):
    return torch.tensor(values, dtype=torch.float16)


def bfloat(*values):
    return torch.tensor(values, dtype=torch.bfloat16)


HUNDREDS = torch.full((8, 8), 100, dtype=torch.float16)

CASES = {
    "a large factor": (lambda x, y: x * y, half(1e-3, 0), torch.tensor(1e5)),
    "a large number": (lambda x: x * 1e5, half(1e-3, 0)),
    "a large count": (lambda x, mask: x / mask.sum(), half(35000, 7), torch.ones(70_000) > 0),
    "a large size": (lambda x, y: x / y.shape[0], half(35000, 7), torch.ones(70_000)),
    "remainder": (lambda x: x % 0.1, bfloat(7, -7)),
    "fmod": (lambda x: x.fmod(0.1), bfloat(7, -7)),
    "difference": (lambda x: x - 0.3, bfloat(0.3, 1)),
    "difference from a number": (lambda x: 0.3 - x, bfloat(0.3, 1)),
    "comparison": (lambda x: (x == 0.3, x > 0.3), bfloat(0.3, 1)),
    "addmm's alpha": (lambda x: torch.addmm(x, x, x, beta=0, alpha=0.01), HUNDREDS),
    "addmm's beta": (lambda x: torch.addmm(x, x, x, beta=-790), HUNDREDS),
    "baddbmm's alpha": (lambda x: torch.baddbmm(x, x, x, alpha=0.01), HUNDREDS[None]),
    "a number that wraps": (lambda x: x + 200, torch.tensor([1, -100], dtype=torch.int8)),
    "bounds that do not": (lambda x: x.clamp(-1, 300), torch.tensor([0, 99], dtype=torch.uint8)),
    "the edges of bins": (lambda x: torch.histc(x, 7, -0.3, 0.4), torch.arange(-100, 101) / 100),
    "flip of rank 0": (lambda x: x.flip(0) + 1, torch.tensor(2.0)),
}


@pytest.mark.parametrize("name", CASES)
def test_it_gives_pytorch_s_result(name):
    function, *inputs = CASES[name]
    fast = torch.compile(function, backend="infiniops", fullgraph=True, options={"strict": True})
    assert_close(fast(*inputs), function(*inputs), rtol=0, atol=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + torch.linspace(-3, 4.5, 6, dtype=torch.int32),
        lambda x: (x * 2)[1:].slice_scatter(x[:1], 0, 0, 1).as_strided((2, 2), (1, 2), 7) + 1,
    ],
    ids=["linspace of integers", "an offset into a result that has one"],
)
def test_what_would_differ_is_left_to_pytorch(function):
    x = torch.randn(4, 6)
    with pytest.warns(FallbackWarning):
        assert torch.equal(torch.compile(function, backend="infiniops")(x), function(x))
