"""A buffer that the model writes is a state of its graph."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from infini import ops
from infini.torch import export

pytestmark = pytest.mark.reference


class Buffered(nn.Module):
    """`a` starts with values of its own, and `b` as zeros. `x` is [2, 3]."""

    def __init__(self, body):
        super().__init__()
        self.body = body
        self.a, self.b = nn.Buffer(torch.randn(4, 2, 3)), nn.Buffer(torch.zeros(4, 2, 3))
        self.n = nn.Buffer(torch.tensor(1), persistent=False)

    def forward(self, x):
        names = {"self": self, "x": x, "torch": torch}
        exec(self.body, names)
        return names["x"]


def run(graph, *inputs, **named):
    return torch.from_dlpack(next(iter(graph.run(*inputs, **named).values())))


def assert_in_step(graph, model):
    for x in torch.randn(3, 2, 3):
        assert_close(run(graph, x), model(x))
    for name, buffer in model.named_buffers():
        if name in [port.name for port in graph.states]:
            assert_close(torch.from_dlpack(graph.get_state(name)), buffer)


@pytest.mark.parametrize(
    "body",
    [
        "self.a += x; self.n += 1; x = self.a * self.n",
        "self.a = torch.tanh(self.a + x); x = self.a",
        "old = self.a.clone(); self.a.copy_(self.b); self.b.copy_(old); x = x + old[0]",
        "old = self.a.clone(); self.a[1] = x; x = old",
        "old = self.a.flip(0); self.a[1] = x; self.a[2] = old[2]; x = old + self.a",
        "self.b[1:] = self.b[:-1].clone(); self.b[0] = x; x = self.b.sum(0)",
        "self.a[0, 1] += x[0]; x = x + self.a[0]; self.a[:2, :, 1:] *= x[:, :2]",
        "x = self.a.select_scatter(x, 0, 1) + self.a; self.a[0] = x[1]",
        "new = self.a.select_scatter(x, 0, 1); x = self.a * 2; self.a = new",
    ],
)
def test_the_graph_follows_the_model_from_call_to_call(body):
    model = Buffered(body)
    before = copy.deepcopy(model)
    graph = export(model, torch.randn(2, 3), axes={})
    assert_close(dict(model.named_buffers()), dict(before.named_buffers()), rtol=0, atol=0)
    assert_in_step(graph, before)


def test_a_state_starts_resets_and_loads_with_the_value_at_export(tmp_path):
    model = Buffered("self.a += x; self.b -= x; self.n *= 2; x = (self.a + 2 * self.b) * self.n")
    graph = export(model, torch.randn(2, 3))
    assert [port.name for port in graph.states] == ["a", "a.started", "b", "n", "n.started"]
    assert_close(torch.from_dlpack(graph.get_state("a")), model.a)
    advanced = copy.deepcopy(model)
    assert_in_step(graph, advanced)
    graph.save(tmp_path / "fresh")
    graph.save(tmp_path / "advanced", state=True)
    assert_in_step(ops.load(tmp_path / "fresh"), copy.deepcopy(model))
    assert_in_step(ops.load(tmp_path / "advanced"), advanced)
    graph.reset_state()
    assert_in_step(graph, copy.deepcopy(model))

    loaded = ops.load(tmp_path / "fresh")
    loaded.bind_state("a", model.a.zero_().clone())
    assert_in_step(loaded, model)


def test_the_batch_varies_unless_a_state_has_its_size():
    model = Buffered("self.n += x.shape[0]; self.b += x.sum(0); x = x * self.n + self.b[0, 0]")
    graph = export(model, torch.randn(1, 3))
    for batch in (5, 1, 7, 2):
        x = torch.randn(batch, 3)
        assert_close(run(graph, x), model(x))


def test_with_a_state_the_other_side_of_a_branch_is_refused():
    graph = export(Buffered("self.n += 1 if x.shape[0] < 6 else 2; x = x * self.n"), torch.ones(3))
    assert run(graph, torch.ones(5)).tolist() == [2] * 5
    with pytest.raises(ValueError, match="batch is 6"):
        graph.run(torch.ones(6))


def test_a_buffer_that_shares_its_memory_is_refused():
    model = Buffered("self.a += x; x = x + self.row")
    model.row = nn.Buffer(model.a[0])
    with pytest.raises(ops.NotSupportedError, match="same memory"):
        export(model, torch.randn(2, 3), axes={})
