"""Builds the binaries that the GPU check runs, and no others.

They are gathered in one folder, which can be moved: `site/infini` has the compiled part of the
Python package, and the programs and the emulated vendor lie as they do in a build folder.
"""

import hashlib
import os
import shutil
import sys
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from steps import Outcome, Runner, Verdict

ROOT = Path(__file__).resolve().parents[1]
CORES = len(os.sched_getaffinity(0))
# These have only some operators, so they get only the tests of those.
FEW_OPERATORS = ("cambricon", "ascend")
# What the binaries are made from.
_SOURCES = (
    "CMakeLists.txt",
    "benchmarks/CMakeLists.txt",
    "benchmarks/native",
    "capi",
    "cmake",
    "eager",
    "graph",
    "python/CMakeLists.txt",
    "python/binding",
    "runtime",
    "tests/CMakeLists.txt",
    "tests/cpp",
    "tests/emulated",
    "tests/hazards",
)
_SOURCE_SUFFIXES = (".c", ".cc", ".cmake", ".cu", ".h", ".map", ".py", ".txt")


@dataclass(frozen=True)
class BackEnd:
    vendor: str = "nvidia"
    emulated: bool = False

    @property
    def name(self) -> str:
        return "rehearsal" if self.emulated else self.vendor

    @property
    def programs(self) -> list[str]:
        names = ["tests/vendor_test"]
        if self.vendor not in FEW_OPERATORS:
            names.append("tests/gpu_test")
        if self.name == "nvidia":
            names.append("benchmarks/infiniops_gpu_benchmarks")
        return names


def fingerprint() -> str:
    digest = hashlib.sha256()
    for source in map(ROOT.joinpath, _SOURCES):
        for path in [source, *sorted(source.rglob("*"))]:
            if path.suffix in _SOURCE_SUFFIXES:
                digest.update(bytes(path.relative_to(ROOT)) + path.read_bytes())
    return digest.hexdigest()


def toolkit() -> Path:
    """CUDA's folder, whose programs are often not on the path."""
    if "CUDA_HOME" not in os.environ and (nvcc := shutil.which("nvcc")):
        return Path(nvcc).resolve().parents[1]
    return Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))


def build(
    back_end: BackEnd, folder: Path, binaries: Path, runner: Runner, options: Mapping[str, object]
) -> Iterator[Outcome]:
    """`options` are further CMake variables."""
    shutil.rmtree(binaries, ignore_errors=True)
    variables = {
        f"WITH_{back_end.vendor.upper()}": "OFF" if back_end.emulated else "ON",
        "INFINI_BUILD_TESTS": "ON",
        "INFINI_BUILD_BENCHMARKS": "ON",
        "INFINI_BUILD_PYTHON": "ON",
        "CMAKE_INSTALL_LIBDIR": "lib",
        "Python_EXECUTABLE": sys.executable,
        **({"WITH_MPI": "OFF"} if back_end.emulated else {}),
        **options,
    }
    definitions = [f"-D{name}={value}" for name, value in variables.items()]
    configured = runner.run("configure", ["cmake", "-GNinja", "-B", folder, *definitions])
    yield configured
    if configured.verdict is Verdict.FAILED:
        return
    targets = ["_core", *back_end.programs]
    if "WITH_MPI:BOOL=ON" in (folder / "CMakeCache.txt").read_text():
        targets.append("infiniops_mpi")
    # Past errors, so that one run shows them all and later stages have whatever did build.
    yield runner.run("compile", ["ninja", "-C", folder, "-k", "0", "-j", str(CORES), *targets])
    package = binaries / "site" / "infini"
    yield runner.run("install", ["cmake", "--install", folder, "--prefix", package, "--strip"])

    files = [folder / program for program in back_end.programs]
    if back_end.emulated:
        files += folder.glob("emulated/libinfini*.so.1")
        files += [folder / f"emulated/lib{name}.so" for name in ("infinirt", "emulated_vendor")]
    for file in filter(Path.exists, files):
        copy = binaries / file.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)


def add_python(binaries: Path) -> None:
    """Completes the package from the tree, so that an edit of its Python needs no new pack."""
    site = binaries / "site"
    shutil.copytree(ROOT / "python" / "infini", site / "infini", dirs_exist_ok=True)
    # torch.compile finds its back ends by their entry points.
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    name, version = project["name"], project["version"]
    metadata = site / f"{name}-{version}.dist-info"
    metadata.mkdir(exist_ok=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    lines = []
    for group, entries in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{key} = {value}" for key, value in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines) + "\n")
