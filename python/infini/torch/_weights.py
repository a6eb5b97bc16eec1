"""Weights as constants, packed for the product that reads them."""

import enum
import weakref
from typing import Protocol

import torch
from torch.fx import Node

from infini import ops
from infini.torch._alignment import aligned

aten = torch.ops.aten

_RIGHT_OPERANDS = {aten.mm.default: 1, aten.addmm.default: 2}


class Form(enum.Enum):
    """What a matrix has for each result of a product. `ops.constant` packs rows."""

    ROWS = enum.auto()
    COLUMNS = enum.auto()


class Holder(Protocol):
    def forget(self) -> None: ...


def is_right_operand(node: Node, user: Node) -> bool:
    return user.target in _RIGHT_OPERANDS and user.args[_RIGHT_OPERANDS[user.target]] is node


def multiplied_as(node: Node) -> Form | None:
    """None unless the node is the weight of a matrix product."""
    for user in node.users:
        if is_right_operand(node, user):
            return Form.COLUMNS
        if user.target is aten.t.default and multiplied_as(user) is Form.COLUMNS:
            return Form.ROWS
    return None


class _Copy:
    """A parameter's constant. When it goes, so do the recordings that hold that."""

    def __init__(self, parameter: torch.Tensor, form: Form) -> None:
        self.holders: weakref.WeakSet[Holder] = weakref.WeakSet()
        self.stamp = _stamp_of(parameter)
        # Held, so that no other data can come to lie at the stamp's address.
        self._storage = parameter.untyped_storage()
        matrix = aligned(parameter)
        self.constant = ops.constant(matrix) if form is Form.ROWS else ops.constant(matrix.T).T
        key = id(parameter), form
        drop = _copies.pop  # The module's names may be gone by the time a parameter is.
        self._watch = weakref.ref(parameter, lambda _: drop(key, None))

    def __del__(self) -> None:
        for holder in self.holders:
            holder.forget()


_copies: dict[tuple[int, Form], _Copy] = {}


def _stamp_of(parameter: torch.Tensor) -> tuple[object, ...]:
    layout = parameter.shape, parameter.stride(), parameter.dtype
    return parameter._version, parameter.data_ptr(), layout


def frozen(tensor: torch.Tensor, form: Form, holder: Holder) -> ops.Tensor | None:
    """A parameter's constant, made anew after any change that PyTorch knows of.

    None for other tensors, and for those made in inference mode, which count no changes.
    """
    if not isinstance(tensor, torch.nn.Parameter) or tensor.is_inference():
        return None
    copy = _copies.get((id(tensor), form))
    if copy is None or copy.stamp != _stamp_of(tensor):
        copy = _copies[id(tensor), form] = _Copy(tensor, form)
    copy.holders.add(holder)
    return copy.constant
