"""Emits the C++ class of each operator, whose `Call` is its function in `functional`."""

from collections.abc import Iterator

from generator import functional, text
from generator.schema import Operator, by_name


def _members(op: Operator) -> Iterator[str]:
    for signature in op.signatures():
        declared = list(map(functional.declare, signature.parameters))
        names = [parameter.name for parameter in signature.parameters]
        for leading, passed in (
            (["const Handle& handle", "const Config& config"], ["handle", "config"]),
            ([], ["Handle()", "Config()"]),
        ):
            yield text.call("  static void Call", leading + declared, " {")
            yield f"    functional::{op.camel}({', '.join(passed + names)});\n  }}"
    yield "  static std::vector<std::size_t> active_implementation_indices(Device::Type type) {"
    yield f'    return ActiveImplementationIndices(*FindOperator("{op.name}"), type);\n  }}'


def header() -> str:
    blocks = ["\n".join([f"struct {op.camel} {{", *_members(op), "};"]) for op in by_name()]
    includes = ['"infini/functional_ops.h"', '"infini/ops/operator.h"']
    return text.guarded("INFINI_OPERATOR_CLASSES_H_", text.source(includes, "infini::ops", blocks))
