"""Graphs in a file that opens on any device, with or without Python."""

import os
from collections.abc import Mapping

from infini import _core
from infini.ops._capture import Buckets, Graph
from infini.ops._options import PassNames
from infini.ops._types import DeviceLike, PathLike


def save(
    graphs: Mapping[str, Graph], path: PathLike, *, state: bool = False, stream: int | None = None
) -> None:
    """As `Graph.save`, for several graphs by name.

    Constants and states that they share are stored once, and shared again by `load_all`.
    """
    if not isinstance(graphs, Mapping) or not all(
        isinstance(name, str) and isinstance(graph, Graph) for name, graph in graphs.items()
    ):
        raise TypeError("save takes a dict of graphs by name; for one graph, use graph.save")
    runners = [(name, graph._saveable()) for name, graph in graphs.items()]
    _core.save_graphs(runners, os.fsencode(path), bool(state), stream)


def load(
    path: PathLike,
    device: DeviceLike = "cpu",
    *,
    optimize: bool = True,
    disable: PassNames = (),
    buckets: Buckets | None = None,
    max_execs: int = 64,
) -> Graph:
    """The graph that `Graph.save` wrote, with all its tensors on `device`.

    The whole file is checked, and no code in it runs. The options are those of `capture`; an extent
    that `buckets` leaves out has the buckets that it was saved with.
    """
    graph = Graph(optimize=optimize, disable=disable, buckets=buckets, max_execs=max_execs)
    recordings = _core.GraphFile(os.fsencode(path), device).graphs()
    if len(recordings) > 1:
        name = _core.printable(os.fsdecode(path))
        raise ValueError(f"{name} has the graphs {list(recordings)}; use load_all")
    return graph._adopt(*recordings.values())


def load_all(
    path: PathLike,
    device: DeviceLike = "cpu",
    *,
    optimize: bool = True,
    disable: PassNames = (),
    buckets: Mapping[str, Buckets] | None = None,
    max_execs: int = 64,
) -> dict[str, Graph]:
    """As `load`, for every graph of a file, by name. `buckets` goes by those names too."""
    recordings = _core.GraphFile(os.fsencode(path), device).graphs()
    buckets = buckets or {}
    if unknown := buckets.keys() - recordings.keys():
        raise ValueError(f"buckets names {sorted(unknown)}, but the graphs are {list(recordings)}")
    passes = [disable] if isinstance(disable, str) else list(disable)
    return {
        name: Graph(
            optimize=optimize, disable=passes, buckets=buckets.get(name), max_execs=max_execs
        )._adopt(recording)
        for name, recording in recordings.items()
    }
