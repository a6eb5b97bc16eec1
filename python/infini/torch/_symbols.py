"""PyTorch's symbolic sizes, which are SymPy expressions, as our extents and guards."""

import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import sympy
from torch.utils._sympy import functions

from infini import ops

Symbols = Mapping[sympy.Symbol, Any]

_FUNCTIONS: dict[type, Callable[[Any, Any], Any]] = {
    sympy.Add: operator.add,
    sympy.Mul: operator.mul,
    sympy.Pow: operator.pow,
    sympy.Mod: operator.mod,
    sympy.Min: ops.sym_min,
    sympy.Max: ops.sym_max,
    functions.PowByNatural: operator.pow,
    functions.FloorDiv: operator.floordiv,
    functions.CleanDiv: operator.floordiv,
    functions.Mod: operator.mod,
    functions.PythonMod: operator.mod,
    functions.Min: ops.sym_min,
    functions.Max: ops.sym_max,
    functions.IntTrueDiv: operator.truediv,
}
_ROUNDINGS: dict[type, Callable[[Any], Any]] = {
    functions.FloorToInt: math.floor,
    functions.CeilToInt: math.ceil,
}


def evaluate(expression: Any, symbols: Symbols) -> Any:
    """An int or an `Extent`, as the symbols are."""
    if expression.is_Integer:
        return int(expression)
    if expression in symbols:
        return symbols[expression]
    kind = type(expression)
    if kind not in _FUNCTIONS and kind not in _ROUNDINGS:
        raise ops.NotSupportedError(f"a graph cannot calculate {expression} from its inputs' sizes")
    operands = [evaluate(operand, symbols) for operand in expression.args]
    if kind in _ROUNDINGS:
        return _ROUNDINGS[kind](*operands)
    return functools.reduce(_FUNCTIONS[kind], operands)


def comparisons(condition: Any, examples: Mapping[sympy.Symbol, int]) -> Iterator[Any]:
    """Comparisons that together imply it. Of alternatives, they take one that the examples meet."""
    condition = sympy.to_nnf(condition, simplify=False)
    if isinstance(condition, sympy.And):
        for part in condition.args:
            yield from comparisons(part, examples)
    elif isinstance(condition, sympy.Or):
        met = next((x for x in condition.args if x.xreplace(examples) == sympy.true), sympy.false)
        yield from comparisons(met, examples)
    elif condition != sympy.true:
        yield condition
