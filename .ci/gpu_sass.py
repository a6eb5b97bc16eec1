"""Compiles the CUDA kernels at full optimisation, and checks the main ones' machine code (SASS).

Each must keep its values in registers, and load 16 bytes at a time from global memory. This needs
the CUDA toolkit, but no GPU.
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gpu_build
from gpu_build import CORES, ROOT


@dataclass(frozen=True)
class Kernels:
    sources: str  # A glob under eager/gpu.
    name: str  # A regular expression. Every kernel that it finds is checked, and it must find one.
    stack_bytes: int = 0  # Local memory that is no spill.


KERNELS = {
    "gemv": Kernels("matmul/gemv*.cu", r"GemvKernel"),
    "grouped-gemv": Kernels("grouped_linear.cu", r"GroupedGemvKernel"),
    "dequantize": Kernels("quantized_matrix.cu", r"DequantizeKernel"),
    "decode-attention": Kernels("attention/split*.cu", r"SplitKernel"),
    "prefill-attention": Kernels("attention/tiled*.cu", r"TiledKernel"),
    # CUDA's sine and cosine reduce large arguments in an array.
    "elementwise": Kernels("elementwise.cu", r"MapKernel<float>", stack_bytes=32),
    "norm": Kernels("norm.cu", r"NormKernel"),
    "softmax": Kernels("softmax.cu", r"SoftmaxKernel"),
    "reduction": Kernels("reduction.cu", r"ReductionKernel<float"),
}
# Every kernel that NVRTC compiles for this program, which only instantiates graphs.
GENERATED = "generated"
_GENERATE = """
from infini import models, ops

layer = dict(hidden_size=2048, intermediate_size=8192, num_attention_heads=32)
config = dict(layer, num_key_value_heads=8, num_hidden_layers=1, vocab_size=256)
models.seeded_llama(config, dtype="bfloat16", device="cuda").session(16).graph.explain()
for rows, dtype in ((4, "float32"), (1, "bfloat16")):
    x = ops.empty((rows, 2048), dtype, "cuda")
    gate, up = (ops.empty((8192, 2048), "bfloat16", "cuda") for _ in range(2))
    with ops.capture() as graph:
        gates, ups = ops.linear(x, gate), ops.linear(x, up)
        graph.output(ops.silu(gates) * ups)
