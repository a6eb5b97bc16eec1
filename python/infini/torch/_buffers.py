"""The buffers that a model writes, which its exported graph keeps as states."""

import contextlib
from collections.abc import Callable, Iterator, Mapping

import torch

from infini import ops
from infini.torch._alignment import aligned
from infini.torch._state import Snapshot


class WrittenBuffers:
    """Those that `run` writes in place, or replaces with a tensor of the same shape and dtype.

    Attributes:
        tensors: By name.
    """

    def __init__(self, model: torch.nn.Module, run: Callable[[], object]) -> None:
        self._model = model
        # One that was made in inference mode cannot be written outside it.
        buffers = {name: x for name, x in model.named_buffers() if not x.is_inference()}
        versions = {name: x._version for name, x in buffers.items()}
        with Snapshot(model, parameters=bool(buffers)):
            if buffers:
                run()
            after = dict(model.named_buffers(remove_duplicate=False))
        for name in buffers:
            _require_replaceable(name, after.get(name), buffers)
        self.tensors: dict[str, torch.Tensor] = {
            name: x
            for name, x in buffers.items()
            if name in after and (after[name] is not x or x._version != versions[name])
        }
        for buffer in buffers.values():
            self.name_of(buffer)  # Tracing would fail on shared memory without saying why.
        self._initial = {name: x.clone() for name, x in self.tensors.items()}

    def name_of(self, tensor: torch.Tensor) -> str | None:
        """Of the written buffer that a tensor of the model is, under whichever name."""
        found = None
        for name, buffer in self.tensors.items():
            if tensor is buffer or (_shares_memory(tensor, buffer) and tensor.is_set_to(buffer)):
                found = found or name
            elif _shares_memory(tensor, buffer):
                raise ops.NotSupportedError(
                    f"the model writes {name}, and uses another tensor on the same memory; keep"
                    " one buffer, and take its views in forward"
                )
        return found

    def values(self) -> dict[str, torch.Tensor]:
        """Copies of what the model holds now."""
        values = {name: self._model.get_buffer(name).clone() for name in self.tensors}
        for name, value in values.items():
            if not _is_like(value, self.tensors[name]):
                raise ValueError(f"the model gives {name} another shape or dtype")
        return values

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        """Leaving the block undoes what it did to the buffers."""
        saved = self.values()
        held = {name: self._model.get_buffer(name) for name in saved}
        try:
            yield
        finally:
            for name, buffer in held.items():
                owner, _, attribute = name.rpartition(".")
                self._model.get_submodule(owner)._buffers[attribute] = buffer
                buffer.data.copy_(saved[name])

    def declare(self, graph: ops.Graph) -> dict[str, ops.Tensor]:
        return {
            name: graph.state(name, value.shape, value.dtype, initial=_unless_zeros(value))
            for name, value in self._initial.items()
        }

    def copy_to(self, graph: ops.Graph) -> None:
        """Has the graph go on from what the model holds now."""
        for name, value in self.values().items():
            graph.bind_state(name, ops.from_dlpack(aligned(value.detach())).clone())


def _require_replaceable(
    name: str, new: torch.Tensor | None, buffers: Mapping[str, torch.Tensor]
) -> None:
    """Tracing would fail on these without saying why."""
    old = buffers[name]
    if new is None or new is old:
        return
    if not _is_like(new, old):
        raise ops.NotSupportedError(
            f"the model replaces self.{name}, {old.dtype} {tuple(old.shape)}, with {new.dtype}"
            f" {tuple(new.shape)}, but a state keeps its shape and dtype; start the buffer with"
            " those, or pass it as an input and return its new value"
        )
    if other := next((other for other, x in buffers.items() if x is new), None):
        raise ops.NotSupportedError(
            f"the model assigns the buffer {other} to self.{name}; assign a clone() of it"
        )


def _unless_zeros(tensor: torch.Tensor) -> torch.Tensor | None:
    """A large cache of zeros needs no constant."""
    return tensor.detach() if tensor.any() else None


def _is_like(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    return (tensor.shape, tensor.dtype) == (other.shape, other.dtype)


def _shares_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    is_stored = a.layout == b.layout == torch.strided and a.numel() > 0
    return bool(is_stored and a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr())
