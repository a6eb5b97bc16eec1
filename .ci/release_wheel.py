"""Makes a wheel that bundles oneTBB and Highway: `release_wheel.py BUILD_FOLDER OUTPUT_FOLDER`.

It keeps the options that the build folder has, so nothing compiles again, but leaves out the
PyTorch plug-in, which suits only one build of torch. Prints the wheel's path.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Debian's notices for what is linked or compiled in. The first two only refer to the Apache text.
LICENCES = {
    "oneTBB.txt": "/usr/share/doc/libtbb-dev/copyright",
    "Highway.txt": "/usr/share/doc/libhwy-dev/copyright",
    "Apache-2.0.txt": "/usr/share/common-licenses/Apache-2.0",
    "nlohmann-json.txt": "/usr/share/doc/nlohmann-json3-dev/copyright",
}
# CUDA's libraries must suit the driver, and MPI's the launcher, so they come from the machine.
NOT_BUNDLED = ("libcu*", "libmpi*")


def produce(folder: Path, *command: str | Path) -> Path:
    """Runs a Python tool whose last argument is `folder`, and gives the one thing it puts there."""
    folder.mkdir()
    done = subprocess.run(
        [sys.executable, "-m", *command, folder], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)
    (artifact,) = folder.iterdir()
    return artifact


def add_licences(wheel: Path, scratch: Path) -> Path:
    tree = produce(scratch / "tree", "wheel", "unpack", wheel, "--dest")
    (metadata,) = tree.glob("*.dist-info")
    (metadata / "licenses").mkdir(exist_ok=True)
    for name, source in LICENCES.items():
        shutil.copyfile(source, metadata / "licenses" / name)
    return produce(scratch / "licensed", "wheel", "pack", tree, "--dest-dir")


def main(build: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        options = ["--no-build-isolation", "--no-deps", "-C", f"build-dir={build.resolve()}"]
        options += ["-C", "cmake.define.WITH_TORCH=OFF"]
        wheel = produce(scratch / "plain", "pip", "wheel", *options, ROOT, "--wheel-dir")
        repair = ["auditwheel", "repair", *(f"--exclude={name}" for name in NOT_BUNDLED)]
        wheel = produce(scratch / "bundled", *repair, add_licences(wheel, scratch), "--wheel-dir")
        output.mkdir(parents=True, exist_ok=True)
        print(shutil.move(wheel, output.resolve() / wheel.name))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
