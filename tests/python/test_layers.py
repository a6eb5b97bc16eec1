"""Each layer includes only itself and those below it, and the graph layer names no vendor."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAY_USE = {
    "runtime": set(),
    "eager": {"runtime"},
    "graph": {"eager", "runtime"},
    "capi": {"graph", "eager", "runtime"},
    "python": {"graph", "eager", "runtime"},
}
FOLDERS = {
    "eager": ["core", "ops", "cpu", "gpu", "npu", "distributed", "dispatch"],
    "graph": [
        *("ir", "shapes", "capture", "passes", "plan", "inspect", "exec"),
        *("batching", "generation", "file"),
    ],
}
# The public headers that the build writes.
GENERATED = {
    "infini/c_ops.h": "capi",
    "infini/functional_ops.h": "eager",
    "infini/operator_classes.h": "eager",
}


def sources_of(layer):
    paths = [
        path for path in (ROOT / layer).rglob("*") if path.suffix in (".h", ".c", ".cc", ".cu")
    ]
    assert paths
    return paths


def layer_of(header):
    """None for another project's header."""
    for layer in (*MAY_USE, "tests", "benchmarks"):
        if header.startswith(f"{layer}/") or (ROOT / layer / "include" / header).is_file():
            return layer
    return GENERATED.get(header)


@pytest.mark.parametrize("layer", MAY_USE)
def test_includes_lead_downwards(layer):
    used = {
        (str(path.relative_to(ROOT)), header, layer_of(header))
        for path in sources_of(layer)
        for header in re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE)
    }
    assert layer in {owner for _, _, owner in used}
    assert {use for use in used if use[2] not in {None, layer, *MAY_USE[layer]}} == set()


def includes_in(folder):
    return [
        (str(path.relative_to(ROOT)), header)
        for path in sources_of(folder)
        for header in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)
    ]


@pytest.mark.parametrize(("layer", "folders"), FOLDERS.items())
def test_a_folder_includes_only_those_before_it(layer, folders):
    present = {path.name for path in (ROOT / layer).iterdir() if not path.name.startswith(".")}
    assert present == {"CMakeLists.txt", "include", *folders}
    upwards = [
        (path, header)
        for place, folder in enumerate(folders)
        for path, header in includes_in(f"{layer}/{folder}")
        if header.startswith(f"{layer}/") and folders.index(header.split("/")[1]) > place
    ]
    assert upwards == []


@pytest.mark.parametrize("family", ["eager/cpu/", "eager/gpu/", "eager/npu/"])
def test_only_a_family_of_devices_includes_its_own_headers(family):
    users = [
        path
        for layer in MAY_USE
        for path, header in includes_in(layer)
        if header.startswith(family)
    ]
    assert users
    assert [path for path in users if not path.startswith(family)] == []


def test_an_operator_has_one_file_stem_everywhere():
    stems = {path.stem for path in (ROOT / "eager/ops/declarations").glob("[a-z]*.py")}
    by_functor = {path.stem for path in (ROOT / "eager/ops/functors").iterdir()} & stems
    assert by_functor
    stems = stems - by_functor | {"elementwise"}
    kernels = stems - {"collective"}  # Its kernels are in eager/distributed/.
    for folder, expected in {
        "eager/ops/checks": stems,
        "eager/cpu": kernels,
        "eager/gpu": kernels,
        "tests/python/operators/cases": stems,
    }.items():
        assert expected - {path.stem for path in (ROOT / folder).iterdir()} == set(), folder


def test_the_graph_layer_names_no_vendor():
    vendor = re.compile(
        "(?i)vendor_|INFINI_VENDOR|cuda|nvidia|iluvatar|metax|moore|cambricon|kAscend"
    )
    assert [path for path in sources_of("graph") if vendor.search(path.read_text())] == []
