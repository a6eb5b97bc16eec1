"""Weights as constants, packed for the matmul that reads them."""

import enum
import weakref
from typing import Protocol

import torch
from torch.fx import Node

from infini import ops
from infini.torch._alignment import aligned

aten = torch.ops.aten

_RIGHT_OPERANDS = {aten.mm.default: 1, aten.addmm.default: 2}


class WeightLayout(enum.Enum):
    """What a weight has for each output feature. `ops.constant` packs rows."""

    ROWS = enum.auto()
    COLUMNS = enum.auto()


class Holder(Protocol):
    def clear_cache(self) -> None: ...


def is_right_operand(node: Node, user: Node) -> bool:
    return user.target in _RIGHT_OPERANDS and user.args[_RIGHT_OPERANDS[user.target]] is node


def weight_layout(node: Node) -> WeightLayout | None:
    """None unless the node is the weight of a matmul."""
    for user in node.users:
        if is_right_operand(node, user):
            return WeightLayout.COLUMNS
        if user.target is aten.t.default and weight_layout(user) is WeightLayout.COLUMNS:
            return WeightLayout.ROWS
    return None


class _FrozenWeight:
    """A parameter's constant. When it goes, so do the recordings that hold that."""

    def __init__(self, parameter: torch.Tensor, packing: WeightLayout) -> None:
        self.holders: weakref.WeakSet[Holder] = weakref.WeakSet()
        self.version_key = _version_key(parameter)
        # Held, so that no other data can reuse the address in the version key.
        self._storage = parameter.untyped_storage()
        matrix = aligned(parameter)
        self.constant = (
            ops.constant(matrix) if packing is WeightLayout.ROWS else ops.constant(matrix.T).T
        )
        key = id(parameter), packing
        drop = _frozen_weights.pop  # The module's names may be gone by the time a parameter is.
        self._watch = weakref.ref(parameter, lambda _: drop(key, None))

    def __del__(self) -> None:
        for holder in self.holders:
            holder.clear_cache()


_frozen_weights: dict[tuple[int, WeightLayout], _FrozenWeight] = {}


def _version_key(parameter: torch.Tensor) -> tuple[object, ...]:
    layout = parameter.shape, parameter.stride(), parameter.dtype
    return parameter._version, parameter.data_ptr(), layout


def frozen(tensor: torch.Tensor, packing: WeightLayout, holder: Holder) -> ops.Tensor | None:
    """A parameter's constant, made anew after any change that PyTorch knows of.

    None for other tensors, and for those made in inference mode, which count no changes.
    """
    if not isinstance(tensor, torch.nn.Parameter) or tensor.is_inference():
        return None
    copy = _frozen_weights.get((id(tensor), packing))
    if copy is None or copy.version_key != _version_key(tensor):
        copy = _frozen_weights[id(tensor), packing] = _FrozenWeight(tensor, packing)
    copy.holders.add(holder)
    return copy.constant
