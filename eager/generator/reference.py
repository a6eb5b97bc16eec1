"""Emits the operator reference."""

from generator import text
from generator.schema import OPERATORS, Operator, Parameter, Signature

_INTRODUCTION = """\
# Operators

Each operator means the same in C, C++ and Python. [Calling operators](calling.md) has the rules
that they share: results, dtypes, layouts, limits and errors.

A heading gives the Python call with its defaults. Each row is one signature: a C function, an
overload in `infini::ops::functional` (named as in C, without prefix and suffix) and a positional
form in Python. C and C++ take a handle and a config first. `?` marks an optional argument.
"""


def _with_default(parameter: Parameter) -> str:
    return parameter.name + (f"={parameter.default!r}" if parameter.has_default else "")


def _row(op: Operator, signature: Signature) -> str:
    arguments = ", ".join(p.name + "?" * p.optional for p in signature.parameters)
    return f"| `infiniOps{op.camel}{signature.suffix}` | `{arguments}` |"


def _entry(op: Operator) -> str:
    rows = "\n".join(_row(op, signature) for signature in op.signatures())
    return (
        f"## {op.name}\n\n`ops.{op.name}({', '.join(map(_with_default, op.parameters))})`\n\n"
        f"{op.doc}\n\n| C function | Arguments |\n|---|---|\n{rows}\n"
    )


def page() -> str:
    return "\n".join([f"<!-- {text.NOTICE} -->\n", _INTRODUCTION, *map(_entry, OPERATORS)])
