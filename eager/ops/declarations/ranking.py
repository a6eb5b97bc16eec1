"""Top-k."""

from generator.schema import Out, Tensor, operator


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
