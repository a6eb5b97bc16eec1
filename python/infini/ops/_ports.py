"""The named inputs, outputs and states of a graph."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from infini import _core
from infini._core import Device, DType, Tensor
from infini.ops._creation import tensor


class Port(NamedTuple):
    name: str
    shape: tuple[int | str, ...]
    dtype: DType
    device: Device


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
    """A tensor for each port, on its device. Those that are `written` must be so already."""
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
    return tensor(value, port.dtype, port.device) if ours is None else ours.to(device=port.device)
