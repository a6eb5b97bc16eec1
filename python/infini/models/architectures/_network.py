"""The decoder interface, and the layers that architectures share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from infini import ops
from infini.models.architectures._kv_cache import Batch, KVCache
from infini.models.architectures._tensor_parallel import TensorParallel
from infini.models.loading._weights import Weights, stored_bytes

MAX_LAYERS = 1 << 12

# For `ops.gelu`, by the activation's name in a config.
GELU_APPROXIMATIONS = {
    "gelu_new": "tanh",
    "gelu_fast": "tanh",
    "gelu_pytorch_tanh": "tanh",
    "gelu": "none",
}


@dataclass(frozen=True)
class Dimensions:
    vocab_size: int
    context_length: int
    hidden_size: int
    intermediate_size: int
    num_layers: int
    num_heads: int
    num_kv_heads: int
    head_size: int


def chosen_context(wish: int | None, default: int, longest: int) -> int:
    """`wish` is the `context_length` of `load`."""
    if wish is not None and wish > longest:
        raise ValueError(f"context_length is {wish}, but the model takes at most {longest} tokens")
    return wish or default


class Network(Protocol):
    """Holds only constants, so that sessions and threads can share it."""

    dimensions: Dimensions  # With this rank's heads.
    device: ops.DeviceLike
    tp: TensorParallel
    step_weight_bytes: int

    def position_table(self, length: int) -> ops.Tensor:
        """What the network looks up by position, for at least the first `length`."""

    def hidden_states(
        self, batch: Batch, caches: Sequence[KVCache], position_table: ops.Tensor
    ) -> ops.Tensor:
        """Runs the layers, which fill `caches`. Returns `[T, width]`."""

    def logits(self, hidden: ops.Tensor) -> ops.Tensor:
        """Runs the final norm and the LM head, in float32: 16-bit logits would often tie."""


@dataclass(frozen=True)
class Linear:
    weight: ops.Tensor
    bias: ops.Tensor | None

    def __call__(self, x: ops.Tensor) -> ops.Tensor:
        return ops.linear(x, self.weight, self.bias)


class LayerNorm:
    def __init__(self, weights: Weights, name: str, width: int, eps: float) -> None:
        self.weight = weights.take(f"{name}.weight", width)
        self.bias = weights.take(f"{name}.bias", width)
        self.eps = eps

    def __call__(self, x: ops.Tensor) -> ops.Tensor:
        return ops.layer_norm(x, self.weight, self.bias, self.eps)


class Vocabulary:
    """The token embedding and the LM head, which are one constant if tied."""

    def __init__(self, weights: Weights, name: str, dimensions: Dimensions, tied: bool) -> None:
        shape = dimensions.vocab_size, dimensions.hidden_size
        if tied:
            self.embedding = weights.vocabulary(weights.fetch_tied(name, "lm_head.weight", *shape))
            self.head = self.embedding
        else:
            self.embedding = weights.vocabulary(weights.fetch(name, *shape))
            self.head = weights.vocabulary(weights.fetch("lm_head.weight", *shape))
        self.lookup_only_bytes = 0 if tied else stored_bytes(self.embedding)


def look_up(indices: ops.Tensor, table: ops.Tensor, dtype: ops.DType) -> ops.Tensor:
    """Rows of `table`, as `dtype`."""
    rows = ops.empty((*indices.shape, table.shape[1]), dtype, device=indices.device)
    ops.embedding(indices, table, out=rows)
    return rows
