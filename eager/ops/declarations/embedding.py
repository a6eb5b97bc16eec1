"""Embedding."""

from generator.schema import Out, Tensor, operator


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
