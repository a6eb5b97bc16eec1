"""`chain` and `mlp` in this library."""

from collections.abc import Callable
from typing import TypeAlias

from benchmarks.common.layers import Layers
from infini import ops

Branch: TypeAlias = Callable[[ops.Tensor, ops.Tensor, ops.Tensor], ops.Tensor]


def chain_branch(h: ops.Tensor, w1: ops.Tensor, w2: ops.Tensor) -> ops.Tensor:
    return ops.silu(ops.rms_norm(h, w1) * w2)


def mlp_branch(h: ops.Tensor, weight: ops.Tensor, bias: ops.Tensor) -> ops.Tensor:
    return ops.relu(ops.linear(h, weight, bias))


def record(layers: Layers, branch: Branch, device: str = "cpu") -> tuple[ops.Graph, ops.Tensor]:
    """The network's graph, and its output."""
    x = ops.tensor(layers.input, device=device)
    weights = [
        [ops.constant(ops.tensor(weight, device=device)) for weight in pair]
        for pair in layers.weights
    ]
    with ops.capture() as graph:
        hidden = x
        for first, second in weights:
            hidden = hidden + branch(hidden, first, second)
        out = graph.output(hidden)
    return graph, out
