"""Tracing a model for `export`, and recording that trace with our operators."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._export.utils import _collect_all_valid_cia_ops, _get_decomp_for_cia
from torch.export import Dim, ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.fx.experimental import _config as shape_config
from torch.fx.node import map_arg
from torch.utils import _pytree as pytree

from infini import ops
from infini.torch import _extents
from infini.torch._alignment import aligned
from infini.torch._domain import Domain, Sizes
from infini.torch._lowerings import decompositions
from infini.torch._nodes import (
    evaluate,
    is_arithmetic,
    name_of,
    source_of,
    traced,
    unsupported_reason,
)
from infini.torch._report import Fallback, list_fallbacks
from infini.torch._rewrites import simplify
from infini.torch._state import Snapshot
from infini.torch._tracing_aids import sizes_as_ints, slices_by_formula
from infini.torch._weights import is_right_operand


@dataclass(frozen=True)
class Request:
    """What all traces of one export share. The members are as `export` takes them."""

    model: torch.nn.Module
    call: Mapping[str, Any]
    axes: _extents.Axes
    output_names: Sequence[str] | None
    pad: Mapping[str, float]
    constants: "_Constants" = field(default_factory=lambda: _Constants())


class Trace:
    """A model's ATen operators at some sizes. We can run all of them.

    Attributes:
        domain: The sizes at which it holds.
    """

    def __init__(self, request: Request, sizes: Sizes) -> None:
        self._request = request
        call, axes = request.call, request.axes
        self._tensors = {name: x for name, x in call.items() if isinstance(x, torch.Tensor)}
        with Snapshot(request.model):
            program = _trace(request.model, _extents.resized(call, axes, sizes), axes)
        self._output = program.graph.output_node()
        self._output_names = _output_names(program, request.output_names)
        self._known, self._inputs = _placeholders(program, list(self._tensors))
        inputs = {name: traced(node) for name, node in self._inputs.items()}
        self.domain = Domain(program.graph, inputs, axes, sizes)
        simplify(program.graph)
        self._calls = _fold_and_check(program.graph.nodes, self._known)

    def record(self, buckets: Mapping[str, Sequence[int]] | None = None) -> ops.Graph:
        """A graph that refuses sizes outside the domain. Those of one request share constants."""
        values, constants = dict(self._known), self._request.constants
        with ops.capture(buckets=buckets) as graph:
            self.domain.declare(graph)
            for name, node in self._inputs.items():
                example = self._tensors[name]
                named = dict(enumerate(self._request.axes.get(name, ())))
                shape = [named.get(axis) or size for axis, size in enumerate(example.shape)]
                pad = self._request.pad.get(name)
                values[node] = graph.input(name, shape, example.dtype, pad=pad)
            for node in self._calls:
                values[node] = _record_call(node, *constants.arguments_of(node, values))
            results = constants.arguments_of(self._output, values)[0][0]
            for name, result in zip(self._output_names, results, strict=True):
                graph.output(result.clone(), name)
        return graph


def _record_call(node: Node, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Its dry run had numbers for sizes. Not every call can take a named extent instead."""
    try:
        return evaluate(node, args, kwargs)
    except (TypeError, AssertionError, ops.NotSupportedError) as error:
        shown = ", ".join(str(x.shape if isinstance(x, ops.Tensor) else x) for x in args)
        raise ops.NotSupportedError(
            f"{name_of(node)}({shown}) cannot be exported with a size that varies; leave that axis"
            " without a name"
        ) from error


