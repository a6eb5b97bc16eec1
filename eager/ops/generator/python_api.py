"""Emits the Python module that names the operators, and its stub.

The binding itself reads the operator table, so it needs no code per operator.
"""

import textwrap
from collections.abc import Iterator

from generator import text
from generator.schema import OPERATORS, Kind, Operator, Parameter

_TYPES = {
    Kind.TENSOR: "TensorLike",
    Kind.TENSORS: "Sequence[TensorLike]",
    Kind.BOOL: "bool",
    Kind.INT: "int | Extent",
    Kind.FLOAT: "Number",
    Kind.SCALAR: "Number",
    Kind.STRING: "str",
    Kind.INTS: "Sequence[int | Extent] | int | Extent",
    Kind.DTYPE: "DTypeLike",
}
_COMMON = ["stream: int | None = None", "implementation_index: int | None = None"]
_NAMES = [op.name for op in OPERATORS]
# `infini.ops` has its own forms of these, which take more kinds of arguments.
_WRAPPED = ("arange", "maximum", "minimum", "where")
_EXPORTED = [name for name in _NAMES if name not in _WRAPPED] + [op.camel for op in OPERATORS]


def _declare(parameter: Parameter, *, default: bool) -> str:
    types = [_TYPES[kind] for kind in (parameter.kind, parameter.alternative) if kind]
    annotated = f"{parameter.name}: " + " | ".join(types + ["None"] * parameter.optional)
    return f"{annotated} = {parameter.default!r}" if default else annotated


def _overloads(op: Operator) -> Iterator[tuple[list[str], str]]:
    arguments = [p for p in op.parameters if not p.is_result]
    inputs = [_declare(p, default=p.has_default) for p in arguments]
    results = [p for p in op.parameters if p.is_result]
    if not results:
        yield [*inputs, "*"], "None"
        return
    for form in op.forms.values():
        yield [*(_declare(p, default=p.is_result and p.optional) for p in form), "/", "*"], "None"
    yield [*inputs, "*", *(_declare(p, default=p.optional) for p in results)], "None"
    if len(results) == 1:
        yield [*inputs, "*"], "Tensor"
        return
    # A further result is returned on request, by a flag that is named after it.
    flags = {f"return_{p.name}" for p in results if p.optional}
    if len(flags) == len(results) - 1 and flags <= {p.name for p in op.parameters}:
        unrequested = [
            f"{p.name}: Literal[False] = False" if p.name in flags else declared
            for p, declared in zip(arguments, inputs, strict=True)
        ]
        yield [*unrequested, "*"], "Tensor"
    yield [*inputs, "*"], "Any"


def _stub(op: Operator) -> str:
    overloads = list(_overloads(op))
    doc = textwrap.indent(f'"""{op.doc}"""', "    ")
    return "\n".join(
        "@overload\n" * (len(overloads) > 1)
        + text.call(f"def {op.name}", parameters + _COMMON, f" -> {result}:\n{doc}")
        for parameters, result in overloads
    )


def module() -> str:
    lines = [f'"""{text.NOTICE}"""', "", "from infini._core import operators as _table"]
    lines += ["from infini._operator_class import class_of as _class_of", ""]
    lines += [f'{name} = _table["{name}"]' for name in _NAMES]
    lines += [f'{op.camel} = _class_of("{op.camel}", {op.name})' for op in OPERATORS]
    return "\n".join([*lines, "", f"__all__ = {_EXPORTED!r}", ""])


def stub() -> str:
    imports = [
        f"# {text.NOTICE}",
        "# Where a positional call fits two overloads, the first is meant, at run time too.",
        '# mypy: disable-error-code="overload-overlap"',
        "from collections.abc import Sequence",
        "from typing import Any, Literal, overload",
        "",
        "from infini._core import Extent, Tensor",
        "from infini._operator_class import OperatorClass",
        "from infini.ops._types import DTypeLike, Number, TensorLike",
        "",
        f"__all__ = {_EXPORTED!r}",
    ]
    classes = (f"class {op.camel}(OperatorClass): ..." for op in OPERATORS)
    return "\n\n".join(["\n".join(imports), *map(_stub, OPERATORS), *classes]) + "\n"
