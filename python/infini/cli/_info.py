"""`infiniops info`: where the C and C++ files of this package are, and what it can run on."""

from collections.abc import Callable
from pathlib import Path

from infini import __version__, _core, ops
from infini.cli._back_ends import BACK_ENDS

# Not this file's folder: an editable install keeps the two apart.
_PREFIX = Path(_core.__file__).parent


def _gpus() -> list[str]:
    return [
        f"{kind}:{index}"
        for kind in _core.back_ends()
        if kind != "cpu"
        for index in range(ops.device_count(kind))
    ]


def _devices() -> str:
    return ", ".join(["cpu", *(f"{gpu} ({ops.device_name(gpu)})" for gpu in _gpus())])


def _fallbacks() -> str:
    """Those of a small graph on the first GPU, which asks for each of its libraries."""
    for gpu in _gpus()[:1]:
        try:
            _use_libraries(gpu)
        except ops.NotSupportedError as error:
            return f"unknown: {error}"
    lines = [f"without {name}: {reason}" for name, reason, _ in ops.fallback_info()]
    return "\n".join(lines) or "none"


def _use_libraries(gpu: str) -> None:
    with ops.capture() as graph:
        x = ops.zeros((1, 2, 64, 64), ops.float16, gpu)
        attended = ops.scaled_dot_product_attention(x, x, x)
        graph.output(ops.relu(ops.linear(attended, x[0, 0]) + x) * x)
        graph.output(ops.conv2d(x, x[:, :, :3, :3].clone()))
    graph.replay()


def _status() -> str:
    lines = []
    for each in BACK_ENDS:
        is_built = each.name in _core.back_ends()
        lines += [
            f"{each.name}: {'built' if is_built else 'not built'} ({each.option})",
            f"  ran on hardware: {each.ran_on_hardware}",
            f"  ran emulated: {each.ran_emulated}",
            f"  only compiled: {each.only_compiled}",
        ]
    return "\n".join(lines)


FACTS: dict[str, Callable[[], object]] = {
    "version": lambda: __version__,
    "prefix": lambda: _PREFIX,
    "headers": lambda: _PREFIX / "include",
    "libraries": lambda: _PREFIX / "lib",
    "pkg-config": lambda: _PREFIX / "lib" / "pkgconfig",
    "back-ends": lambda: ", ".join(_core.back_ends()),
    "devices": _devices,
    "fallbacks": _fallbacks,
    "instruction-set": ops.get_instruction_set,
    "threads": ops.get_num_threads,
    "status": _status,
}


def print_info(fact: str | None) -> None:
    """Prints one bare value, for scripts, or else all with their names."""
    if fact is not None:
        print(FACTS[fact]())
        return
    width = max(map(len, FACTS))
    for name, value in FACTS.items():
        print(f"{name:<{width}}", str(value()).replace("\n", "\n" + " " * (width + 2)), sep="  ")
