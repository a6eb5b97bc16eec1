"""Cross-compiles for aarch64, and runs the operators' tests on NEON under qemu-user.

Needs Debian's g++-aarch64-linux-gnu and qemu-user. The arm64 libraries and Python are unpacked
under build/neon, so the system's own packages stay as they are. Arguments go to pytest.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "build" / "neon"
SYSROOT = FOLDER / "sysroot"
SITE = FOLDER / "site"
BUILD = FOLDER / "build"

DEBIAN_PACKAGES = ["libhwy-dev", "libtbb-dev", "zlib1g-dev", "libpython3-dev", "python3"]
WHEELS = ["gguf", "ml_dtypes", "numpy", "pybind11", "pytest"]
# The tests that run once for each instruction set, and those on infinities, NaN and rounding.
TESTS = ["tests/python/operators", "-k", "neon or (test_special_values and not portable)"]
# The integer kernels have a second form, for cores with dot products.
DOT_PRODUCT_TESTS = ["tests/python/operators/test_quantization.py", "-k", "neon"]


def python(core: str = "cortex-a72") -> list[str]:
    """On a plain ARMv8 core. qemu's default has SVE and pointer authentication, which are slow."""
    return [
        "qemu-aarch64",
        *("-L", str(SYSROOT)),
        *("-cpu", core),
        *("-E", f"PYTHONPATH={SITE}"),
        *("-E", "OPENBLAS_NUM_THREADS=1"),
        str(SYSROOT / "usr/bin/python3"),
    ]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, cwd=ROOT)


def ask_python(code: str) -> str:
    return subprocess.check_output([*python(), "-c", code], text=True).strip()


def unpack_debian_packages() -> None:
    state = FOLDER / "apt"
    for name in ("lists", "archives"):
        (state / name / "partial").mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Sandbox::User": "root",
        "Dir::Cache": state,
        "Dir::State": state,
        "Dir::State::status": state / "status",
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in options.items())]
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--no-install-recommends", *DEBIAN_PACKAGES)
    for package in (state / "archives").glob("*.deb"):
        run("dpkg-deb", "--extract", package, SYSROOT)
    shutil.rmtree(state)
    if not (SYSROOT / "lib").exists():  # From Debian 13 on, packages rely on this link.
        (SYSROOT / "lib").symlink_to("usr/lib")
    zlib = SYSROOT / "usr/lib/aarch64-linux-gnu/libz.so"
    if zlib.readlink().is_absolute():  # So it is on Debian 12, and leads out of the folder.
        target = SYSROOT / zlib.readlink().relative_to("/")
        zlib.unlink()
        zlib.symlink_to(target)


def install_wheels(python_version: str) -> None:
    run(
        *(sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", SITE),
        *("--python-version", python_version, "--only-binary", ":all:"),
        *("--platform", "manylinux_2_28_aarch64", "--platform", "manylinux2014_aarch64"),
        *WHEELS,
    )


def build(python_version: str) -> None:
    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_C_COMPILER": "aarch64-linux-gnu-gcc",
        "CMAKE_CXX_COMPILER": "aarch64-linux-gnu-g++",
        "CMAKE_CXX_FLAGS": f"-idirafter {SYSROOT}/usr/include",
        "CMAKE_PREFIX_PATH": f"{SYSROOT}/usr;{SITE}/pybind11",
        "CMAKE_INSTALL_PREFIX": SITE / "infini",
        "CMAKE_INSTALL_LIBDIR": "lib",
        "CMAKE_INSTALL_MESSAGE": "NEVER",
        "CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit": "ON",
        "INFINI_BUILD_PYTHON": "ON",
        # This machine's Python runs the generator. The module is built for the other.
        "Python_EXECUTABLE": sys.executable,
        "Python_INCLUDE_DIR": SYSROOT / f"usr/include/python{python_version}",
        "PYBIND11_USE_CROSSCOMPILING": "ON",
        "PYTHON_MODULE_EXTENSION": ".so",
        "PYTHON_MODULE_DEBUG_POSTFIX": "",
        "PYTHON_IS_DEBUG": "OFF",
    }
    run("cmake", "-B", BUILD, "-GNinja", *(f"-D{name}={value}" for name, value in settings.items()))
    jobs = str(len(os.sched_getaffinity(0)))
    run("cmake", "--build", BUILD, "--target", "install", "--parallel", jobs)
    shutil.copytree(ROOT / "python/infini", SITE / "infini", dirs_exist_ok=True)


def main() -> None:
    ready = FOLDER / "ready"
    if not ready.exists():
        unpack_debian_packages()
    python_version = ask_python("import sysconfig; print(sysconfig.get_python_version())")
    if not ready.exists():
        install_wheels(python_version)
        ready.touch()
    build(python_version)

    active = ask_python("from infini import ops; print(ops.get_instruction_set())")
    if active != "neon":
        sys.exit(f"The active instruction set is {active}, not neon.")
    run(*python(), "-m", "pytest", "-q", *(sys.argv[1:] or TESTS))
    run(*python("neoverse-n1"), "-m", "pytest", "-q", *(sys.argv[1:] or DOT_PRODUCT_TESTS))


if __name__ == "__main__":
    main()
