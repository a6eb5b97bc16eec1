"""The named inputs, outputs and states of a graph."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from infini import _core
from infini._core import Device, DType, Tensor
from infini.ops._creation import tensor


class _Layout(NamedTuple):
    name: str
    shape: tuple[int | str, ...]
    dtype: DType
    device: Device


class Port(_Layout):
    """A named tensor of a graph. An axis that varies is text, such as "seq - 1".

    Attributes:
        guards: What the graph needs of this input's or state's extents, such as "seq <= 512".
    """

    guards: tuple[str, ...] = ()

    def __repr__(self) -> str:
        layout = super().__repr__()
        return f"{layout[:-1]}, guards={self.guards})" if self.guards else layout


def make_port(described: "_core._Port") -> Port:
    port = Port(*described[:4])
    port.guards = described[4]
    return port


class RunInfo(NamedTuple):
    """The execs of a graph, the arena that they share, and the batch's rows over all runs."""

    hits: int
    misses: int
    evictions: int
    execs: int
    arena_bytes: int
    rows: int
    filler_rows: int


def match_inputs(
    ports: Sequence[Port],
    written: Container[str],
    by_position: Sequence[Any],
    by_name: Mapping[str, Any],
) -> list[Tensor]:
    """A tensor for each port. One that is `written` must be on its device already."""
    names = [port.name for port in ports]
    given = dict(zip(names, by_position, strict=False), **by_name)
    if len(by_position) + len(by_name) != len(names) or given.keys() != set(names):
        raise TypeError(
            f"the graph takes the inputs {names}, but got {len(by_position)} by position and"
            f" {list(by_name)} by name; pass each input once"
        )
    return [_as_input(port, given[port.name], port.name in written) for port in ports]


def _as_input(port: Port, value: Any, is_written: bool) -> Tensor:
    ours = _core.as_tensor(value) if _core.is_tensor(value) else None
    if ours is not None and ours.device == port.device:
        return ours
    if is_written:
        name = _core.printable(port.name)
        given = (
            f"a {_core.printable(type(value).__name__)}"
            if ours is None
            else f"one on {ours.device}"
        )
        raise ValueError(
            f"the graph writes {name}, so it must be a tensor on {port.device}; got {given}"
        )
    if _core.is_capturing() or (ours is not None and ours.device.type != "cpu"):
        return (
            tensor(value, port.dtype, port.device) if ours is None else ours.to(device=port.device)
        )
    # The runner uploads all that is on the host in one copy.
    return tensor(value, port.dtype) if ours is None else ours
