"""Recording a block of operator calls."""

from types import TracebackType
from typing import Self

from infini import _core
from infini._core import Tensor
from infini.ops._options import PassNames, graph_options
from infini.ops._profile import Profile
from infini.ops._types import TensorLike


class Graph:
    """The calls of one `with ops.capture()` block. It keeps alive every tensor that they use."""

    def __init__(self, *, optimize: bool = True, disable: PassNames = ()) -> None:
        self._options = graph_options(optimize, disable)
        self._entered = False
        self._capture: _core.Capture | None = None
        self._exec: _core.GraphExec | None = None
        self._operators: tuple[str, ...] = ()

    def __enter__(self) -> Self:
        if self._entered:
            raise ValueError("a graph is recorded once; call ops.capture() again")
        self._capture = _core.Capture()
        self._entered = True
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        capture, self._capture = self._open(), None
        capture.leave()
        if error is None:
            recording = capture.end()
            self._exec = _core.GraphExec(recording, self._options)
            self._operators = tuple(recording.operators())

    def output(self, tensor: TensorLike) -> Tensor:
        """Makes a temporary readable after each replay, which overwrites it. Returns it."""
        return self._open().keep(tensor)

    def replay(self, stream: int | None = None) -> None:
        """Runs the recorded calls. Inside another capture, records them there."""
        self._ready().launch(stream)

    def rebind(self, recorded: TensorLike, replacement: TensorLike) -> None:
        """Has later replays use `replacement`, of the same layout, where the block used `recorded`.

        Recorded tensors that overlap move together.
        """
        self._ready().rebind(recorded, replacement)

    def explain(self) -> str:
        """What was fused, batched or dropped, why other calls were not, and the arena's size."""
        return self._ready().explain()

    def to_dot(self) -> str:
        """The kernels and what passes between them, in Graphviz's language."""
        return self._ready().to_dot()

    def profile(self, runs: int = 1, stream: int | None = None) -> Profile:
        """Replays `runs` times, with all effects, and times each step."""
        return Profile(self._ready(), [], runs, stream)

    @property
    def operators(self) -> tuple[str, ...]:
        """The name of each recorded call, in order."""
        self._ready()
        return self._operators

    @property
    def arena_bytes(self) -> int:
        """The memory that the temporaries and the kernels' workspaces share."""
        return self._ready().arena_bytes()

    def __len__(self) -> int:
        return len(self.operators)

    def _open(self) -> _core.Capture:
        if self._capture is None:
            raise ValueError("this can only be done inside the graph's `with` block")
        return self._capture

    def _ready(self) -> _core.GraphExec:
        if self._exec is None:
            failed = self._entered and self._capture is None
            raise ValueError(f"the graph's capture {'failed' if failed else 'has not finished'}")
        return self._exec


def capture(*, optimize: bool = True, disable: PassNames = ()) -> Graph:
    """Records this thread's operator calls in a `with` block, in place of running them.

    Tensors that the block allocates are temporaries, unless given to `graph.output`. Work by other
    libraries is not recorded, and Python numbers are fixed: keep what changes in tensors.

    Args:
        optimize: When off, calls run strictly one by one and temporaries share no memory. The
            results have the same bits.
        disable: Passes to switch off, from `ops.graph_passes()`.
    """
    return Graph(optimize=optimize, disable=disable)
