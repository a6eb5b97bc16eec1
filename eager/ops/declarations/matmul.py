"""Matrix products."""

from generator.schema import Out, Tensor, operator


@operator(packed=("weight",), family="product", mixes={"input": 1})
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Out) -> None:
    """`input @ weight.T + bias`, with `weight` `[N, K]` and `bias` `[N]`.

    The operands may mix float32, float16 and bfloat16. Sums are float32; `out` has `input`'s dtype.
    """


@operator(packed=("other",), family="product", mixes={"input": 1, "other": 2})
def matmul(input: Tensor, other: Tensor, *, out: Out) -> None:
    """The matrix product, with NumPy's rules for vectors and batch axes. Dtypes as in `linear`."""


@operator(forms={"": "a b", "Full": ...}, packed=("b",), family="product", mixes={"a": 0, "b": 2})
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    trans_a: bool | None = None,
    trans_b: bool | None = None,
    *,
    y: Out,
) -> None:
    """`alpha * a @ b` for matrices, or batches of them, each optionally transposed.

    `c` must be absent, so `beta` has no effect and `y` is not read. Dtypes as in `linear`.
    """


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
    odd zero at the end. `bias` is `[K]`. Dtypes as in `linear`. On the CPU, an image's bits depend
    neither on the rest of the batch nor on any layout.
    """
