"""The `cmake --install` tree, which the wheel carries, as C and C++ projects see it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from infini import _core

ROOT = Path(__file__).parents[2]
PREFIX = Path(_core.__file__).parent
INCLUDE = PREFIX / "include"
LIB = PREFIX / "lib"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]

C_CLIENT = ROOT / "capi/examples/add.c"
CXX_CLIENT = """
#include <infini/ops.h>

int main() {
  using namespace infini::ops;
  float a[] = {1, 2, 3}, b[] = {4, 5, 6}, sum[3] = {};
  const Tensor::Shape shape{3};
  const Device device{Device::Type::kCpu};
  const Tensor out(sum, shape, DataType::kFloat32, device);
  functional::Add(Handle(), Config(), Tensor(a, shape, DataType::kFloat32, device),
                  Tensor(b, shape, DataType::kFloat32, device), out);
  try {
    functional::Add(Handle(), Config(), out, Tensor(a, {2}), out);
  } catch (const Error&) {
    return out.ToString().find("[5.000000, 7.000000, 9.000000]") == std::string::npos;
  }
  return 1;
}
"""
RUNTIME_CLIENT = """
#include <infini/rt.h>

int main() {
  int count = 0;
  return infini::rt::runtime::GetDeviceCount(&count) != 0 || count != 1;
}
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pkg_config(*arguments):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(LIB / "pkgconfig")}
    return run("pkg-config", *arguments, env=environment).split()


def exports(library):
    """The demangled name of each exported symbol, with its version."""
    lines = run("nm", "--dynamic", "--defined-only", "--demangle", LIB / library).splitlines()
    symbols = [line.split(maxsplit=2) for line in lines]
    return {name for _, kind, name in symbols if kind != "A"}


def configure(folder, languages, body):
    header = f"cmake_minimum_required(VERSION 3.24)\nproject(client LANGUAGES {languages})\n"
    (folder / "CMakeLists.txt").write_text(header + body)
    return run("cmake", "-GNinja", "-S", folder, "-B", folder, f"-DCMAKE_PREFIX_PATH={PREFIX}")


@pytest.mark.parametrize("name", ["infiniops", "infinirt"])
def test_soname_and_package_version(name):
    assert f"soname: [lib{name}.so.1]" in run(
        "readelf", "--dynamic", LIB / f"lib{name}.so", env={**os.environ, "LC_ALL": "C"}
    )
    assert pkg_config("--modversion", name) == ["0.1.0"]


def test_exported_c_functions_are_exactly_the_declared_ones():
    header = run("cc", "-E", f"-I{INCLUDE}", "-xc", INCLUDE / "infini/ops.h")
    declared = {f"{name}@@INFINIOPS_1" for name in re.findall(r"\b(infiniOps\w+)\s*\(", header)}
    assert "infiniOpsAdd@@INFINIOPS_1" in declared
    assert {name for name in exports("libinfiniops.so") if "::" not in name} == declared


@pytest.mark.parametrize(
    ("library", "namespace", "version"),
    [("libinfiniops.so", "ops", "INFINIOPS_1"), ("libinfinirt.so", "rt", "INFINIRT_1")],
)
def test_exported_cxx_symbols_are_versioned_and_in_public_headers(library, namespace, version):
    code = "".join(re.sub(r"//.*", "", path.read_text()) for path in INCLUDE.rglob("*.h"))
    public_words = set(re.findall(r"\w+", code))
    symbols = {name for name in exports(library) if not name.startswith("infiniOps")}
    assert symbols
    for symbol in symbols:
        found = re.fullmatch(
            rf"(?:[a-z ]+ for )?infini::{namespace}::([\w:]+).*@@{version}", symbol
        )
        assert found, symbol
        assert set(re.findall(r"\w+", found[1])) <= public_words, symbol


def test_c11_client_through_pkg_config(tmp_path):
    flags = [*pkg_config("--cflags", "--libs", "infiniops"), f"-Wl,-rpath,{LIB}"]
    run("cc", "-std=c11", *STRICT, C_CLIENT, *flags, "-o", tmp_path / "client")
    assert run(tmp_path / "client") == "11 22 33\n"


def test_cxx17_client_links_only_infiniops(tmp_path):
    flags = pkg_config("--cflags", "--libs-only-L", "infiniops")
    flags += ["-linfiniops", f"-Wl,-rpath,{LIB}", "-o", tmp_path / "client"]
    run("c++", "-std=c++17", *STRICT, "-xc++", "-", *flags, input=CXX_CLIENT)
    run(tmp_path / "client")


@pytest.mark.parametrize(
    ("language", "package", "source"),
    [
        ("C", "InfiniOps", None),
        ("CXX", "InfiniOps", CXX_CLIENT),
        ("CXX", "InfiniRT", RUNTIME_CLIENT),
    ],
    ids=["c", "c++", "runtime"],
)
def test_client_through_find_package(tmp_path, language, package, source):
    path = tmp_path / "client.cc" if source else C_CLIENT
    if source:
        path.write_text(source)
    # The client asks for C++14, which the package must raise.
    body = f"""
        set(CMAKE_C_STANDARD 11)
        set(CMAKE_CXX_STANDARD 14)
        set(CMAKE_{language}_EXTENSIONS OFF)
        set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
        find_package({package} 0.1.0 CONFIG REQUIRED)
        add_executable(client "{path}")
        target_compile_options(client PRIVATE {" ".join(STRICT)})
        target_link_libraries(client PRIVATE {package}::{package.lower()})
    """
    configure(tmp_path, language, body)
    run("cmake", "--build", tmp_path)
    run(tmp_path / "client")


def test_runtime_package_says_which_back_ends_are_built(tmp_path):
    names = ["CPU", "NVIDIA", "ILUVATAR", "HYGON", "THEAD", "METAX", "MARS", "MOORE"]
    names += ["CAMBRICON", "ASCEND"]
    variables = ["ENABLED_BACKENDS", *(f"WITH_{name}" for name in names)]
    body = "find_package(InfiniRT 0.1.0 CONFIG REQUIRED)\n"
    body += "".join(f'message(STATUS "{name}=${{InfiniRT_{name}}}")\n' for name in variables)
    values = dict(re.findall(r"-- (\w+)=(.*)", configure(tmp_path, "NONE", body)))
    enabled = values.pop("ENABLED_BACKENDS").split(";")
    assert "cpu" in enabled
    assert values == {f"WITH_{name}": "ON" if name.lower() in enabled else "OFF" for name in names}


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
    run(sys.executable, "-B", "-m", "generator", tmp_path, cwd=ROOT / "eager")
    page = "docs/operators.md"
    assert (ROOT / page).read_bytes() == (tmp_path / page).read_bytes()
