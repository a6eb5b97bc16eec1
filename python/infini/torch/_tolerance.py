"""Telling a wrong result from one that was only rounded in another way."""

import math
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode


def distance(result: torch.Tensor, expected: torch.Tensor, tolerance: float = 0) -> float:
    """The largest difference, among those beyond a relative tolerance. An expected NaN is none."""
    counts = (result != expected) & ~expected.isnan()
    result, expected = result.double(), expected.double()
    sizes = expected.abs().nan_to_num(posinf=0)
    differences = (result - expected).abs().nan_to_num(nan=math.inf, posinf=math.inf)
    counts &= differences >= tolerance * (sizes + sizes.median())
    return float(differences[counts].max()) if counts.any() else 0.0


def excess(result: torch.Tensor, expected: torch.Tensor) -> float:
    """As `distance`, with the tolerance that any few operators need."""
    is_float = expected.is_floating_point()
    return distance(result, expected, 4 * _noise_level(expected.dtype) if is_float else 0)


def _noise_level(dtype: torch.dtype) -> float:
    """A few times what rounding does. Long sums in float32 round at every step."""
    return max(float(torch.finfo(dtype).eps), 2**-16)


class RoundingNoise(TorchDispatchMode):  # type: ignore[misc]
    """Perturbs each operator's inputs. How far the results then move shows what rounding can do."""

    def __init__(self, random: torch.Generator) -> None:
        super().__init__()
        self._random = random

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not op.is_view and not op._schema.is_mutable:
            args = pytree.tree_map_only(torch.Tensor, self._perturbed, args)
        if op is torch.ops.aten.topk.default:
            return _topk_with_ties_in_order(*args)
        return op(*args, **(kwargs or {}))

    def _perturbed(self, x: torch.Tensor) -> torch.Tensor:
        if not x.is_floating_point():
            return x
        noise = torch.empty_like(x).normal_(0, _noise_level(x.dtype), generator=self._random)
        # Whole numbers are likely exact: masks, counts and positions.
        return torch.where(x == x.round(), x, x + x * noise)


def _topk_with_ties_in_order(
    x: torch.Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[torch.Tensor, ...]:
    """As ours has them. PyTorch promises no order."""
    return tuple(
        each.narrow(dim, 0, k) for each in x.sort(stable=True, dim=dim, descending=largest)
    )
