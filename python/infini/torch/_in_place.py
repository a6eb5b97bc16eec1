"""Finding the updates of a state that need no copy of it.

A trace writes nothing: `cache.index_copy_(...)` there makes a new cache, which replaces the old one
at the end. The update can go into the state itself if nothing reads the old contents afterwards.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

from torch.fx import Graph, Node

from infini.torch._lowerings import UPDATES
from infini.torch._nodes import WRITES_BACK, is_arithmetic, is_view

# For each update, those that act on the view that it writes back.
_Updates = dict[Node, set[Node]]


class InPlace:
    """`results` has the new value of each state's placeholder.

    Attributes:
        updates: The nodes that write their first argument.
        early_readers: Those that read a state before its last update. Since a lowering may return
            its argument, their results must be copied.
    """

    def __init__(self, graph: Graph, results: Mapping[Node, Node]) -> None:
        self.updates: set[Node] = set()
        self.early_readers: set[Node] = set()
        for state, result in results.items():
            updates = _updates_between(functools.partial(operator.is_, state), result)
            if updates and self.updates.isdisjoint(updates):
                self._add_if_safe(graph, state, updates)
        self.early_readers -= self.updates

    def _add_if_safe(self, graph: Graph, state: Node, updates: _Updates) -> None:
        done: list[Node] = []
        seen = {state: 0}  # For each node on the state's memory, how many updates it holds.
        readers = set()
        for node in graph.nodes:
            sources = [source for source in node.all_input_nodes if source in seen]
            if not sources or is_arithmetic(node):
                continue
            if is_view(node):
                seen[node] = seen[sources[0]]
                continue
            for source in sources:
                is_base = node in updates and source is node.args[0] and source not in node.args[1:]
                if not set(done[seen[source] :]) <= (updates[node] if is_base else set()):
                    return
            if node in updates:
                done.append(node)
                seen[node] = len(done)
            elif len(done) < len(updates):
                readers.add(node)
        self.updates.update(updates)
        self.early_readers |= readers


def _updates_between(is_start: Callable[[Node], bool], node: Node) -> _Updates | None:
    """None unless updates alone lead to `node`."""
    updates: _Updates = {}
    while not is_start(node):
        if node.target not in UPDATES:
            return None
        inner = None
        if node.target in WRITES_BACK and not node.kwargs:
            base, source, *place = node.args
            inner = _updates_between(_matcher(WRITES_BACK[node.target], base, place), source)
        updates |= {**(inner or {}), node: set(inner or ())}
        node = node.args[0]
    return updates


def _matcher(view: Any, base: Node, place: list[Any]) -> Callable[[Node], bool]:
    """Tells whether a node is that view of `base`. A trace may take one view several times."""

    def matches(node: Node) -> bool:
        if node.target is not view or node.kwargs or list(node.args[1:]) != place:
            return False
        if node.args[0] is base:
            return True
        is_plain_view = base.target in WRITES_BACK.values() and not base.kwargs
        return is_plain_view and _matcher(base.target, base.args[0], [*base.args[1:]])(node.args[0])

    return matches