for rows, dtype, names in ((1, "bfloat16", "q4_k q6_k"), (4, "float32", "q8_0 iq4_xs")):
    x, scale = ops.empty((rows, 2048), dtype, "cuda"), ops.empty(2048, dtype, "cuda")
    weights = []
    for name in names.split():
        size, block_bytes = ops.weight_formats()[name]
        blocks = bytes(64 * 2048 // size * block_bytes)
        weights.append(ops.from_blocks(blocks, name, (64, 2048), "cuda"))
    with ops.capture() as graph:
        x = ops.rms_norm(x, scale)
        gates, ups = (ops.linear(x, weight) for weight in weights)
        graph.output(ops.silu(gates) * ups)
"""
ARCHITECTURES = (80, 90)
# For all generated kernels. A user waits for them at a model's first step.
_NVRTC_SECONDS = 120


@dataclass(frozen=True)
class Code:
    """One kernel, for one architecture."""

    name: str
    architecture: str
    registers: int
    stack_bytes: int
    instructions: list[str]

    def count(self, pattern: str) -> int:
        return sum(bool(re.fullmatch(pattern, opcode)) for opcode in self.instructions)

    @property
    def wide_loads(self) -> int:
        return self.count(r"LDG(STS)?\..*\b128\b.*")

    def faults(self, allowed_stack: int) -> Iterator[str]:
        if self.stack_bytes > allowed_stack:
            accesses = self.count(r"(LDL|STL)\b.*")
            yield f"{self.stack_bytes} bytes of local memory, in {accesses} loads and stores"
        if generic := self.count(r"LD\..*\b128\b.*"):
            yield f"{generic} 16-byte loads are generic, not global"
        elif not self.wide_loads:
            yield "no 16-byte load"


def _output(*command: str | Path, **variables: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode != 0:
        sys.exit(f"{Path(command[0]).name} failed:\n{done.stdout[-8000:]}{done.stderr[-8000:]}")
    return done.stdout


def _cuobjdump(option: str, file: Path) -> Iterator[tuple[str, str]]:
    """What it prints for each architecture. It comes with the toolkit, or from PyPI."""
    wheels = importlib.util.find_spec("nvidia")
    roots = wheels.submodule_search_locations or () if wheels else ()
    folders = [folder for root in roots for folder in Path(root).glob("*/bin")]
    path = os.pathsep.join(map(str, [*folders, gpu_build.toolkit() / "bin", os.environ["PATH"]]))
    if not (shutil.which("cuobjdump", path=path) and shutil.which("nvdisasm", path=path)):
        sys.exit("install the disassembler: pip install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm")
    text = _output("cuobjdump", option, file, PATH=path)
    if file.suffix == ".cubin":
        yield f"sm_{file.suffixes[-2][1:]}", text
    else:
        yield from re.findall(r"^arch = (\w+)(.*?)(?=^arch = |\Z)", text, re.M | re.S)


def _disassemble(file: Path, pattern: str) -> Iterator[Code]:
    """The kernels whose names have the pattern."""
    usages = []
    for architecture, text in _cuobjdump("-res-usage", file):
        for symbol, registers, stack in re.findall(
            r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", text
        ):
            name = re.sub(r"\w+::|\(anonymous namespace\)::", "", _output("c++filt", symbol))
            name = re.sub(r"^void RunBody<Bound<(.*?), \d+ul> >\(.*", r"\1", name.strip())
            if re.search(pattern, name):
                usages.append((symbol, name, architecture, int(registers), int(stack)))
    listings = dict(_cuobjdump("-sass", file)) if usages else {}
    for symbol, name, architecture, registers, stack_bytes in usages:
        listing = listings[architecture].split(f"Function : {symbol}\n")[1].split("Function : ")[0]
        opcodes = re.findall(r"^\s+/\*\w+\*/\s+(?:@\S+ )?([\w.]+)", listing, re.M)
        label = file.name.split(".")[0] if name == "Entry" else name
        yield Code(label, architecture, registers, stack_bytes, opcodes)


def _compile(folder: Path, globs: list[str]) -> dict[Path, Path]:
    """The objects of those sources, by source, with the flags of a user's build."""
    architectures = ";".join(f"{number}-real" for number in ARCHITECTURES)
    options = ["-DWITH_NVIDIA=ON", f"-DCMAKE_CUDA_ARCHITECTURES={architectures}"]
    options += [f"-DCUDAToolkit_ROOT={gpu_build.toolkit()}", "-DCMAKE_BUILD_TYPE=Release"]
    _output("cmake", "-GNinja", "-S", ROOT, "-B", folder, *options)
    wanted = {path for glob in globs for path in (ROOT / "eager/gpu").glob(glob)}
    objects = {
        Path(entry["file"]): Path(re.findall(r" -o (\S+)", entry["command"])[0])
        for entry in json.loads((folder / "compile_commands.json").read_text())
        if Path(entry["file"]) in wanted
    }
    if objects:
        print(f"Compiling {len(objects)} files for {architectures}.", flush=True)
        _output("ninja", "-C", folder, "-k", "0", "-j", str(CORES), *objects.values())
    return {source: folder / path for source, path in objects.items()}


def _generate(emulated_build: Path, folder: Path) -> list[Path]:
    """The emulated vendor saves sources beside its library, so a copy of it gets only these."""
    nvrtc = emulated_build / "tests/emulated/compile_with_nvrtc"
    if not nvrtc.exists():
        sys.exit(f"{nvrtc} is missing; run ./run test where there is a CUDA toolkit")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for library in emulated_build.glob("emulated/lib*.so*"):
        shutil.copy(library, folder)
    _output(sys.executable, "-c", _GENERATE, LD_LIBRARY_PATH=str(folder))
    for architecture in ARCHITECTURES:
        command = [str(nvrtc), str(folder / "sources"), str(architecture)]
        try:
            subprocess.run(command, check=True, timeout=_NVRTC_SECONDS)
        except subprocess.SubprocessError as error:
            sources = sorted(folder.glob("sources/*.cu"))
            left = [
                path for path in sources if not path.with_suffix(f".{architecture}.cubin").exists()
            ]
            sys.exit("\n".join(map(str, [error, "NVRTC has not compiled:", *left])))
    print(f"The generated kernels are in {folder / 'sources'}.")
    return sorted(folder.glob("sources/*.cubin"))


def _report(family: str, codes: list[Code], allowed_stack: int) -> bool:
    """Returns whether all are good."""
    passed = bool(codes)
    print(f"{family}:" if codes else f"{family}: FAILED, no kernel has its name in .ci/gpu_sass.py")
    for code in codes:
        faults = "; ".join(code.faults(allowed_stack))
        passed &= not faults
        figures = f"{code.registers:>3} registers {code.wide_loads:>4} wide loads"
        verdict = f"FAILED: {faults}" if faults else "passed"
        print(f"  {code.architecture} {code.name[:56]:<56} {figures}  {verdict}")
    return passed


def main() -> int:
    known = [*KERNELS, GENERATED]
    parser = argparse.ArgumentParser(prog="./run gpu-sass", description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=f"of: {', '.join(known)}")
    parser.add_argument("--build", type=Path, default=ROOT / "build/gpu-sass", metavar="DIR")
    parser.add_argument(
        "--emulated-build", type=Path, default=ROOT / "build/release", metavar="DIR"
    )
    options = parser.parse_args()
    if unknown := set(options.kernels) - set(known):
        parser.error(f"there is no kernel {', '.join(sorted(unknown))}")
    chosen = {name: KERNELS[name] for name in options.kernels or KERNELS if name != GENERATED}
    folder = options.build.absolute()

    # Unless some were named, every file must compile.
    globs = [kernels.sources for kernels in chosen.values()] if options.kernels else ["**/*.cu"]
    objects = _compile(folder, globs) if globs else {}
    failed = []
    for family, kernels in chosen.items():
        sources = sorted(objects.keys() & (ROOT / "eager/gpu").glob(kernels.sources))
        codes = [code for source in sources for code in _disassemble(objects[source], kernels.name)]
        failed += [family] * (not _report(family, codes, kernels.stack_bytes))
    if GENERATED in (options.kernels or known):
        cubins = _generate(options.emulated_build.absolute(), folder / "generated-kernels")
        codes = [code for cubin in cubins for code in _disassemble(cubin, "Entry")]
        failed += [GENERATED] * (not _report(GENERATED, codes, 0))
    print(f"FAILED: {', '.join(failed)}" if failed else "All passed.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
