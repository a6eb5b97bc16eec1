"""A PyTorch model as one graph of ours, which needs PyTorch no longer."""

import inspect
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from infini import ops
from infini.torch import _extents
from infini.torch._lowerings import DTYPES
from infini.torch._reference import Reference
from infini.torch._state import Snapshot
from infini.torch._trace import Trace


def export(
    model: torch.nn.Module,
    example_inputs: torch.Tensor | Sequence[Any] | Mapping[str, Any],
    *,
    axes: _extents.Axes | None = None,
    output_names: Sequence[str] | None = None,
    pad: Mapping[str, float] | None = None,
    buckets: Mapping[str, Iterable[int]] | None = None,
) -> ops.Graph:
    """A graph with named inputs and outputs, and copies of the model's weights as constants.

    The graph is compared with the model on the example and at other sizes, so the model is called
    a few times. It is left as it was.

    Args:
        model: On the CPU. It must not write its inputs, nor keep state from call to call.
        example_inputs: The arguments of `forward`: one, a tuple, or a dict of keywords. A tensor
            becomes an input under its parameter's name, and any other value is fixed.
        axes: By input, names for the axes that vary: `{"ids": ("batch", "seq")}`. By default
            axis 0 of every input is "batch".
        output_names: By default the keys of what the model returns, or else "output", or
            "output_0", "output_1" and so on.
        pad: By input, the pad value, as in `Graph.input`.
        buckets: As for `ops.capture`.
    """
    call = _bind(model, example_inputs)
    tensors = {name: x for name, x in call.items() if isinstance(x, torch.Tensor)}
    if axes is None:
        axes = {name: ["batch"] for name, x in tensors.items() if x.ndim > 0}
    pad = pad or {}
    if unknown := pad.keys() - tensors.keys():
        raise ValueError(f"pad names {sorted(unknown)}, but the inputs are {list(tensors)}")
    buckets = {extent: list(sizes) for extent, sizes in (buckets or {}).items()}
    sizes = _extents.example_sizes(call, axes)

    with Reference(model, call, axes) as reference:
        reference.require_no_state()
        with Snapshot(model):
            trace = Trace(model, call, axes, output_names, pad, buckets)
        graph = trace.record(trace.ranges)
        reference.require_same_at(graph, _extents.other_sizes(sizes, trace.ranges))
        ranges = reference.confirm_smallest_sizes(graph, trace.ranges)
        excluded = [name for name, size in sizes.items() if size not in ranges[name]]
        # The trace holds at 1 for these, but `squeeze` gives them another meaning there.
        fixed = [name for name in excluded if 1 in trace.ranges[name]]
        if not excluded:
            reference.require_same_on_example(graph)
        elif not fixed:
            reference.require_same_at(graph, _extents.at_least_two(sizes))
            warnings.warn(
                f"the model takes another path where {' or '.join(excluded)} is 1, so the graph"
                " refuses that size; for a graph of that size, leave the axis without a name",
                stacklevel=2,
            )
        if not fixed:
            return trace.record(ranges)

    warnings.warn(
        f"the model gives other results at size 1, so the graph has {' and '.join(fixed)} fixed at"
        " 1, as in the example; for a graph of the other sizes, give a larger example",
        stacklevel=2,
    )
    axes = {name: [None if x in fixed else x for x in extents] for name, extents in axes.items()}
    buckets = {extent: sizes for extent, sizes in buckets.items() if extent not in fixed}
    return export(model, call, axes=axes, output_names=output_names, pad=pad, buckets=buckets)


def _bind(model: torch.nn.Module, example_inputs: Any) -> dict[str, Any]:
    """The arguments by name."""
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    if any(map(torch.nn.parameter.is_lazy, [*model.parameters(), *model.buffers()])):
        raise ValueError("the model has lazy layers without weights; call it once first")
    if isinstance(example_inputs, Mapping):
        call = dict(example_inputs)
    else:
        args = example_inputs if isinstance(example_inputs, tuple | list) else [example_inputs]
        call = dict(inspect.signature(model.forward).bind(*args).arguments)
    for name, value in call.items():
        if isinstance(value, torch.Tensor):
            if value.device.type != "cpu" or value.dtype not in DTYPES:
                raise ops.NotSupportedError(
                    f"{name} is {value.dtype} on {value.device}, but export takes CPU tensors of a"
                    " bool, integer or 16- to 64-bit float dtype; convert it with .to()"
                )
        elif not isinstance(value, bool | int | float | str | None):
            raise TypeError(
                f"{name} is a {type(value).__name__}, but each input must be a torch tensor or a"
                " plain value, with a parameter of its own"
            )
    return call
