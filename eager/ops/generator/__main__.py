"""Writes every generated file under a folder: `python -m generator FOLDER`."""

import sys
from pathlib import Path

import declarations  # noqa: F401  (importing it declares the operators)
from generator import c_api, classes, functional, python_api, reference, table

FILES = {
    "include/infini/c_ops.h": c_api.header,
    "include/infini/functional_ops.h": functional.header,
    "include/infini/operator_classes.h": classes.header,
    "capi/c_ops.cc": c_api.source,
    "eager/dispatch/functional_ops.cc": functional.source,
    "eager/cpu/kernel_table.cc": lambda: table.kernels("cpu"),
    "eager/gpu/kernel_table.cc": lambda: table.kernels("gpu"),
    "eager/ops/functor_list.h": table.functors_header,
    "eager/dispatch/operator_table.cc": table.source,
    "eager/ops/operators.h": lambda: table.header("EAGER_OPS_OPERATORS_H_", maps=False),
    "eager/ops/map_operators.h": lambda: table.header("EAGER_OPS_MAP_OPERATORS_H_", maps=True),
    "python/_operators.py": python_api.module,
    "python/_operators.pyi": python_api.stub,
    "docs/operators.md": reference.page,
}


def main(folder: Path) -> None:
    for name, emit in FILES.items():
        path = folder / name
        content = emit()
        # An untouched file is not compiled again.
        if not path.exists() or path.read_text(encoding="utf-8") != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
