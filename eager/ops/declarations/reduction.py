"""Reductions and rankings."""

from generator.schema import DataType, Out, Tensor, operator


@operator(family="reduction", mixes={"input": "dim"})
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Out) -> None:
    """The int64 index of the first NaN, or else the first maximum, along `dim` or over all."""


@operator(family="reduction", mixes={"input": "dim"})
def sum(
    input: Tensor,
    dim: list[int] | None = None,
    keepdim: bool = False,
    dtype: DataType | None = None,
    *,
    out: Out,
) -> None:
    """The sum over the axes in `dim`, or over all if it names none.

    `input` is first converted to `dtype`, which defaults to its own for floats and else to int64.
    Floats are added in float64 and rounded once; integers wrap around. Zeros at the end of a
    reduced axis do not change a result's bits.
    """


@operator(forms={"": ..., "All": "input dtype"}, family="reduction", mixes={"input": "dim"})
def mean(
    input: Tensor,
    dim: list[int] | None = None,
    keepdim: bool = False,
    dtype: DataType | None = None,
    *,
    out: Out,
) -> None:
    """`sum`, divided by the number of terms before it is rounded. Integers need a float `dtype`."""


@operator(family="reduction", mixes={"input": "dim"})
def amax(input: Tensor, dim: list[int] | None = None, keepdim: bool = False, *, out: Out) -> None:
    """The maximum over the axes in `dim`, or over all if it names none. Any NaN gives NaN."""


@operator(family="reduction", mixes={"input": "dim"})
def amin(input: Tensor, dim: list[int] | None = None, keepdim: bool = False, *, out: Out) -> None:
    """The minimum over the axes in `dim`, or over all if it names none. Any NaN gives NaN."""


@operator(in_place=("input",), mixes={"input": "dim"})
def cumsum(input: Tensor, dim: int, dtype: DataType | None = None, *, out: Out) -> None:
    """The running sums along `dim`, with the dtypes and the rounding of `sum`."""


@operator(mixes={"input": "dim"})
def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    values: Out,
    indices: Out,
) -> None:
    """The `k` largest or smallest elements along `dim`, and their int64 indices.

    They are in order whatever `sorted` says. NaN is the largest, and a tie goes to the lower index.
    """


@operator()
def topk_softmax(
    gating_output: Tensor,
    bias: Tensor | None,
    is_padding: Tensor | None,
    renormalize: bool,
    *,
    topk_weights: Out,
    topk_indices: Out,
    token_expert_indices: Out,
) -> None:
    """Routes each of T tokens to k of E experts, by a float32 softmax of `gating_output` `[T, E]`.

    The results are `[T, k]`, and must be given, since their shape tells k. Experts rank by weight
    plus the float32 `bias` `[E]`, and equal ones by lower index. `renormalize` makes a token's
    weights sum to 1. `topk_indices` are int32, uint32 or int64, with all bits set where
    `is_padding` `[T]` is true. The int32 `token_expert_indices[t, j]` is `j * T + t`.
    """
