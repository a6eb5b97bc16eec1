"""The names and the exported symbols of the installed libraries."""

import re

import pytest
from installed import ROOT, run


def exports(library):
    """The demangled name of each exported symbol, with its version."""
    lines = run("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    symbols = [line.split(maxsplit=2) for line in lines]
    return {name for _, kind, name in symbols if kind != "A"}


@pytest.mark.parametrize("soname", ["libinfiniops.so.1", "libinfiniop.so", "libinfinirt.so"])
def test_soname_and_package_version(installed, soname):
    assert f"soname: [{soname}]" in run("readelf", "--dynamic", installed.lib / soname)
    name = soname.removeprefix("lib").split(".")[0]
    assert installed.pkg_config("--modversion", name) == ["0.1.0"]


@pytest.mark.parametrize(
    ("library", "header", "prefix", "version"),
    [
        ("libinfiniops.so.1", "infini/ops.h", "infiniOps", "INFINIOPS_1"),
        ("libinfiniop.so", "infiniop.h", "infiniop", "INFINIOP_1"),
        ("libinfinirt.so", "infinirt.h", "infinirt", "INFINIRT_1"),
    ],
)
def test_exported_c_functions_are_the_declared_ones(installed, library, header, prefix, version):
    text = run("cc", "-E", f"-I{installed.include}", "-xc", installed.include / header)
    declared = {f"{name}@@{version}" for name in re.findall(rf"\b({prefix}\w+)\s*\(", text)}
    assert declared
    assert {name for name in exports(installed.lib / library) if "::" not in name} == declared


@pytest.mark.parametrize(
    ("library", "namespace", "version"),
    [("libinfiniops.so.1", "ops", "INFINIOPS_1"), ("libinfinirt.so", "rt", "INFINIRT_1")],
)
def test_exported_cxx_symbols_are_versioned_and_declared(installed, library, namespace, version):
    # The one private header is how libinfiniop.so reaches the kernels.
    headers = [*installed.include.rglob("*.h"), ROOT / "eager/dispatch/prepared_call.h"]
    code = "".join(re.sub(r"//.*", "", path.read_text()) for path in headers)
    declared_words = set(re.findall(r"\w+", code))
    symbols = {name for name in exports(installed.lib / library) if "::" in name}
    assert symbols
    for symbol in symbols:
        found = re.fullmatch(
            rf"(?:[a-z ]+ for )?infini::{namespace}::([\w:]+).*@@{version}", symbol
        )
        assert found, symbol
        assert set(re.findall(r"\w+", found[1])) <= declared_words, symbol
