"""Emits the operator reference."""

import itertools
from collections.abc import Iterator

from generator import table, text
from generator.schema import OPERATORS, Operator, Parameter, Signature

_INTRODUCTION = """\
# Operators

Each operator means the same in C, C++ and Python. [Calling operators](calling.md) has the rules
that they share: results, dtypes, layouts, limits and errors.

A heading gives the Python call with its defaults, and any shorter positional form that Python also
takes. Positional arguments that are valid both ways are a `TypeError`, which names the keywords to
use. Each row is one signature: a C function, and an overload in `infini::ops::functional` (named as
in C, without prefix and suffix). C and C++ take a handle and a config first. `?` marks an optional
argument.

The simplest elementwise operators share a table. Their inputs broadcast and have one dtype. In C,
one whose `other` may be a number also has the suffix `Scalar`. *Float* means the input's dtype, or
float32 for integers and bool. *Truth* is bool; a given `out` may also be uint8 or have the inputs'
dtype, and then gets 1 and 0.

[Accuracy](accuracy.md) has the errors of the transcendental functions.
[Back ends](back-ends.md) says how far the CUDA kernels have been tested, and which operators
Cambricon and Ascend have.
"""
_BACK_ENDS = ", ".join({"cpu": "CPU", "gpu": "CUDA"}[name] for name in table.BACK_ENDS)
_TAKES = {"bits": "integers, bool", "all": "any dtype"}
_GIVES = {"same": "the same", "logic": "truth; dtypes may differ"}


def _with_default(parameter: Parameter) -> str:
    return parameter.name + (f"={parameter.default!r}" if parameter.has_default else "")


def _row(op: Operator, signature: Signature) -> str:
    arguments = ", ".join(p.name + "?" * p.optional for p in signature.parameters)
    return f"| `infiniOps{op.camel}{signature.suffix}` | `{arguments}` | {_BACK_ENDS} |"


def _doc(op: Operator) -> str:
    aliases = (f" Also named `{other.name}`." for other in OPERATORS if other.alias_of is op)
    return op.doc + "".join(aliases)


def _calls(op: Operator) -> str:
    calls = [", ".join(map(_with_default, op.parameters))]
    for form in op.forms.values():
        if form != op.parameters[: len(form)]:
            calls.append(", ".join(parameter.name for parameter in form))
    return " or\n".join(f"`ops.{op.name}({call})`" for call in calls)


def _entry(op: Operator) -> str:
    rows = "\n".join(_row(op, signature) for signature in op.signatures())
    return (
        f"### {op.name}\n\n{_calls(op)}\n\n"
        f"{_doc(op)}\n\n| C function | Arguments | Back ends |\n|---|---|---|\n{rows}\n"
    )


def _plain_rows(operators: list[Operator]) -> Iterator[str]:
    for op in operators:
        if op.plain:
            arguments = ", ".join(
                p.name + " or a number" * bool(p.alternative) for p in op.parameters
            )
            takes = _TAKES.get(op.plain.takes, op.plain.takes)
            gives = _GIVES.get(op.plain.gives, op.plain.gives)
            yield f"| `{op.name}` | {arguments} | {_doc(op)} | {takes} | {gives} | {_BACK_ENDS} |\n"


def _section(topic: str, operators: list[Operator]) -> Iterator[str]:
    yield f"## {topic}\n"
    if rows := "".join(_plain_rows(operators)):
        heads = "| Operator | Arguments | Meaning | Takes | Gives | Back ends |"
        yield f"{heads}\n|---|---|---|---|---|---|\n{rows}"
    yield from (_entry(op) for op in operators if not op.plain)


def page() -> str:
    parts = [f"<!-- {text.NOTICE} -->\n", _INTRODUCTION]
    originals = (op for op in OPERATORS if not op.alias_of)
    for topic, operators in itertools.groupby(originals, lambda op: op.topic):
        parts += _section(topic, list(operators))
    return "\n".join(parts)
