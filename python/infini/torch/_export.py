"""A PyTorch model as one graph of ours, which needs PyTorch no longer."""

import inspect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from torch._export.utils import _collect_all_valid_cia_ops, _get_decomp_for_cia
from torch.export import Dim, ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.fx.experimental import _config as shape_config
from torch.fx.node import map_arg
from torch.utils import _pytree as pytree

import torch
from infini import ops
from infini.torch import _extents
from infini.torch._alignment import aligned
from infini.torch._lowerings import DTYPES, decompositions
from infini.torch._nodes import (
    evaluate,
    find_obstacle,
    is_arithmetic,
    name_of,
    source_of,
    traced,
)
from infini.torch._report import Fallback, list_fallbacks
from infini.torch._rewrites import simplify
from infini.torch._weights import is_right_operand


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

    Args:
        model: On the CPU. It must write neither its inputs nor its buffers.
        example_inputs: The arguments of `forward`: one, a tuple, or a dict of keywords. A tensor
            becomes an input under its parameter's name, and any other value is fixed.
        axes: By input, names for the axes that vary: `{"ids": ("batch", "seq")}`. By default
            axis 0 of every input is "batch".
        output_names: By default the keys of what the model returns, or else "output", or
            "output_0", "output_1" and so on.
        pad: By input, what filler holds, as in `Graph.input`.
        buckets: As for `ops.capture`.
    """
    call = _bind(model, example_inputs)
    tensors = {name: x for name, x in call.items() if isinstance(x, torch.Tensor)}
    if axes is None:
        axes = {name: ["batch"] for name, x in tensors.items() if x.ndim > 0}
    pad = pad or {}
    if unknown := pad.keys() - tensors.keys():
        raise ValueError(f"pad names {sorted(unknown)}, but the inputs are {list(tensors)}")
    program = _trace(model, _extents.with_plural_sizes(call, axes), axes)
    names = _output_names(program, output_names)
    values, inputs = _placeholders(program, list(tensors))
    ranges = _extents.find_ranges({name: traced(node) for name, node in inputs.items()}, axes)
    simplify(program.graph)
    calls = _fold_and_check(program.graph.nodes, values)

    constants = _Constants()
    with ops.capture(buckets=buckets) as graph:
        for extent, sizes in ranges.items():
            _extents.declare(graph, extent, sizes)
        for name, node in inputs.items():
            named = dict(enumerate(axes.get(name, ())))
            shape = [named.get(axis) or size for axis, size in enumerate(tensors[name].shape)]
            values[node] = graph.input(name, shape, tensors[name].dtype, pad=pad.get(name))
        for node in calls:
            values[node] = evaluate(node, *constants.arguments_of(node, values))
        results = constants.arguments_of(program.graph.output_node(), values)[0][0]
        for name, result in zip(names, results, strict=True):
            graph.output(result.clone(), name)
    return graph


def _bind(model: torch.nn.Module, example_inputs: Any) -> dict[str, Any]:
    """The arguments by name."""
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    if isinstance(example_inputs, Mapping):
        call = dict(example_inputs)
    else:
        args = example_inputs if isinstance(example_inputs, tuple | list) else [example_inputs]
        call = dict(inspect.signature(model.forward).bind(*args).arguments)
    for name, value in call.items():
        if isinstance(value, torch.Tensor):
            if value.device.type != "cpu" or value.dtype not in DTYPES:
                raise ops.NotSupportedError(f"{name} is {value.dtype} on {value.device}")
        elif not isinstance(value, bool | int | float | str | None):
            raise TypeError(
                f"{name} is a {type(value).__name__}, but each input must be a torch tensor or a"
                " plain value, with a parameter of its own"
            )
    return call


def _trace(model: torch.nn.Module, call: dict[str, Any], axes: _extents.Axes) -> ExportedProgram:
    shapes = torch.export.ShapesCollection()
    for name, extents in axes.items():
        shapes[call[name]] = {axis: Dim.DYNAMIC for axis, extent in enumerate(extents) if extent}
    # The same operators as torch.compile gives, where the default table would go much further.
    composites = {op: _get_decomp_for_cia(op) for op in _collect_all_valid_cia_ops()}
    # Otherwise tracing assumes, and does not say so, that no size is 1.
    with torch.no_grad(), shape_config.patch(backed_size_oblivious=True):
        program = torch.export.export(model, (), call, dynamic_shapes=shapes)
        program = program.run_decompositions(composites | decompositions())
    for output in program.graph_signature.output_specs:
        if output.kind != OutputKind.USER_OUTPUT:
            raise ops.NotSupportedError(f"the model writes {output.target}; is it in eval mode?")
    return program


def _output_names(program: ExportedProgram, given: Sequence[str] | None) -> list[str]:
    results = program.graph.output_node().args[0]
    if not all(isinstance(x, Node) and isinstance(traced(x), torch.Tensor) for x in results):
        raise ops.NotSupportedError("the model returns something that is no tensor")
    if given is not None:
        if isinstance(given, str) or len(given) != len(results):
            raise ValueError(f"output_names is {given!r}, but there are {len(results)} outputs")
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
    """The nodes to record. PyTorch works out, into `known`, what depends on weights alone."""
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
        if source_of(node) is node and not is_arithmetic(node) and (why := find_obstacle(node)):
            missing[Fallback(name_of(node), why)] += 1
    if missing:
        raise ops.NotSupportedError(f"these cannot be exported:{list_fallbacks(missing)}")
    return calls


class _Constants:
    """Makes constants of PyTorch's tensors, and one only of a weight that layers share."""

    def __init__(self) -> None:
        self._made: dict[tuple[object, ...], ops.Tensor] = {}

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
            self._made[key] = ops.constant(aligned(tensor))
        return self._made[key]
