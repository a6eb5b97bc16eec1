"""Finding where a model squeezes an axis that varies, which a trace does not drop at size 1."""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.utils import _pytree as pytree

from infini.torch._nodes import traced

aten = torch.ops.aten

# They treat all elements along an axis alike, however long it is. A slice does not.
_UNIFORM_NAMES = """
    _log_softmax _softmax _to_copy addmm alias amax amin argmax clone detach mean mm
    native_layer_norm squeeze sum unsqueeze
"""
_UNIFORM = {getattr(aten, name) for name in _UNIFORM_NAMES.split()}


def squeezed_sizes(graph: Graph) -> Iterator[tuple[Any, Node]]:
    """Each such axis's size, as a SymPy expression, and the node that squeezes it."""
    for node in graph.nodes:
        if getattr(node.target, "overloadpacket", None) is not aten.squeeze:
            continue
        source, *dims = node.args
        shape = traced(source).shape
        for axis in pytree.tree_leaves(dims) if dims and shape else range(len(shape)):
            if isinstance(shape[axis], torch.SymInt) and shape[axis].node.expr.free_symbols:
                yield shape[axis].node.expr, node


def is_used_uniformly(node: Node) -> bool:
    """Whether all that is computed from it does the same at every size."""
    seen, pending = {node}, [node]
    while pending:
        users = pending.pop().users.keys() - seen
        if not all(map(_is_uniform, users)):
            return False
        seen |= users
        pending += users
    return True


def _is_uniform(node: Node) -> bool:
    if node.op == "output" or node.target is operator.getitem:
        return True
    if node.target is aten._assert_tensor_metadata.default:
        return True
    is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
    return (is_pointwise or getattr(node.target, "overloadpacket", None) in _UNIFORM) and all(
        isinstance(traced(source), torch.Tensor) for source in node.all_input_nodes
    )
