"""Gathering."""

from generator.schema import Out, Tensor, operator


@operator(checked=("index",), mixes={"input": "dim", "index": 0})
def index_select(input: Tensor, index: Tensor, dim: int = 0, *, out: Out) -> None:
    """Gathers the slices of `input` along `dim` that the int32 or int64 vector `index` names."""


@operator(checked=("index",), mixes={"input": "dim", "index": "dim"})
def gather(
    input: Tensor, index: Tensor, dim: int = 0, sparse_grad: bool = False, *, out: Out
) -> None:
    """For each element of the int32 or int64 `index`, the one of `input` that it names along `dim`.

    Both have one rank, and along the other axes `index` is no longer than `input`. `sparse_grad`
    has no effect.
    """
