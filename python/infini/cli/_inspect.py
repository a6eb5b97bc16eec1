"""`infiniops inspect`: describes a saved graph."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from infini import _core, ops


def describe_file(path: Path) -> Iterator[str]:
    """Lines of text. Loading the file checks all of it, so a damaged one gives an error."""
    file = _core.GraphFile(os.fsencode(path), "cpu")
    for name, recording in file.graphs().items():
        yield f"graph {_escaped(name)}"
        yield from _describe_graph(ops.Graph()._adopt(recording))
    yield "memory"
    yield _line("constants", _size(file.constant_bytes))
    yield _line("plain", _size(file.plain_bytes))
    yield _line("states", _size(file.state_bytes))


def _describe_graph(graph: ops.Graph) -> Iterator[str]:
    for role, ports in ("input", graph.inputs), ("output", graph.outputs), ("state", graph.states):
        for port in ports:
            shape = ", ".join(_escaped(str(axis)) for axis in port.shape)
            yield _line(role, f"{_escaped(port.name)}: {port.dtype.name} [{shape}]")
    for guard in graph.guards:
        yield _line("needs", _escaped(guard))
    counts = ", ".join(
        f"{_escaped(name)} {n}" for name, n in Counter(graph.operators).most_common()
    )
    yield _line("operators", f"{len(graph)} calls" + (f": {counts}" if counts else ""))
    obstacle = graph._runner().obstacle_to_batching()
    yield _line("batcher", f"no: {_escaped(obstacle)}" if obstacle else "rows are independent")
    sizes = graph._runner().captured_sizes()
    at = ", ".join(f"{_escaped(extent)} = {size}" for extent, size in sizes.items())
    yield _line("arena", _arena(graph, sizes) + (f" with {at}" if at else ""))


def _arena(graph: ops.Graph, sizes: dict[str, int]) -> str:
    try:
        return _size(graph.arena_bytes_for(**sizes))
    except (ValueError, IndexError):
        return "unknown"  # The graph cannot take the bucket that these sizes are padded to.


def _line(label: str, text: str) -> str:
    return f"  {label:<10} {text}"


def _size(count: int) -> str:
    return f"{count:,} bytes"


def _escaped(text: str) -> str:
    """Escapes control characters, which a terminal would interpret."""
    return text if text.isprintable() else repr(text)
