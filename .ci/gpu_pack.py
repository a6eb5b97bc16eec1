"""Downloads what a GPU machine without a network needs for the GPU check into a folder."""

import argparse
import importlib.metadata
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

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


def _output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _debian_packages() -> list[str]:
    names = set(_PACKAGES)
    while found := set(_OWN_DEPENDENCY.findall(_output("apt-cache", "depends", *names))) - names:
        names |= found
    return sorted(names)


def pack(folder: Path, python_version: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise SystemExit(f"{folder} is not empty, and a pack holds one version of each package")
    subprocess.run(["apt-get", "download", "-qq", *_debian_packages()], check=True, cwd=folder)
    machine = _output("uname", "-m").strip()
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
    download += [f"--platform={platform}_{machine}" for platform in _PLATFORMS]
    download += [f"--python-version={python_version}", f"--dest={folder}", *_WHEELS]
    subprocess.run(download, check=True)
    mebibytes = sum(path.stat().st_size for path in folder.iterdir()) / 2**20
    print(f"{folder}: {mebibytes:.1f} MiB")
    if mebibytes > _LIMIT_MIB:
        raise SystemExit(f"the pack should stay under {_LIMIT_MIB} MiB")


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


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run gpu-pack", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--python", default="3.12", help="the GPU machine's version (3.12)")
    options = parser.parse_args()
    pack(options.folder, options.python)


if __name__ == "__main__":
    main()
