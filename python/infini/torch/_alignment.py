"""PyTorch takes data at any address, and our kernels only at a multiple of the element size.

Such data is common: transformers maps checkpoints into memory, and older ones have no padding.
"""

import torch

_CAN_MOVE_STORAGE = hasattr(torch.UntypedStorage, "_swap_data_ptr_")  # Not in torch 2.11.


def aligned(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor, or else a copy with its strides."""
    if _is_aligned(tensor):
        return tensor
    copy = tensor.untyped_storage().clone()
    return tensor.new_empty(0).set_(copy, tensor.storage_offset(), tensor.shape, tensor.stride())


def realigned_in_place(tensor: torch.Tensor) -> torch.Tensor:
    """As `aligned`, but moves a parameter's storage itself, with all of PyTorch's views."""
    if _CAN_MOVE_STORAGE and isinstance(tensor, torch.nn.Parameter) and not _is_aligned(tensor):
        storage = tensor.untyped_storage()
        # The old memory is kept, since NumPy arrays and other threads may still read it.
        storage._infiniops_old = storage.clone()
        storage._swap_data_ptr_(storage._infiniops_old)
    return aligned(tensor)


def _is_aligned(tensor: torch.Tensor) -> bool:
    return bool(tensor.data_ptr() % tensor.element_size() == 0)
