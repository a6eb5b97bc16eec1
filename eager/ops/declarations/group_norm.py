"""Group normalisation."""

from generator.schema import Out, Tensor, operator


@operator(in_place=("input",), mixes={"input": "all_but_first"})
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    out: Out,
) -> None:
    """Normalises each of `num_groups` groups of channels, in each sample of `[N, C, ...]`.

    The result is `(input - mean) / sqrt(variance + eps) * weight + bias`, with `weight` and `bias`
    of shape `[C]`. With C groups it is an instance norm.
    """
