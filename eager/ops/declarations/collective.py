"""Collectives."""

from generator.schema import Out, Tensor, operator


@operator(family="collective", in_place=("input",), mixes={"input": 0})
def all_reduce(input: Tensor, reduction: str = "sum", *, out: Out) -> None:
    """Gives each [rank](processes.md) the `"sum"`, `"prod"`, `"min"` or `"max"` of all inputs.

    It takes floats, int32 and int64. Floats of 16 bits are combined in float32. Whether `"min"` and
    `"max"` keep a NaN is up to the engine.
    """


@operator(family="collective", mixes={"input": "dim"})
def all_gather(input: Tensor, dim: int = 0, *, out: Out) -> None:
    """Gives each [rank](processes.md) all ranks' inputs, joined along `dim` in order of rank."""


@operator(family="collective", in_place=("input",), mixes={"input": 0})
def broadcast(input: Tensor, root: int = 0, *, out: Out) -> None:
    """Gives each [rank](processes.md) the input of the rank `root`."""
