"""Emits the C function of each operator signature."""

from generator import functional, text
from generator.schema import Kind, Operator, Parameter, Signature, by_name

_TYPES = {
    Kind.TENSOR: "InfiniOpsTensor",
    Kind.TENSORS: "InfiniOpsTensor",
    Kind.BOOL: "bool",
    Kind.INT: "int64_t",
    Kind.FLOAT: "double",
    Kind.SCALAR: "double",
    Kind.STRING: "const char*",
    Kind.INTS: "int64_t",
    Kind.DTYPE: "InfiniOpsDataType",
}
_LISTS = (Kind.TENSORS, Kind.INTS)
_POINTERS = (Kind.TENSOR, Kind.STRING)


def _declare(parameter: Parameter) -> list[str]:
    type_name, name = _TYPES[parameter.kind], parameter.name
    if parameter.kind in _LISTS:
        return [f"const {type_name}* {name}", f"size_t {name}_count"]
    if parameter.optional and parameter.kind not in _POINTERS:
        return [f"const {type_name}* {name}"]
    return [f"{type_name} {name}"]


def _convert(parameter: Parameter) -> str:
    name = parameter.name
    if parameter.kind in _LISTS:
        return f'ListArgument("{name}", {name}, {name}_count, lists)'
    value = f"*{name}" if parameter.optional and parameter.kind not in _POINTERS else name
    if parameter.kind is Kind.SCALAR:
        value = f"Scalar({value})"
    converted = f'CArgument("{name}", {value})'
    return f"{name} ? {converted} : Argument()" if parameter.optional else converted


def prototype(op: Operator, signature: Signature, head: str = "", tail: str = ";") -> str:
    parameters = ["InfiniOpsHandle handle", "InfiniOpsConfig config"]
    parameters += [part for parameter in signature.parameters for part in _declare(parameter)]
    name = f"infiniOps{op.camel}{signature.suffix}"
    return text.call(f"{head}InfiniOpsStatus {name}", parameters, tail)


def header() -> str:
    blocks = [
        "\n".join(
            [text.comment(op.doc)]
            + [prototype(op, signature, "INFINI_OPS_API ") for signature in op.signatures()]
        )
        for op in by_name()
    ]
    blocks = ["INFINI_OPS_BEGIN_C", *blocks, "INFINI_OPS_END_C"]
    return text.guarded("INFINI_C_OPS_H_", text.source(['"infini/c_types.h"'], "", blocks))


def _definition(op: Operator, signature: Signature) -> str:
    lists = " lists" * any(parameter.kind in _LISTS for parameter in signature.parameters)
    return "\n".join(
        [
            prototype(op, signature, 'extern "C" INFINI_OPS_API ', " {"),
            f"  return CallOperator(handle, config, k{op.camel},",
            f"                      [&](std::vector<Tensor>&{lists}) {{",
            f"    return {functional.arguments(op, signature, _convert)};",
            "  });\n}",
        ]
    )


def source() -> str:
    blocks = [_definition(op, signature) for op in by_name() for signature in op.signatures()]
    includes = [
        '"infini/c_ops.h"',
        '"capi/arguments.h"',
        '"eager/ops/map_operators.h"',
        '"eager/ops/operators.h"',
    ]
    return text.source(includes, "infini::ops::capi", blocks)
