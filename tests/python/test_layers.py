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
GRAPH_FOLDERS = ["ir", "shapes", "capture", "passes", "plan", "inspect", "exec", "batching", "file"]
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


def test_a_folder_of_the_graph_layer_includes_only_those_before_it():
    assert {path.name for path in (ROOT / "graph").iterdir()} == {
        "CMakeLists.txt",
        "include",
        *GRAPH_FOLDERS,
    }
    upwards = [
        (path.name, used)
        for place, folder in enumerate(GRAPH_FOLDERS)
        for path in sources_of(f"graph/{folder}")
        for used in re.findall(r'^#include "graph/(\w+)/', path.read_text(), re.MULTILINE)
        if GRAPH_FOLDERS.index(used) > place
    ]
    assert upwards == []


def test_the_graph_layer_names_no_vendor():
    vendor = re.compile(
        "(?i)vendor_|INFINI_VENDOR|cuda|nvidia|iluvatar|metax|moore|cambricon|kAscend"
    )
    assert [path for path in sources_of("graph") if vendor.search(path.read_text())] == []
