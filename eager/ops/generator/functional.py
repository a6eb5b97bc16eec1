"""Emits `infini::ops::functional`."""

from collections.abc import Callable

from generator import table, text
from generator.schema import Kind, Operator, Parameter, Signature, by_name

_TYPES = {
    Kind.TENSOR: "const Tensor&",
    Kind.TENSORS: "const std::vector<Tensor>&",
    Kind.BOOL: "bool",
    Kind.INT: "std::int64_t",
    Kind.FLOAT: "double",
    Kind.SCALAR: "Scalar",
    Kind.STRING: "std::string_view",
    Kind.INTS: "const std::vector<std::int64_t>&",
    Kind.DTYPE: "DataType",
}


def declare(parameter: Parameter) -> str:
    type_name = _TYPES[parameter.kind]
    if parameter.optional:
        plain = type_name.removeprefix("const ").removesuffix("&")
        type_name = f"const std::optional<{plain}>&"
    return f"{type_name} {parameter.name}"


def _prototype(op: Operator, signature: Signature, head: str, tail: str) -> str:
    parameters = ["const Handle& handle", "const Config& config"]
    parameters += map(declare, signature.parameters)
    return text.call(f"{head}void {op.camel}", parameters, tail)


def arguments(op: Operator, signature: Signature, convert: Callable[[Parameter], str]) -> str:
    """The array of a whole call: the signature's own arguments, and defaults for the rest."""
    given = {parameter.name: convert(parameter) for parameter in signature.parameters}
    values = (given.get(p.name) or table.default_value(op, p) for p in op.parameters)
    return f"std::array<Argument, {len(op.parameters)}>{{{', '.join(values)}}}"


def header() -> str:
    blocks = [
        "\n".join(
            [text.comment(op.doc)]
            + [_prototype(op, each, "INFINI_OPS_API ", ";") for each in op.signatures()]
        )
        for op in by_name()
    ]
    includes = ["<cstdint>", "<optional>", "<string_view>", "<vector>"]
    includes += ['"infini/ops/error.h"', '"infini/ops/scalar.h"', '"infini/ops/types.h"']
    return text.guarded(
        "INFINI_FUNCTIONAL_OPS_H_", text.source(includes, "infini::ops::functional", blocks)
    )


def source() -> str:
    blocks = [
        _prototype(op, signature, "", " {")
        + f"\n  Invoke(handle, config, k{op.camel}, "
        + arguments(op, signature, lambda parameter: f"ToArgument({parameter.name})")
        + ");\n}"
        for op in by_name()
        for signature in op.signatures()
    ]
    includes = [
        '"infini/functional_ops.h"',
        "<array>",
        '"eager/ops/map_operators.h"',
        '"eager/ops/operators.h"',
    ]
    return text.source(includes, "infini::ops::functional", blocks)
