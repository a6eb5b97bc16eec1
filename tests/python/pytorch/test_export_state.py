"""What a model keeps in Python: `export` freezes none of it, and changes none of it."""

import copy
import itertools
import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from infini import ops
from infini.torch import export

pytestmark = pytest.mark.reference


class Stateful(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.body = body
        self.step, self.first, self.kept, self.history = 0, True, None, []
        self.config = SimpleNamespace(calls={"all": 0})
        self.array, self.tensor = np.zeros(3, np.float32), torch.zeros(3)
        self.buffer, self.weight = nn.Buffer(torch.zeros(3)), nn.Parameter(torch.ones(3))

    def forward(self, x):
        names = {"self": self, "x": x, "torch": torch}
        exec(self.body, names)
        return names["x"]

    def state(self):
        plain = self.step, self.first, self.kept, self.history, self.config, sorted(vars(self))
        arrays = self.array, self.tensor, self.buffer, self.weight
        return copy.deepcopy(plain), [each.tolist() for each in arrays]


@pytest.mark.filterwarnings("ignore:The tensor attribute")
@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("self.step += 1; x = x * self.step", "self.step"),
        ("self.step += 1; x = x * (self.step > 1000)", "self.step"),
        ("x = x + 1 if self.first else x; self.first = False", "self.first"),
        ("self.first = not self.first; x = x * self.first", "self.first"),
        ("self.config.calls['all'] += 1; x = x + self.config.calls['all']", "self.config.calls"),
        ("self.history.append(1); x = x * len(self.history)", "self.history"),
        ("self.array += 1; x = x + float(self.array[0])", "self.array"),
        ("self.tensor += 1; x = x + self.tensor", "tensor"),
        ("self.tensor = self.tensor + x.sum(0); x = x + self.tensor", "tensor"),
        ("self.buffer = torch.cat([self.buffer, x[0]]); x = x + self.buffer.sum()", "buffer"),
        ("self.buffer.data += 1; x = x + self.buffer", "buffer"),
        ("self.weight.data.mul_(2); x = x * self.weight", "weight"),
        ("self.weight.data = self.weight * 2; x = x * self.weight", "weight"),
        ("self.kept = x.mean(0) if self.kept is None else self.kept; x = x - self.kept", "kept"),
        ("y = x if self.kept is None else x + self.kept; self.kept = x.sum(0); x = y", "kept"),
    ],
)
def test_state_is_refused_by_name_and_left_as_it_was(body, name):
    model = Stateful(body)
    before = model.state()
    with pytest.raises(ops.NotSupportedError, match=name):
        export(model, torch.randn(4, 3))
    assert model.state() == before


@pytest.mark.filterwarnings("ignore:The tensor attribute")
@pytest.mark.parametrize(
    "body",
    [
        "self.kept = torch.arange(3) if self.kept is None else self.kept; x = x + self.kept",
        "self.kept = x.softmax(1); x = x * self.kept",
        "self.rows = x.shape[0]; x = x * self.rows",
        "self.first = False; x = x * self.weight",
    ],
)
def test_a_cache_or_a_note_of_the_last_call_is_no_state(body):
    model, x = Stateful(body), torch.randn(7, 3)
    before = model.state()
    graph = export(model, torch.randn(4, 3))
    assert model.state() == before
    assert_close(torch.from_dlpack(graph.run(x)["output"]), model(x))


@pytest.mark.parametrize("draw", [random.random, np.random.rand, itertools.count().__next__])
def test_a_number_from_outside_the_model_that_changes_is_refused(draw):
    class Noisy(nn.Module):
        def forward(self, x):
            return x + draw()

    with pytest.raises(ops.NotSupportedError, match="change from call to call"):
        export(Noisy(), torch.randn(4, 3))


def test_a_lazy_layer_is_not_given_weights():
    model = nn.LazyLinear(2)
    with pytest.raises(ValueError, match="call it once first"):
        export(model, torch.randn(4, 3))
    assert model.has_uninitialized_params()


def test_the_example_and_the_random_generator_are_left_alone():
    x = torch.randn(4, 3)
    model = nn.Linear(3, 2)
    before = x.clone(), torch.get_rng_state()
    export(model, x)
    assert_close((x, torch.get_rng_state()), before, rtol=0, atol=0)
