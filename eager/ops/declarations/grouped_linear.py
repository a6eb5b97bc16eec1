"""Mixtures of experts."""

from generator.schema import Out, Tensor, operator


@operator(packed=("weight",), checked=("indices",), mixes={"input": 1, "indices": 0})
def grouped_linear(input: Tensor, weight: Tensor, indices: Tensor, *, out: Out) -> None:
    """`linear`, where each row takes the one of the experts `weight`, `[E, N, K]`, that it names.

    `indices` is int32 or int64, and `out` has its shape and then N. `input`, `[..., K]`, has one
    axis more, and its rows broadcast: `[T, 1, K]` goes to the k experts of `[T, k]`. Dtypes as in
    `linear`.
    """
