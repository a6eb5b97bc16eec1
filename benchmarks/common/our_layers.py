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


def function(
    layers: Layers, branch: Branch, device: str = "cpu"
) -> Callable[[ops.Tensor], ops.Tensor]:
    weights = [
        [ops.constant(ops.tensor(weight, device=device)) for weight in pair]
        for pair in layers.weights
    ]

    def network(hidden: ops.Tensor) -> ops.Tensor:
        for first, second in weights:
            hidden = hidden + branch(hidden, first, second)
        return hidden

    return network


def record(layers: Layers, branch: Branch, device: str = "cpu") -> tuple[ops.Graph, ops.Tensor]:
    """The network's graph, and its output."""
    x, network = ops.tensor(layers.input, device=device), function(layers, branch, device)
    with ops.capture() as graph:
        out = graph.output(network(x))
    return graph, out
