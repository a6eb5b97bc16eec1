import importlib.util

import pytest

# These files import torch as they are collected, and only --reference installs it.
collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["test_*.py"]


@pytest.fixture(autouse=True)
def _fresh_compiler_and_no_gradients():
    import torch

    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield
