"""Comparing and choosing."""

from generator.schema import Out, Scalar, Tensor, operator


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def eq(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input == other`, broadcast, as bool. False where either is NaN."""


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def ne(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input != other`, broadcast, as bool. True where either is NaN."""


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def lt(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input < other`, broadcast, as bool. False where either is NaN."""


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def le(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input <= other`, broadcast, as bool. False where either is NaN."""


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def gt(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input > other`, broadcast, as bool. False where either is NaN."""


@operator(in_place=("input", "other"), family="comparison", mixes={"input": 0, "other": 0})
def ge(input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input >= other`, broadcast, as bool. False where either is NaN."""


@operator(
    in_place=("condition", "input", "other"),
    mixes=dict.fromkeys(("condition", "input", "other"), 0),
)
def where(condition: Tensor, input: Tensor, other: Tensor | Scalar, *, out: Out) -> None:
    """`input` where the bool or uint8 `condition` is true, and else `other`, all broadcast."""
