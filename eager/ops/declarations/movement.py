"""Moving data."""

from generator.schema import DataType, Like, Out, Scalar, Tensor, operator


@operator(forms={"": "input", "To": ...}, elementwise=True)
def cast(input: Tensor, dtype: DataType | None = None, *, out: Out) -> None:
    """Converts to `dtype`, which defaults to `out`'s.

    Floats round to nearest even. A float becomes an integer by truncation and saturates; NaN
    becomes 0. Integers wrap around.
    """


@operator(elementwise=True)
def copy(src: Tensor, non_blocking: bool = False, *, out: Out) -> None:
    """Copies `src`, broadcast to `out`'s shape, in one dtype. `non_blocking` has no effect.

    Row-major tensors of one shape can also be copied between the host and a GPU.
    """


@operator(elementwise=True)
def fill(input: Like, value: Tensor | Scalar, *, out: Out) -> None:
    """Sets all of `out` to `value`, a number or a tensor of one element.

    `input` gives the shape and the dtype, and is not read.
    """


@operator()
def arange(start: Scalar, end: Scalar, step: Scalar = 1, *, out: Out) -> None:
    """The values from `start` up to, but without, `end`.

    The dtype is `out`'s. Allocated, it is int64 for integer arguments and float32 otherwise.
    """


@operator(mixes={"tensors": "dim"})
def cat(tensors: list[Tensor], dim: int = 0, *, out: Out) -> None:
    """Joins tensors of one dtype along `dim`."""


@operator(
    forms={
        "": "input weight",
        "Full": ...,
        "Legacy": "input weight padding_idx scale_grad_by_freq sparse",
    },
    packed=("weight",),
    written_with={"weight": "max_norm"},
    checked=("input",),
    mixes={"input": 0},
)
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
    *,
    out: Out,
) -> None:
    """Gathers the rows of `weight` that the int32 or int64 `input` names.

    `out` may have another float dtype than `weight`. Of the options, only `max_norm` affects
    values: as in PyTorch, selected rows whose norm exceeds it are rescaled, in `weight` too.
    """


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
