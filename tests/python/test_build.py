"""What the build says and generates. tests/install/ checks what it installs."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_a_missing_dependency_names_its_debian_package(tmp_path):
    packages = {"TBB": "libtbb-dev", "hwy": "libhwy-dev", "GTest": "libgtest-dev"}
    # One folder for all, so that the compilers are examined once.
    command = ["cmake", "-GNinja", "-S", ROOT, "-B", tmp_path, "-DINFINI_BUILD_TESTS=ON"]
    for missing, package in packages.items():
        hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}={name == missing}" for name in packages]
        done = subprocess.run([*command, *hidden], capture_output=True, text=True)
        assert done.returncode != 0
        assert f"apt-get install {package}" in " ".join(done.stderr.split())


def test_operator_reference_is_what_the_generator_writes(tmp_path):
    command = [sys.executable, "-B", "-m", "generator", tmp_path]
    subprocess.run(command, cwd=ROOT / "eager" / "ops", check=True)
    page = "docs/operators.md"
    assert (ROOT / page).read_bytes() == (tmp_path / page).read_bytes()
