"""A PyTorch model as one graph of ours, which needs PyTorch no longer."""

import contextlib
import inspect
import warnings
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from infini import ops
from infini.torch import _extents
from infini.torch._domain import Domain, Sizes
from infini.torch._lowerings import DTYPES
from infini.torch._reference import Reference
from infini.torch._trace import Request, Trace

_MAX_TRACES = 15  # After the first.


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
    a few times. It is left as it was. Where it branches on a size, each side is traced.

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

    request = Request(model, call, axes, output_names, pad)
    with Reference(model, call, axes) as reference:
        reference.require_no_state()
        first = _trace_and_verify(request, reference, _extents.at_least_two(sizes))
        graph = first.record(buckets)
        domains = _add_cases(graph, request, reference, first.domain, sizes)
        if any(sizes in domain for domain in domains):
            reference.require_same_on_example(graph)
            return graph

    fixed = [name for name, size in sizes.items() if size == 1]
    fixed = [name for name in fixed if first.domain.traced | {name: 1} not in first.domain] or fixed
    if not fixed:
        raise ops.NotSupportedError(f"the model's trace does not hold at its own sizes, {sizes}")
    warnings.warn(
        f"the model gives other results at size 1, so the graph has {' and '.join(fixed)} fixed at"
        " 1, as in the example; for a graph of the other sizes, give a larger example",
        stacklevel=2,
    )
    axes = {name: [None if x in fixed else x for x in extents] for name, extents in axes.items()}
    buckets = {extent: sizes for extent, sizes in buckets.items() if extent not in fixed}
    return export(model, call, axes=axes, output_names=output_names, pad=pad, buckets=buckets)


def _trace_and_verify(request: Request, reference: Reference, sizes: Sizes) -> Trace:
    trace = Trace(request, sizes)
    graph = trace.record()
    reference.require_same_at(graph, trace.domain.next_to(sizes))
    if sizes != _extents.example_sizes(request.call, request.axes):
        reference.require_same_at(graph, sizes)
    reference.confirm_smallest_sizes(graph, trace.domain)
    return trace


def _add_cases(
    graph: ops.Graph, request: Request, reference: Reference, first: Domain, example: Sizes
) -> list[Domain]:
    """Traces the model again wherever it takes sizes that no trace so far holds at."""
    domains = [first]
    tried: list[Sizes] = []
    pending = deque([*first.surroundings(), example])
    while pending and len(tried) < _MAX_TRACES:
        sizes = pending.popleft()
        if sizes in tried or any(sizes in x for x in domains) or not reference.accepts(sizes):
            continue
        tried.append(sizes)
        # Tracing may fail in any way. The graph then refuses these sizes, and its guards say so.
        with contextlib.suppress(Exception):
            trace = _trace_and_verify(request, reference, sizes)
            graph.add_case(trace.record())
            domains.append(trace.domain)
            pending += trace.domain.surroundings()
    return domains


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
