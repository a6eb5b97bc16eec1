"""Sampling."""

from generator.schema import InOut, Out, Tensor, operator


@operator(mixes={"logits": 1, "temperature": 0, "top_k": 0, "top_p": 0, "state": 1})
def sample(
    logits: Tensor, temperature: Tensor, top_k: Tensor, top_p: Tensor, state: InOut, *, out: Out
) -> None:
    """Draws an int64 token from each row of `softmax(logits / temperature)`, for `[B, V]` logits.

    The float32 `temperature` and `top_p` and the int32 or int64 `top_k` are `[B]`. Tokens rank by
    logit, and equal ones by lower index. If `top_k` is positive, that many stay. Then, if `top_p`
    lies strictly between 0 and 1, the fewest stay that hold that share of what is left. A row gets
    `argmax`'s answer if its temperature is not positive or its maximum is not finite.

    A row of the int64 or uint64 `state` `[B, 2]` is a seed and a counter for Philox4x64-10. Every
    call adds 1 to every counter. A token depends only on its own row of each argument.
    """


# `check_nan` lets the logits fail a call. The trait counts only integers, so `top_k` is a proxy.
@operator(checked=("top_k", "indices"), seeds="seed")
def top_k_top_p_sampling_from_logits(
    logits: Tensor,
    top_k: Tensor,
    top_p: Tensor,
    indices: Tensor | None = None,
    filter_apply_order: str = "top_k_first",
    deterministic: bool = True,
    check_nan: bool = False,
    seed: int | None = None,
    offset: int | None = None,
    *,
    out: Out,
) -> None:
    """Draws int32 tokens as `sample` does at temperature 1, from a `seed` and an `offset`.

    Draw i is from row i of `logits`, or from row `indices[i]`. The int32 or int64 `top_k` and the
    float `top_p` have an entry for each draw. With the order `"joint"`, `top_p` is a share of the
    whole row, and with `"top_k_first"` of what `top_k` leaves. `check_nan` makes NaN in a row that
    is drawn from an error. `deterministic` has no effect.

    The same `seed` and `offset` give the same draws, in every replay too, and a draw depends on its
    place in the batch. Without a `seed` each call picks its own, and cannot be recorded. A recorded
    loop or a batcher needs `sample`, whose state is a tensor.
    """