def _trace(model: torch.nn.Module, call: dict[str, Any], axes: _extents.Axes) -> ExportedProgram:
    shapes = torch.export.ShapesCollection()
    for name, extents in axes.items():
        varying = (axis for axis, x in enumerate(extents) if x and call[name].shape[axis] > 1)
        shapes[call[name]] = dict.fromkeys(varying, Dim.DYNAMIC)
    # The same operators as torch.compile gives, where the default table would go much further.
    composites = {op: _get_decomp_for_cia(op) for op in _collect_all_valid_cia_ops()}
    # Otherwise tracing assumes, and does not say so, that no size is 1.
    oblivious = shape_config.patch(backed_size_oblivious=True)
    with torch.no_grad(), oblivious, sizes_as_ints(model), slices_by_formula():
        program = torch.export.export(model, (), call, dynamic_shapes=shapes)
        program = program.run_decompositions(composites | decompositions())
    for output in program.graph_signature.output_specs:
        if output.kind != OutputKind.USER_OUTPUT:
            raise ops.NotSupportedError(f"the model writes {output.target}; is it in eval mode?")
    return program


def _output_names(program: ExportedProgram, given: Sequence[str] | None) -> list[str]:
    results = program.graph.output_node().args[0]
    if not all(isinstance(x, Node) and isinstance(traced(x), torch.Tensor) for x in results):
        raise ops.NotSupportedError(
            "the model returns a value that is not a tensor; wrap it in a module that returns only"
            " tensors"
        )
    if given is not None:
        if isinstance(given, str) or len(given) != len(results):
            raise ValueError(
                f"output_names is {given!r}, but there are {len(results)} outputs; give a list"
                " with one name for each"
            )
        return list(given)
    returned = pytree.tree_unflatten(range(len(results)), program.call_spec.out_spec)
    paths = (path for path, _ in pytree.tree_flatten_with_path(returned)[0])
    prefix = [] if isinstance(returned, Mapping) or hasattr(returned, "_fields") else ["output"]
    return ["_".join(prefix + [str(key).strip("[].'") for key in path]) for path in paths]


def _placeholders(
    program: ExportedProgram, names: list[str]
) -> tuple[dict[Node, Any], dict[str, Node]]:
    """The values of the weights, and the node of each input."""
    stored = {**program.state_dict, **program.constants}
    weights, inputs = {}, []
    nodes = program.graph.find_nodes(op="placeholder")
    for node, spec in zip(nodes, program.graph_signature.input_specs, strict=True):
        if spec.kind != InputKind.USER_INPUT:
            weights[node] = stored[spec.target].detach()
        elif isinstance(traced(node), torch.Tensor):
            inputs.append(node)
    return weights, dict(zip(names, inputs, strict=True))


def _fold_and_check(nodes: Iterable[Node], known: dict[Node, Any]) -> list[Node]:
    """The nodes to record. What depends only on weights is constant-folded into `known`."""
    calls = []
    missing: Counter[Fallback] = Counter()
    for node in (node for node in nodes if node.op == "call_function"):
        sources = node.all_input_nodes
        is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        if sources and all(source in known for source in sources) and not is_random:
            args, kwargs = map_arg((node.args, node.kwargs), known.get)
            known[node] = node.target(*args, **kwargs)
            continue
        calls.append(node)
        if (
            source_of(node) is node
            and not is_arithmetic(node)
            and (why := unsupported_reason(node))
        ):
            missing[Fallback(name_of(node), why)] += 1
    if missing:
        raise ops.NotSupportedError(
            "these cannot be exported; replace them, or use torch.compile, which runs them in"
            f" PyTorch:{list_fallbacks(missing)}"
        )
    return calls


class _Constants:
    """Makes constants of PyTorch's tensors, and one only of a weight that layers share."""

    def __init__(self) -> None:
        # Each holds its source, so that no other tensor comes to have that address.
        self._made: dict[tuple[object, ...], tuple[ops.Tensor, torch.Tensor]] = {}

    def arguments_of(self, user: Node, values: Mapping[Node, Any]) -> Any:
        def ours(node: Node) -> Any:
            value = values[node]
            if not isinstance(value, torch.Tensor):
                return value
            return self._make(value.T).T if is_right_operand(node, user) else self._make(value)

        return map_arg((user.args, user.kwargs), ours)

    def _make(self, tensor: torch.Tensor) -> ops.Tensor:
        key = tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
        if key not in self._made:
            self._made[key] = ops.constant(aligned(tensor)), tensor
        return self._made[key][0]
