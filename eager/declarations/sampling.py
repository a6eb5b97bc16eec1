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
