"""Undoing a trace's side effects on Python state, while keeping those of other threads."""

import collections
import contextlib
import dis
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from infini import _core
from infini.ops import _known
from infini.ops._bytecode import changes_items
from infini.ops._guards import ABSENT, Items, WritableState

_STORES_NAME = {
    f"{verb}_{what}" for verb in ("STORE", "DELETE") for what in ("ATTR", "DEREF", "GLOBAL")
}
_NEVER_WRITE = ("LOAD_", "STORE_FAST", "POP_", "PUSH_", "JUMP_", "RETURN_", "PRECALL")


def _instructions(code: types.CodeType) -> dict[int, dis.Instruction]:
    """Those that can write, by offset. A tracer is told of a prefix in place of its instruction."""
    found: dict[int, dis.Instruction] = {}
    for instruction in reversed(list(dis.get_instructions(code))):
        is_prefix = instruction.opname == "EXTENDED_ARG"
        found[instruction.offset] = found[instruction.offset + 2] if is_prefix else instruction
    return {at: each for at, each in found.items() if not each.opname.startswith(_NEVER_WRITE)}


class UndoLog:
    """What this thread writes to `places`.

    While there are other threads, a change is this one's only if it comes about within one of its
    instructions that could make it. If `are_indirect`, any instruction could.
    """

    def __init__(self, places: Sequence[WritableState], are_indirect: bool) -> None:
        self._places, self._are_indirect = places, are_indirect
        self._containers = [place for place in places if place.name is None]
        self._filled_by_reads = [
            place for place in places if issubclass(type(place.owner), collections.defaultdict)
        ]
        self._code: dict[int, tuple[types.CodeType, dict[int, dis.Instruction]]] = {}  # By id.
        self._selected: Sequence[WritableState] = ()
        self._edits: list[tuple[WritableState, Items, Items]] = []

    @contextlib.contextmanager
    def tracking(self) -> Iterator[None]:
        if self._places and len(sys._current_frames()) > 1:
            tracer, profiler = sys.gettrace(), sys.getprofile()
            self._are_indirect |= profiler is not None  # One such as cProfile cannot be put back.
            reader = _core.StepReader(self._select, self._note)
            # Python 3.12 reports instructions only if a frame has asked for them beforehand.
            sys._getframe().f_trace_opcodes = True
            try:
                sys.settrace(reader)
                if profiler is None:
                    sys.setprofile(reader)
                yield
            finally:
                sys.settrace(tracer)
                if profiler is None:
                    sys.setprofile(None)
            return
        before = [place.read() for place in self._places]
        try:
            yield
        finally:
            self._selected = self._places
            self._note(before, [place.read() for place in self._places])

    def undo(self) -> None:
        while self._edits:
            place, before, after = self._edits.pop()
            place.revert(before, after)

    def _note(self, before: Sequence[Items | None], after: Sequence[Items | None]) -> None:
        if _core.is_same(tuple(before), tuple(after)):
            return
        for place, *values in zip(self._selected, before, after, strict=True):
            old, new = ((ABSENT,) if each is None else each for each in values)
            if not _core.is_same(old, new):
                self._edits.append((place, old, new))

    def _select(self, frame: types.FrameType, event: str, arg: Any) -> list[Callable[[], Items]]:
        self._selected = ()
        if event == "call":
            frame.f_trace_opcodes = True
        elif event == "opcode":
            code = frame.f_code
            if id(code) not in self._code:
                self._code[id(code)] = code, _instructions(code)
            if instruction := self._code[id(code)][1].get(frame.f_lasti):
                self._selected = self._written_by(instruction)
        elif event == "c_call" and self._are_indirect:
            self._selected = self._places
        elif event == "c_call" and arg.__name__ in _known.WRITING_METHODS:
            self._selected = [place for place in self._containers if place.owner is arg.__self__]
        return [place.reader for place in self._selected]

    def _written_by(self, instruction: dis.Instruction) -> Sequence[WritableState]:
        name = instruction.opname
        if self._are_indirect:
            return self._places
        if name in _STORES_NAME:
            return [place for place in self._places if place.name == instruction.argval]
        if changes_items(name, instruction.argrepr):
            return self._containers
        return self._filled_by_reads if name == "BINARY_SUBSCR" else ()
