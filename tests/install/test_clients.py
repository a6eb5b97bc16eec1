"""C11 and C++17 programs, built against the install with every warning an error."""

import re

import pytest
from installed import ROOT, run

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]

C_CLIENT = ROOT / "capi/examples/add.c"
C_DESCRIPTOR_CLIENT = ROOT / "capi/examples/descriptors.c"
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
DESCRIPTOR_CLIENT = """
#include <infiniop.h>
#include <infinirt.h>

// Declaring an operator again, as a client's own header may, is harmless.
BINARY_OP_API_DECLARE(sub, Sub)
UNARY_OP_API_DECLARE(abs, Abs)

int main() {
  const size_t extent = 2;
  double a[] = {5, 7}, b[] = {1, 2};
  infiniopHandle_t handle;
  infiniopTensorDescriptor_t vector;
  infiniopSubDescriptor_t sub;
  return infinirtSetDevice(INFINI_DEVICE_CPU, 0) || infiniopCreateHandle(&handle) ||
         infiniopCreateTensorDescriptor(&vector, 1, &extent, nullptr, INFINI_DTYPE_F64) ||
         infiniopCreateSubDescriptor(handle, &sub, vector, vector, vector) ||
         infiniopSub(sub, nullptr, 0, b, a, b, nullptr) || b[0] != 4 || b[1] != 5;
}
"""


def configure(installed, folder, languages, body):
    header = f"cmake_minimum_required(VERSION 3.24)\nproject(client LANGUAGES {languages})\n"
    (folder / "CMakeLists.txt").write_text(header + body)
    prefix = f"-DCMAKE_PREFIX_PATH={installed.info['prefix']}"
    return run("cmake", "-GNinja", "-S", folder, "-B", folder, prefix)


@pytest.mark.parametrize(
    ("name", "source", "output"),
    [("infiniops", C_CLIENT, "11 22 33\n"), ("infiniop", C_DESCRIPTOR_CLIENT, "2 16 54\n")],
    ids=["infiniops", "infiniop"],
)
def test_c11_client_through_pkg_config(installed, tmp_path, name, source, output):
    flags = [*installed.pkg_config("--cflags", "--libs", name), f"-Wl,-rpath,{installed.lib}"]
    run("cc", "-std=c11", *STRICT, source, *flags, "-o", tmp_path / "client")
    assert run(tmp_path / "client") == output


@pytest.mark.parametrize("header", ["infinicore.h", "infinirt.h", "infiniop/**/*.h"])
def test_each_descriptor_header_stands_alone_in_c11(installed, header):
    flags = ["-std=c11", *STRICT, "-Wstrict-prototypes", f"-I{installed.include}"]
    run("cc", *flags, "-fsyntax-only", "-xc", *installed.include.glob(header))


@pytest.mark.parametrize(
    ("libraries", "source"),
    [(["-linfiniops"], CXX_CLIENT), (["-linfiniop", "-linfinirt"], DESCRIPTOR_CLIENT)],
    ids=["infiniops", "infiniop"],
)
def test_cxx17_client_links_only_the_published_libraries(installed, tmp_path, libraries, source):
    flags = [f"-I{installed.include}", f"-L{installed.lib}", f"-Wl,-rpath,{installed.lib}"]
    flags += [*libraries, "-o", tmp_path / "client"]
    run("c++", "-std=c++17", *STRICT, "-xc++", "-", *flags, input=source)
    run(tmp_path / "client")


@pytest.mark.parametrize(
    ("language", "target", "source"),
    [
        ("C", "InfiniOps::infiniops", C_CLIENT),
        ("C", "InfiniOps::infiniop", C_DESCRIPTOR_CLIENT),
        ("CXX", "InfiniOps::infiniops", CXX_CLIENT),
        ("CXX", "InfiniRT::infinirt", RUNTIME_CLIENT),
    ],
    ids=["c", "descriptors", "c++", "runtime"],
)
def test_client_through_find_package(installed, tmp_path, language, target, source):
    if isinstance(source, str):
        (tmp_path / "client.cc").write_text(source)
        source = tmp_path / "client.cc"
    # The client asks for C++14, which the package must raise.
    body = f"""
        set(CMAKE_C_STANDARD 11)
        set(CMAKE_CXX_STANDARD 14)
        set(CMAKE_{language}_EXTENSIONS OFF)
        set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
        find_package({target.split("::")[0]} 0.1.0 CONFIG REQUIRED)
        add_executable(client "{source}")
        target_compile_options(client PRIVATE {" ".join(STRICT)})
        target_link_libraries(client PRIVATE {target})
    """
    configure(installed, tmp_path, language, body)
    run("cmake", "--build", tmp_path)
    run(tmp_path / "client")


def test_runtime_package_says_which_back_ends_are_built(installed, tmp_path):
    names = ["CPU", "NVIDIA", "ILUVATAR", "HYGON", "THEAD", "METAX", "MARS", "MOORE"]
    names += ["CAMBRICON", "ASCEND"]
    variables = ["ENABLED_BACKENDS", *(f"WITH_{name}" for name in names)]
    body = "find_package(InfiniRT 0.1.0 CONFIG REQUIRED)\n"
    body += "".join(f'message(STATUS "{name}=${{InfiniRT_{name}}}")\n' for name in variables)
    values = dict(re.findall(r"-- (\w+)=(.*)", configure(installed, tmp_path, "NONE", body)))
    enabled = values.pop("ENABLED_BACKENDS").split(";")
    assert enabled == installed.info["back-ends"].split(", ")
    assert values == {f"WITH_{name}": "ON" if name.lower() in enabled else "OFF" for name in names}
