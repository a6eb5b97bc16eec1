"""The named axes of an export, and its example at other sizes of them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import torch

# For each input, the names of its leading axes. None leaves an axis as it is.
Axes: TypeAlias = Mapping[str, Sequence[str | None]]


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
