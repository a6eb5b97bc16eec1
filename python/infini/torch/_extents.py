"""The dynamic shapes of an export: its named extents, and the ranges that the guards allow."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import sympy
import torch
from torch.fx import Node
from torch.utils import _pytree as pytree
from torch.utils._sympy.functions import Max, Min
from torch.utils._sympy.solve import try_solve

from infini import ops
from infini.torch import _nodes

# For each input, the names of its leading axes. None leaves an axis as it is.
Axes: TypeAlias = Mapping[str, Sequence[str | None]]
Ranges: TypeAlias = Mapping[str, sympy.Interval]

# A capture's own examples of an extent lie in this range.
_USUAL_EXAMPLES = sympy.Interval(11, 100)


def example_sizes(call: Mapping[str, Any], axes: Axes) -> dict[str, int]:
    """The size of each extent in these arguments."""
    sizes: dict[str, int] = {}
    for name, extents in axes.items():
        tensor = call.get(name)
        if not isinstance(tensor, torch.Tensor):
            tensors = [key for key, x in call.items() if isinstance(x, torch.Tensor)]
            raise ValueError(f"axes names '{name}', but the example's tensors are {tensors}")
        if isinstance(extents, str) or len(extents) > tensor.ndim:
            raise ValueError(
                f"axes gives {extents!r} for {name}, which has {tensor.ndim} axes; give a list"
                " with at most one name or None for each axis"
            )
        for extent, size in zip(extents, tensor.shape, strict=False):
            if extent is None:
                continue
            if size == 0:
                raise ValueError(
                    f"{extent} is 0 in the example of {name}; give a non-empty example"
                )
            if sizes.setdefault(extent, size) != size:
                raise ValueError(
                    f"{extent} is {sizes[extent]}, but {size} in {name}; give those axes equal"
                    " sizes or different names"
                )
    return sizes


def at_least_two(sizes: Mapping[str, int]) -> dict[str, int]:
    """With 2 in place of 1, which tracing would specialise on."""
    return {extent: max(size, 2) for extent, size in sizes.items()}


def other_sizes(sizes: Mapping[str, int], ranges: Ranges) -> dict[str, int]:
    """For each extent, a size in its range next to the traced one."""
    return {
        extent: next(n for n in (size + 1, size - 1, size) if n > 1 and n in ranges[extent])
        for extent, size in at_least_two(sizes).items()
    }


def resized(call: Mapping[str, Any], axes: Axes, sizes: Mapping[str, int]) -> dict[str, Any]:
    """The arguments, cut or repeated to these sizes.

    Each tensor is a row-major copy: tracing would rely on strides, and on two inputs being one.
    """
    copies = dict(call)
    for name, x in call.items():
        if isinstance(x, torch.Tensor):
            for axis, extent in enumerate(axes.get(name, ())):
                if extent is not None:
                    positions = torch.arange(sizes[extent], device="cpu") % x.shape[axis]
                    x = x[(*[slice(None)] * axis, positions)]
            copies[name] = x.detach().clone(memory_format=torch.contiguous_format)
    return copies


def find_ranges(traced: Mapping[str, torch.Tensor], axes: Axes) -> Ranges:
    """What the model's branches and slices assumed of each extent. Raises unless it is a range."""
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
    ranges = dict.fromkeys(sizes, sympy.Interval(0, sympy.oo))
    for whole in conditions:
        for condition in _without_min_max(whole.subs(names), examples):
            if condition != sympy.true:
                extent, allowed = _as_range(condition, examples)
                ranges[extent] &= allowed
    return ranges


def _without_min_max(condition: Any, examples: Mapping[Any, int]) -> Iterator[Any]:
    """Conditions that imply it: each minimum or maximum must go the way that the examples do."""
    for extreme in condition.atoms(Min, Max):
        taken = next(x for x in extreme.args if x.subs(examples) == extreme.subs(examples))
        yield from (taken <= x if isinstance(extreme, Min) else taken >= x for x in extreme.args)
        condition = condition.subs(extreme, taken)
    yield condition


def _as_range(condition: Any, examples: Mapping[Any, int]) -> tuple[str, sympy.Interval]:
    """The sizes of one extent that meet it. Of "not equal", those on the example's side."""
    bound = condition
    if isinstance(bound, sympy.Ne):
        is_above = (bound.lhs - bound.rhs).subs(examples) > 0
        bound = (sympy.Gt if is_above else sympy.Lt)(bound.lhs, bound.rhs, evaluate=False)
    if len(bound.free_symbols) == 1 and (solved := try_solve(bound, *bound.free_symbols)):
        (extent,), relation, limit = bound.free_symbols, solved[0].rel_op, solved[1]
        if limit.is_Number and relation in ("<", "<="):
            maximum = sympy.ceiling(limit) - 1 if relation == "<" else sympy.floor(limit)
            return extent.name, sympy.Interval(0, maximum)
        if limit.is_Number and relation in (">", ">="):
            minimum = sympy.floor(limit) + 1 if relation == ">" else sympy.ceiling(limit)
            return extent.name, sympy.Interval(minimum, sympy.oo)
    raise ops.NotSupportedError(
        f"the model's trace holds only if {condition}; leave that axis without a name"
    )


def declare(graph: ops.Graph, name: str, sizes: sympy.Interval) -> None:
    """Adds an extent, such that `run` rejects a size outside the range."""
    minimum = int(sizes.start)
    examples = () if _USUAL_EXAMPLES.is_subset(sizes) else (max(minimum, 2), max(minimum, 2) + 1)
    extent = graph.extent(name, examples)
    # Outside it, one of these has a negative size. Nothing reads them, so they cost nothing.
    if minimum > 0:
        ops.zeros((extent - minimum,), ops.bool)
    if sizes.end.is_finite:
        ops.zeros((int(sizes.end) - extent,), ops.bool)


def guard_squeeze(node: Node, values: Mapping[Node, Any]) -> None:
    """Makes `run` reject sizes at which `squeeze` would drop an axis, such as one of `seq - 3`.

    The trace keeps every axis that varies. A product of extents is 1 only if they all are, which
    their ranges decide.
    """
    if getattr(node.target, "overloadpacket", None) is not torch.ops.aten.squeeze:
        return
    source, *dims = node.args
    shape = _nodes.traced(source).shape
    for axis in pytree.tree_leaves(dims) if dims and shape else range(len(shape)):
        size = shape[axis].node.expr if isinstance(shape[axis], torch.SymInt) else sympy.S.One
        if not all(factor.is_Atom for factor in sympy.Mul.make_args(size)):
            ops.zeros((values[source].shape[axis] - 2,), ops.bool)
