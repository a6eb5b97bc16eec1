"""The named extents of an export, and the sizes for which its trace holds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import sympy
from torch.utils._sympy.functions import Max, Min

import torch
from infini import ops

# For each input, the names of its leading axes. None leaves an axis as it is.
Axes: TypeAlias = Mapping[str, Sequence[str | None]]

# A capture's own examples of an extent lie in this range.
_USUAL_EXAMPLES = sympy.Interval(11, 100)


def with_plural_sizes(inputs: Mapping[str, Any], axes: Axes) -> dict[str, Any]:
    """The inputs, repeated along each named axis of size 1, which tracing would take for fixed."""
    examples = dict(inputs)
    sizes: dict[str, int] = {}
    for name, extents in axes.items():
        tensor = inputs.get(name)
        if not isinstance(tensor, torch.Tensor):
            raise ValueError(f"axes names '{name}', which is no tensor of the example inputs")
        if isinstance(extents, str) or len(extents) > tensor.ndim:
            raise ValueError(f"axes gives {extents!r} for {name}, which has {tensor.ndim} axes")
        for axis, extent in enumerate(extents):
            if extent is None:
                continue
            size = tensor.shape[axis]
            if size == 0:
                raise ValueError(f"{extent} is 0 in the example of {name}")
            if sizes.setdefault(extent, size) != size:
                raise ValueError(f"{extent} is {sizes[extent]}, but {size} in {name}")
            tensor = torch.cat([tensor] * 2, axis) if size == 1 else tensor
        examples[name] = tensor
    # Tracing would also rely on strides, and on two inputs being one tensor.
    return {
        name: value.clone(memory_format=torch.contiguous_format)
        if isinstance(value, torch.Tensor)
        else value
        for name, value in examples.items()
    }


def find_ranges(traced: Mapping[str, torch.Tensor], axes: Axes) -> dict[str, sympy.Interval]:
    """What the model's branches and slices assumed of each extent. Refuses all but a range."""
    sizes: dict[str, Any] = {}
    for name, extents in axes.items():
        for extent, size in zip(extents, traced[name].shape, strict=False):
            if extent is not None:
                torch._check(sizes.setdefault(extent, size) == size)  # One name, one symbol.
    symbols = {sympy.Symbol(name, integer=True, positive=True): x.node for name, x in sizes.items()}
    names = {size.expr: symbol for symbol, size in symbols.items() if size.expr.is_Symbol}
    conditions = [sympy.Eq(symbol, size.expr) for symbol, size in symbols.items()]
    for tracing in {size.shape_env for size in symbols.values()}:
        conditions += [tracing.replace(guard.expr) for guard in tracing.guards]

    examples = {symbol: size.hint for symbol, size in symbols.items()}
    ranges = dict.fromkeys(sizes, sympy.Interval(1, sympy.oo))
    for whole in conditions:
        for condition in _without_extremes(whole.subs(names), examples):
            if condition != sympy.true:
                extent, allowed = _as_range(condition)
                ranges[extent] &= allowed
    return ranges


def _without_extremes(condition: Any, examples: Mapping[Any, int]) -> Iterator[Any]:
    """Conditions that imply it: each minimum or maximum must go the way that the examples do."""
    for extreme in condition.atoms(Min, Max):
        taken = next(x for x in extreme.args if x.subs(examples) == extreme.subs(examples))
        yield from (taken <= x if isinstance(extreme, Min) else taken >= x for x in extreme.args)
        condition = condition.subs(extreme, taken)
    yield condition


def _as_range(condition: Any) -> tuple[str, sympy.Interval]:
    match condition.canonical if condition.is_Relational else None:
        case sympy.Rel(lhs=sympy.Symbol(name=name), rhs=sympy.Integer(p=bound), rel_op=relation):
            if relation in ("<", "<="):
                return name, sympy.Interval(1, bound - (relation == "<"))
            if relation in (">", ">=") or (relation, bound) == ("!=", 1):
                return name, sympy.Interval(bound + (relation != ">="), sympy.oo)
    raise ops.NotSupportedError(
        f"the model's trace holds only if {condition}; leave that axis without a name"
    )


def declare(graph: ops.Graph, name: str, sizes: sympy.Interval) -> None:
    """Adds an extent, such that `run` refuses a size outside the range."""
    least = int(sizes.start)
    examples = () if _USUAL_EXAMPLES.is_subset(sizes) else (max(least, 2), max(least, 2) + 1)
    extent = graph.extent(name, examples)
    # Outside it, one of these has a negative size. Nothing reads them, so they cost nothing.
    if least > 1:
        ops.zeros((extent - least,), ops.bool)
    if sizes.end.is_finite:
        ops.zeros((int(sizes.end) - extent,), ops.bool)
