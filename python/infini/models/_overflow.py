"""Noticing that float16 activations overflowed, after which any token would be made up."""

from infini import ops

_NO_TOKEN = -1


def mark_overflow(tokens: ops.Tensor, logits: ops.Tensor, dtype: ops.DType) -> None:
    if dtype == ops.float16:
        ops.masked_fill(tokens, ops.isnan(ops.amax(logits, -1)), _NO_TOKEN, out=tokens)


def checked(token: int) -> int:
    if token == _NO_TOKEN:
        raise OverflowError(
            "the model's logits are NaN, since its values do not fit float16; load it with"
            " dtype bfloat16 or float32"
        )
    return token
