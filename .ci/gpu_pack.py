"""Fills a folder with what the GPU check needs: its binaries, and packages for use offline."""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path
from typing import Any

import gpu_build
from gpu_build import ROOT, BackEnd
from steps import Runner, Verdict

_PACKAGES = (
    "libtbb-dev",
    "libhwy-dev",
    "nlohmann-json3-dev",
    "zlib1g-dev",
    "libgtest-dev",
    "libgmock-dev",
    "libbenchmark-dev",
    "libboost-context-dev",
)
# Their own libraries, whose names carry versions. The C and C++ runtimes stay the machine's.
_OWN_DEPENDENCY = re.compile(r"Depends: (lib(?:tbb|hwy|benchmark|boost-context|boost\d)\S*)")
_WHEELS = (
    "pybind11>=3.0",
    "ml_dtypes",
    "safetensors",
    "tokenizers<1",
    "tqdm",
    "gguf",
    "pyyaml",
    "pytest",
    "pytest-xdist",
    "execnet",
    "iniconfig",
    "packaging",
    "pluggy",
    "pygments",
)
_PLATFORMS = ("manylinux2014", "manylinux_2_17", "manylinux_2_27", "manylinux_2_28")
_LIMIT_MIB = 50
_BINARIES, _MANIFEST = "binaries.tar.xz", "binaries.json"
_BUILD_SECONDS = 4 * 3600
_SHOW_HEADERS = "import sysconfig; print(sysconfig.get_path('include'))"


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _debian_packages() -> list[str]:
    names = set(_PACKAGES)
    while found := set(_OWN_DEPENDENCY.findall(_output("apt-cache", "depends", *names))) - names:
        names |= found
    return sorted(names)


def _download(folder: Path, python_version: str) -> None:
    subprocess.run(["apt-get", "download", "-qq", *_debian_packages()], check=True, cwd=folder)
    machine = _output("uname", "-m").strip()
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
    download += [f"--platform={platform}_{machine}" for platform in _PLATFORMS]
    download += [f"--python-version={python_version}", f"--dest={folder}", *_WHEELS]
    subprocess.run(download, check=True)


def _python_with_headers(version: str) -> Path:
    if found := shutil.which(f"python{version}"):
        asked = subprocess.run([found, "-c", _SHOW_HEADERS], capture_output=True, text=True)
        if asked.returncode == 0 and Path(asked.stdout.strip(), "Python.h").exists():
            return Path(found)
    prefix = ROOT / "build" / f"gpu-python-{version}"
    python = prefix / "bin" / f"python{version}"
    if not python.exists():
        conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
        if not conda:
            raise SystemExit(
                f"the binaries need python{version} with its headers, or micromamba to fetch them;"
                " install either, or pack with --no-binaries"
            )
        create = [conda, "create", "-q", "-y", "-p", str(prefix), "-c", "conda-forge"]
        subprocess.run([*create, f"python={version}"], check=True)
    return python


def _manifest(back_end: BackEnd, python_version: str) -> dict[str, str]:
    return {
        "back end": back_end.name,
        "processor": os.uname().machine,
        "Python": python_version,
        "source hash": gpu_build.fingerprint(),
    }


def _build(back_end: BackEnd, folder: Path, python_version: str, architecture: int) -> Path:
    """Returns the folder of binaries."""
    binaries, logs = folder / "binaries", folder / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    options: dict[str, object] = {
        "Python_EXECUTABLE": _python_with_headers(python_version),
        "WITH_MPI": "OFF",  # It would suit only this machine's launcher.
    }
    if (pybind11 := importlib.util.find_spec("pybind11")) and pybind11.origin:
        options["pybind11_ROOT"] = Path(pybind11.origin).parent
    if not back_end.emulated:
        options["CMAKE_CUDA_ARCHITECTURES"] = f"{architecture}-real"
        options["CUDAToolkit_ROOT"] = gpu_build.toolkit()
    runner = Runner(ROOT, logs, os.environ, time.monotonic() + _BUILD_SECONDS)
    for outcome in gpu_build.build(back_end, folder, binaries, runner, options):
        if outcome.verdict is Verdict.FAILED:
            raise SystemExit(f"{outcome.name} failed; see {runner.log_of(outcome.name)}")
    return binaries


