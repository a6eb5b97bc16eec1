"""Convolution."""

from generator.schema import Out, Tensor, operator


@operator(mixes={"input": 3})
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: list[int] = [1, 1],  # noqa: B006
    padding: list[int] | str = [0, 0],  # noqa: B006
    dilation: list[int] = [1, 1],  # noqa: B006
    groups: int = 1,
    *,
    out: Out,
) -> None:
    """PyTorch's convolution of `[N, C, H, W]` or `[C, H, W]` with a `[K, C / groups, R, S]` weight.

    `stride`, `padding` and `dilation` hold a number below 2^31 for each axis, or one for both.
    `padding` may also be `"valid"`, for none, or `"same"`, which needs a stride of 1 and puts an
    odd zero at the end. `bias` is `[K]`. Dtypes as in `linear`. On the CPU, an image's result is
    bitwise independent of the rest of the batch and of any layout.
    """
