"""`chain` and `mlp` in PyTorch."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import torch
from torch.nn import functional

from benchmarks.common.arrays import EPS

Branch: TypeAlias = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


def chain_branch(h: torch.Tensor, w1: torch.Tensor, w2: torch.Tensor) -> torch.Tensor:
    return functional.silu(functional.rms_norm(h, w1.shape, w1, EPS) * w2)


def mlp_branch(h: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.relu(functional.linear(h, weight, bias))


def forward(
    hidden: torch.Tensor, weights: Iterable[Sequence[torch.Tensor]], branch: Branch
) -> torch.Tensor:
    for first, second in weights:
        hidden = hidden + branch(hidden, first, second)
    return hidden
