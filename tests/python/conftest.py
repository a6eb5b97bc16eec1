import os
from pathlib import Path

import pytest

from infini import ops
from infini.ops import _known

# Read as the first graph is instantiated.
os.environ["INFINI_VERIFY_PASSES"] = "1"
# Not the user's own cache.
os.environ["INFINI_COMPILER_CACHE_DIR"] = str(Path(__file__).parents[2] / "build/compiler_cache")

OPT_IN = ("reference", "slow")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where tests that take `device` put tensors")
    for name in OPT_IN:
        parser.addoption(f"--{name}", action="store_true", help=f"also run the {name} tests")


def pytest_collection_modifyitems(config, items):
    unwanted = [name for name in OPT_IN if not config.getoption(name)]
    on_cpu = config.getoption("device") == "cpu"

    def is_wanted(item):
        applies = on_cpu or "device" in item.fixturenames
        return applies and not any(map(item.get_closest_marker, unwanted))

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def pytest_generate_tests(metafunc):
    if "instruction_set" in metafunc.fixturenames:
        names = ops.instruction_sets()
        on_cpu = metafunc.config.getoption("device") == "cpu"
        metafunc.parametrize("instruction_set", names if on_cpu else names[:1], indirect=True)


@pytest.fixture
def device(request):
    """The device under test. A test that does not take it is about the CPU or the host."""
    return request.config.getoption("device")


@pytest.fixture
def instruction_set(request):
    """Runs a test once on each instruction set that this machine has."""
    before = ops.get_instruction_set()
    ops.set_instruction_set(request.param)
    yield request.param
    ops.set_instruction_set(before)


@pytest.fixture
def trust(monkeypatch):
    """Has `ops.compile` take a function to be pure, so that it is recorded and not run eagerly.

    A program that seeds its own `random.Random` is pure, though nothing can prove it.
    """
    return lambda function: monkeypatch.setitem(_known.PURE_FUNCTIONS, id(function), function)


@pytest.fixture
def set_threads():
    """`ops.set_num_threads`, undone after the test."""
    before = ops.get_num_threads()
    yield ops.set_num_threads
    ops.set_num_threads(before)