def _is_needed(wheel: Path) -> bool:
    """The machine's own versions win, since its torch and transformers were chosen with them."""
    name, *_, abi, _ = wheel.stem.split("-")
    if name != "pybind11" and any(importlib.metadata.distributions(name=name)):
        return False
    major, minor = sys.version_info[:2]
    if abi not in ("none", "abi3", f"cp{major}{minor}"):
        raise ValueError(f"{wheel.name} does not fit; pack again with --python {major}.{minor}")
    return True


def unpack(folder: Path, target: Path) -> None:
    """Gives `target/usr`, a CMake prefix, and `target/python`, for PYTHONPATH."""
    packages = sorted(folder.glob("*.deb"))
    if not packages:
        raise ValueError(f"{folder} is no pack; make one with ./run gpu-pack")
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for package in packages:
        subprocess.run(["dpkg-deb", "--extract", package, target], check=True)
    for wheel in filter(_is_needed, folder.glob("*.whl")):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(target / "python")


def unpack_binaries(folder: Path, target: Path, back_end: BackEnd) -> None:
    """Raises a ValueError that says why, if the pack has none for this machine and this tree."""
    if not (folder / _BINARIES).exists():
        raise ValueError("it has no binaries")
    packed = json.loads((folder / _MANIFEST).read_text())
    for name, wanted in _manifest(back_end, "{}.{}".format(*sys.version_info)).items():
        if packed.get(name) != wanted:
            raise ValueError(f"its {name} is {packed.get(name)!s:.12}, but here {wanted:.12}")
    shutil.rmtree(target, ignore_errors=True)
    # Not by tar, which needs xz on the machine.
    filtered: dict[str, Any] = {"filter": "data"} if hasattr(tarfile, "data_filter") else {}
    with tarfile.open(folder / _BINARIES) as archive:
        archive.extractall(target, **filtered)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run gpu-pack", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new folder, or an earlier pack")
    parser.add_argument("--python", default="3.12", help="the GPU machine's version (3.12)")
    parser.add_argument("--architecture", type=int, default=90, help="its GPU's, as in sm_90 (90)")
    parser.add_argument("--no-binaries", action="store_true", help="leave the build to the check")
    parser.add_argument("--emulated", action="store_true", help="binaries for a rehearsal")
    parser.add_argument("--build", type=Path, metavar="DIR", help="the CMake build folder")
    options = parser.parse_args()
    if not re.fullmatch(r"3\.(1[1-9]|[2-9]\d)", options.python):
        parser.error(f"--python is {options.python}, but must be 3.11 or newer, such as 3.12")
    folder, back_end = options.folder, BackEnd(emulated=options.emulated)

    folder.mkdir(parents=True, exist_ok=True)
    earlier = list(folder.iterdir())
    others = [path for path in earlier if path.suffix not in (".deb", ".whl")]
    if {path.name for path in others} - {_BINARIES, _MANIFEST} or (earlier and not others):
        raise SystemExit(f"{folder} is neither empty nor a pack")
    for path in earlier:
        path.unlink()
    (folder / _MANIFEST).write_text("{}")  # Marks it as a pack, whatever fails below.
    _download(folder, options.python)

    if not (options.emulated or options.no_binaries or (gpu_build.toolkit() / "bin/nvcc").exists()):
        print("There is no CUDA toolkit here, so the pack has no binaries.")
    elif not options.no_binaries:
        manifest = _manifest(back_end, options.python)  # Before an edit during the build.
        build = options.build or ROOT / "build" / f"gpu-pack-{back_end.name}-{options.python}"
        binaries = _build(back_end, build.absolute(), options.python, options.architecture)
        with tarfile.open(folder / _BINARIES, "w:xz") as archive:
            archive.add(binaries, ".")
        (folder / _MANIFEST).write_text(json.dumps(manifest, indent=2))
        print(f"{folder / _BINARIES}: {(folder / _BINARIES).stat().st_size / 2**20:.1f} MiB")

    mebibytes = sum(path.stat().st_size for path in folder.iterdir()) / 2**20
    print(f"{folder}: {mebibytes:.1f} MiB")
    if mebibytes > _LIMIT_MIB:
        raise SystemExit(f"the pack should stay under {_LIMIT_MIB} MiB")


if __name__ == "__main__":
    main()
