"""Puts a case's arguments on a device, calls the operator, and checks all that it touched."""

import itertools

import numpy as np

from arrays import VIEWS, Guarded, constant, is_float, name_of
from infini import ops

WRITABLE_LAYOUTS = (*VIEWS, "mixed")
READ_ONLY_LAYOUTS = (
    "repeated-first",
    "repeated-last",
    "constant-dense",
    "constant-transposed",
    "constant-padded",
    "constant-reversed",
)
LAYOUTS = (*WRITABLE_LAYOUTS, *READ_ONLY_LAYOUTS)


def arrays_in(arguments):
    """Yields a key, a name and an array for each array argument, and each member of a list."""
    for name, value in arguments.items():
        for index, member in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(member, np.ndarray):
                yield (name, index), name, member


def map_arrays(arguments, function):
    mapped = {
        name: value[:] if isinstance(value, list) else value for name, value in arguments.items()
    }
    for key, name, array in arrays_in(arguments):
        if isinstance(mapped[name], list):
            mapped[name][key[1]] = function(key, array)
        else:
            mapped[name] = function(key, array)
    return mapped


class Call:
    """Arguments on a device. What is `written` takes the nearest layout that can be written."""

    def __init__(self, operator, arguments, device, layout="dense", written=()):
        self.operator = operator
        self._device = device
        self._kind, _, self._variant = layout.rpartition("-")
        in_turn = ("transposed", "dense", "reversed", "padded", "stepped")
        self._views = itertools.cycle(
            in_turn if layout == "mixed" else [layout if layout in VIEWS else "dense"]
        )
        self._written = written
        self._guards = {}
        self.held = map_arrays(arguments, self._repeat)
        self.tensors = map_arrays(self.held, self._place)

    def _repeats(self, name, array):
        # Repeated indices would have several threads write one place.
        steers_writes = self._written and not is_float(array.dtype)
        return self._kind == "repeated" and name not in self._written and not steers_writes

    def _core(self, array):
        if array.ndim == 0:
            return array
        return array[:1] if self._variant == "first" else array[..., :1]

    def _repeat(self, key, array):
        if not self._repeats(key[0], array):
            return array
        return np.broadcast_to(self._core(array), array.shape)

    def _place(self, key, array):
        if self._kind == "constant" and key[0] not in self._written:
            return constant(array, self._device, self._variant)
        if self._repeats(key[0], array):
            self._guards[key] = Guarded(self._core(array), self._device)
            return self._guards[key].tensor.broadcast_to(array.shape)
        self._guards[key] = Guarded(array, self._device, next(self._views))
        return self._guards[key].tensor

    def give_outputs(self, expected):
        for name, result in expected.items():
            if name not in self.held:
                self._guards[name, 0] = Guarded(result.junk(), self._device, next(self._views))
                self.tensors[name] = self._guards[name, 0].tensor

    def overwrite(self, arguments):
        """Changes the contents of all tensors but constants."""
        for key, _, array in arrays_in(arguments):
            if key in self._guards:
                self._guards[key].write(array)

    def invoke(self, form=None, defaults=None):
        """Calls by keyword, or by position with the parameters of `form`."""
        function = getattr(ops, self.operator)
        if form:
            return function(*[(defaults | self.tensors)[name] for name in form])
        if self.operator == "arange":  # It has no input to tell the device.
            return function(**self.tensors, device=self._device)
        return function(**self.tensors)

    def read(self, names):
        """The contents of the named tensors. Fails if anything else has changed."""
        for (name, _), guard in self._guards.items():
            if name not in names:
                guard.assert_untouched()
        return {name: self._guards[name, 0].read() for name in names}

    def assert_untouched(self):
        self.read(())

    def assert_canaries_intact(self):
        for guard in self._guards.values():
            guard.read()


def prepare(case, device, dtype=None, layout="dense", seed=0, outputs_given=True):
    """Returns the call and what to expect of it."""
    arguments = case.draw(dtype, seed)
    expected = case.expect(arguments)
    call = Call(case.operator, arguments, device, layout, expected.keys() & arguments.keys())
    if layout.startswith("repeated"):
        expected = case.expect(call.held)
    if outputs_given:
        call.give_outputs(expected)
    return call, expected


def verify(results, expected, context):
    for name, result in expected.items():
        try:
            result.verify(results[name])
        except AssertionError as error:
            error.add_note(f"in {name} of {context}")
            raise


def check(case, device, dtype=None, layout="dense"):
    """Runs a case with its outputs given, compares it with the reference, returns what it wrote."""
    call, expected = prepare(case, device, dtype, layout)
    assert call.invoke() is None, "a call with its outputs given returns nothing"
    results = call.read(expected)
    verify(results, expected, f"{case}, {name_of(dtype or case.dtypes[0])}, {layout}")
    return results
