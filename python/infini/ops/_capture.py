"""Recording a block of operator calls."""

import os
from collections.abc import Iterable, Mapping, Sequence
from types import TracebackType
from typing import Any, Literal, Never, Self

from infini import _core
from infini._core import DType, Extent, Tensor
from infini.ops._options import PassNames, graph_options
from infini.ops._ports import Port, RunInfo, make_port, match_inputs
from infini.ops._profile import Profile
from infini.ops._reads import HostReads
from infini.ops._types import DeviceLike, DTypeLike, PathLike, TensorLike

Buckets = Mapping[str, Iterable[int]]
Relation = Literal["==", "!=", "<", "<=", ">", ">="]

_MAX_SIZE = 2**63 - 1
_MIXED_OUTPUTS = "in a graph with named tensors, each output needs a name: graph.output(y, 'y')"


class Graph:
    """The calls of one `with ops.capture()` block. It keeps alive every tensor that they use.

    A graph with named inputs or outputs is started with `run`, and any other with `replay`.

    Attributes:
        inputs, outputs, states: The named tensors, once the block has ended.
        guards: What the graph needs of its sizes, such as "seq <= 512".
    """

    def __init__(
        self,
        *,
        optimize: bool = True,
        disable: PassNames = (),
        buckets: Buckets | None = None,
        max_execs: int = 64,
    ) -> None:
        self._options = graph_options(optimize, disable)
        self._buckets = {extent: list(sizes) for extent, sizes in (buckets or {}).items()}
        if max_execs < 1 or any(size < 1 for each in self._buckets.values() for size in each):
            raise ValueError(
                f"max_execs is {max_execs} and buckets is {self._buckets}, but max_execs and every"
                " bucket size must be at least 1"
            )
        self._max_execs = max_execs
        self._entered = self._has_names = self._has_unnamed_output = False
        self._examples: dict[str, int] = {}
        self._capture: _core.Capture | None = None
        self._reads: HostReads | None = None
        self._executor: _core.GraphExec | _core.Runner | None = None
        self._operators: tuple[str, ...] = ()
        self._written: list[str] = []
        self.inputs: tuple[Port, ...] = ()
        self.outputs: tuple[Port, ...] = ()
        self.states: tuple[Port, ...] = ()
        self.guards: tuple[str, ...] = ()

    def __enter__(self) -> Self:
        if self._entered:
            raise ValueError("a graph is recorded once; call ops.capture() again")
        reads = HostReads()
        self._capture = _core.Capture(reads.observe)
        self._reads, self._entered = reads, True
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        capture, self._capture = self._open_capture(), None
        reads, self._reads = self._reads, None
        capture.leave()
        if error is None:
            self._reads = reads and reads.finalize(capture)
            self._instantiate(capture.end())
        elif self._examples:
            sizes = ", ".join(f"{name} = {size}" for name, size in self._examples.items())
            error.add_note(
                f"The graph was being checked with {_core.printable(sizes)}; see graph.extent."
            )

    # Inside the block

    def extent(
        self,
        name: str,
        examples: Sequence[int] = (),
        *,
        min: int = 0,
        max: int | None = None,
        multiple_of: int = 1,
    ) -> Extent:
        """A size that may change from run to run. `run` refuses one outside its range.

        Each call of the block is checked at two `examples` of it: by default, primes from 11 up,
        where the range allows. Give the range and the examples before the extent is first used.
        """
        largest = _MAX_SIZE if max is None else max
        bounds = _checked({"min": min, "max": largest, "multiple_of": multiple_of})
        extent = self._named_capture().name_extent(name, examples, **bounds)
        self._examples[name] = _core.example_of(extent)
        return extent

    def require(self, left: Extent | int, relation: Relation, right: Extent | int) -> None:
        """Has `run` refuse the sizes that fail a comparison: `require(seq, "<=", 2 * batch)`."""
        self._named_capture().require(left, relation, right)

    def input(
        self,
        name: str,
        shape: Sequence[int | str | Extent],
        dtype: DTypeLike = DType.float32,
        device: DeviceLike = "cpu",
        *,
        pad: float | None = None,
    ) -> Tensor:
        """A tensor that is given to each `run`. An axis with a name may have any size.

        `pad` is the pad value, such as -1 for cache slots. Without it, only the batch axis can
        be padded, by repeating the last row.
        """
        if name in ("stream", "runs"):
            raise ValueError(
                f"'{name}' is a keyword of run or profile; give the input another name"
            )
        return self._named_capture().add_input(name, self._sizes(shape), dtype, device, pad)

    def state(
        self,
        name: str,
        shape: int | Sequence[int | str | Extent],
        dtype: DTypeLike = DType.float32,
        device: DeviceLike = "cpu",
        *,
        initial: TensorLike | None = None,
    ) -> Tensor:
        """A tensor that keeps its contents between runs.

        It starts, resets and loads as zeros, or as `initial`, which needs a fixed shape. An axis
        with a name starts at that extent's minimum, and `bind_state` sets its size.
        """
        sizes = self._sizes(shape if isinstance(shape, Iterable) else [shape])
        state = self._named_capture().add_state(name, sizes, dtype, device)
        if initial is not None:
            self._named_capture().set_initial_value(name, _core.snapshot(initial, device))
        return state

    def output(self, tensor: TensorLike, name: str | None = None) -> Tensor:
        """Has `run` return the tensor under `name`.

        Without a name, makes a temporary readable after each replay, which overwrites it.
        """
        if name is not None:
            self._named_capture().add_output(tensor, name)
            return _core.as_tensor(tensor)
        if self._has_names:
            raise ValueError(_MIXED_OUTPUTS)
        self._has_unnamed_output = True
        return self._open_capture().keep(tensor)

    # Without names

    def replay(self, *unexpected: Never, stream: int | None = None) -> None:
        """Runs the recorded calls once. Inside another capture, records them there."""
        if unexpected:
            raise TypeError("replay runs once and takes no count; give a stream as stream=")
        executor = self._exec()
        if self._reads:
            self._reads.require_unchanged()
        executor.launch(stream)

    def rebind(self, recorded: TensorLike, replacement: TensorLike) -> None:
        """Has later replays use `replacement`, of the same layout, where the block used `recorded`.

        Recorded tensors that overlap move together.
        """
        executor = self._exec()
        if self._reads:
            self._reads.require_unread(_core.as_tensor(recorded))
        executor.rebind(recorded, replacement)

    # With names

    def run(
        self, /, *by_position: Any, stream: int | None = None, **by_name: Any
    ) -> dict[str, Tensor]:
        """Runs on these inputs, at their sizes. Returns new tensors, by the outputs' names.

        Inside another capture, it records its calls there.
        """
        runner = self._runner()
        if self._reads:
            self._reads.require_unchanged()
        if (named := runner.run_by_name(by_position, by_name, stream)) is not None:
            return named
        inputs = match_inputs(self.inputs, self._written, by_position, by_name)
        results = runner.call(inputs, stream)
        return {port.name: result for port, result in zip(self.outputs, results, strict=True)}

    def run_into(
        self,
        outputs: Mapping[str, TensorLike],
        /,
        *by_position: Any,
        stream: int | None = None,
        **by_name: Any,
    ) -> None:
        """As `run`, but fills the given outputs, which must have the shapes of `output_shapes`."""
        runner, names = self._runner(), [port.name for port in self.outputs]
        if not isinstance(outputs, Mapping) or not outputs.keys() <= set(names):
            raise TypeError(
                f"run_into first takes a dict of tensors for some of the outputs {names}"
            )
        if self._reads:
            self._reads.require_unchanged()
        inputs = match_inputs(self.inputs, self._written, by_position, by_name)
        runner.run_into(inputs, [outputs.get(name) for name in names], stream)

    def add_case(self, other: "Graph") -> None:
        """Has `run` use the calls of `other` at the sizes that this graph's guards exclude.

        Both take and give the same tensors, and neither has a state.
        """
        if other._reads:
            raise ValueError(
                "the other graph's block read a tensor into Python, so it cannot be a case; pass"
                " that tensor to operators as it is"
            )
        recording = self._runner().recording()
        recording.add_case(other._runner().recording())
        self._instantiate(recording)

    def prepare(self, /, **sizes: int) -> None:
        """Builds the exec for these sizes of the named extents, ahead of its first run."""
        self._runner().prepare(_checked(sizes))

    def arena_bytes_for(self, /, **sizes: int) -> int:
        """The arena that these sizes need. All sizes share one, as large as the largest need."""
        return self._runner().arena_bytes_for(_checked(sizes))

    def output_shapes(self, /, **sizes: int) -> dict[str, tuple[int, ...]]:
        """What `run` would return for these sizes."""
        shapes = self._runner().output_shapes(_checked(sizes))
        return {port.name: shape for port, shape in zip(self.outputs, shapes, strict=True)}

    def get_state(self, name: str) -> Tensor:
        """The tensor that runs now use for this state."""
        return self._runner().state(name)

    def bind_state(self, name: str, tensor: TensorLike) -> None:
        """Has later runs use `tensor` for this state. Only its named axes may differ."""
        if self._reads:
            self._reads.require_unread(self.get_state(name))
        self._runner().bind_state(name, tensor)

    def reset_state(self, stream: int | None = None) -> None:
        """Gives every state its initial value, or zeros."""
        self._runner().reset_states(stream)

    def cache_info(self) -> RunInfo:
        """The exec cache's hits, misses and evictions, and how much padding there was."""
        return RunInfo(*self._runner().counts())

    def save(self, path: PathLike, *, state: bool = False, stream: int | None = None) -> None:
        """Writes the graph, its buckets and its constants to one file, for `ops.load` or for C.

        The file is replaced atomically. A state that the graph writes is saved with its
        contents only if `state` is true. A tensor that the graph only reads is saved as it is now.
        One from outside the block that it writes must be a state. A graph whose block read a state
        as numbers cannot be saved.
        """
        _core.save_graphs([("main", self._saveable())], os.fsencode(path), bool(state), stream)

    # Either way

    def explain(self, /, **sizes: int) -> str:
        """What was fused, batched or dropped, why other calls were not, and the arena's size."""
        return self._runner().explain(_checked(sizes)) if sizes else self._finished().explain()

    def to_dot(self, /, **sizes: int) -> str:
        """The kernels and what passes between them, in Graphviz's language."""
        return self._runner().to_dot(_checked(sizes)) if sizes else self._finished().to_dot()

    def profile(self, /, runs: int = 1, stream: int | None = None, **inputs: Any) -> Profile:
        """Replays or runs `runs` times, with all effects, and times each step."""
        executor = self._finished()
        if self._reads:
            self._reads.require_unchanged()
        return Profile(executor, match_inputs(self.inputs, self._written, (), inputs), runs, stream)

    @property
    def operators(self) -> tuple[str, ...]:
        """The name of each recorded call, in order."""
        self._finished()
        return self._operators

    @property
    def arena_bytes(self) -> int:
        """The memory that the temporaries and the kernels' workspaces share."""
        return self.cache_info().arena_bytes if self._has_names else self._exec().arena_bytes()

    def __len__(self) -> int:
        return len(self.operators)

    def _instantiate(self, recording: _core.Recording) -> None:
        self._operators = tuple(recording.operators())
        if not self._has_names and not self._buckets:
            self._executor = _core.GraphExec(recording, self._options)
            return
        runner = self._executor = _core.Runner(
            recording, self._options, self._buckets, self._max_execs, False
        )
        self._written = runner.written_inputs()
        self.inputs, self.outputs, self.states = (
            tuple(map(make_port, ports))
            for ports in (runner.inputs(), runner.outputs(), runner.states())
        )
        self.guards = tuple(runner.guards())

    def _sizes(self, shape: Iterable[int | str | Extent]) -> list[int | Extent]:
        return [self.extent(size) if isinstance(size, str) else size for size in shape]

    def _adopt(self, loaded: _core.Recording) -> Self:
        self._entered = self._has_names = True
        self._instantiate(loaded)
        return self

    def _saveable(self) -> _core.Runner:
        if type(self._finished()) is not _core.Runner:
            raise ValueError(
                "only a graph with named tensors can be saved: see graph.input and graph.output"
            )
        if self._reads:
            self._reads.require_unchanged()
            for port in self.states:
                if self._reads.overlap(self.get_state(port.name)):
                    raise ValueError(
                        f"the state '{_core.printable(port.name)}' was read into Python during the"
                        " capture, so a loaded graph would not follow it; pass it to operators as"
                        " it is"
                    )
        return self._runner()

    def _open_capture(self) -> _core.Capture:
        if self._capture is None:
            raise ValueError(
                "the graph is not being captured; declare its extents, inputs, states and outputs"
                " inside its `with ops.capture()` block"
            )
        return self._capture

    def _named_capture(self) -> _core.Capture:
        capture = self._open_capture()
        if self._has_unnamed_output:
            raise ValueError(_MIXED_OUTPUTS)
        self._has_names = True
        return capture

    def _finished(self) -> _core.GraphExec | _core.Runner:
        if self._executor is None:
            if self._entered and self._capture is None:
                raise ValueError("the graph's capture failed; fix that error and capture again")
            raise ValueError("the graph's capture has not finished; use it after its `with` block")
        return self._executor

    def _exec(self) -> _core.GraphExec:
        executor = self._finished()
        if type(executor) is not _core.GraphExec:
            raise ValueError(
                "the graph has named tensors, so it cannot be replayed or rebound; start it with"
                " graph.run"
            )
        return executor

    def _runner(self) -> _core.Runner:
        executor = self._finished()
        if type(executor) is not _core.Runner:
            raise ValueError("the graph has no named tensors; start it with graph.replay")
        return executor


def _checked(sizes: dict[str, int]) -> dict[str, int]:
    for name, size in sizes.items():
        if not 0 <= size <= _MAX_SIZE:
            raise ValueError(f"{_core.printable(name)} is {size}, but a size must be in [0, 2**63)")
    return sizes


def capture(
    *,
    optimize: bool = True,
    disable: PassNames = (),
    buckets: Buckets | None = None,
    max_execs: int = 64,
) -> Graph:
    """Records this thread's or task's operator calls in a `with` block, and runs none.

    Tensors that the block allocates are temporaries, unless given to `graph.output`. Work by other
    libraries is not recorded, and Python numbers are fixed: keep what changes in tensors.
    Contents that the block read into Python must stay as they were, or a replay raises.

    Args:
        optimize: When off, calls run strictly one by one and temporaries share no memory. The
            results are bitwise equal.
        disable: Passes to switch off, from `ops.graph_passes()`.
        buckets: For named extents, the sizes to pad them up to; an empty list means the default.
            The batch is padded without being listed.
        max_execs: For how many sizes to keep an exec. The least recently used one is dropped.
    """
    return Graph(optimize=optimize, disable=disable, buckets=buckets, max_execs=max_execs)
