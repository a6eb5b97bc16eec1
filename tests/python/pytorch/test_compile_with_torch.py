"""`ops.compile` of a function that has torch's tensors from elsewhere."""

import pytest
import torch

from infini import ops

pytestmark = pytest.mark.reference


def test_a_tensor_that_only_operators_read_is_borrowed():
    weight = torch.nn.Parameter(torch.tensor([[1.0, 2.0]]), requires_grad=False)
    scale = ops.compile(lambda x: x * weight.T[:, 0])
    x = ops.tensor([1.0, 1.0])
    assert scale(x).tolist() == [1, 2]
    weight *= 2
    assert (scale(x).tolist(), scale.cache_info()[:2]) == ([2, 4], (1, 1))
    weight.data = torch.tensor([[5.0, 6.0]])
    assert (scale(x).tolist(), scale.cache_info()[:2]) == ([5, 6], (1, 2))


@pytest.mark.parametrize(
    "work",
    [
        lambda t: t.item(),
        lambda t: t * 1,
        lambda t: t.clone(),
        lambda t: t[[0]],
        lambda t: t.numpy()[0],
        lambda t: torch.abs(t),
        lambda t: ops.tensor(t),
    ],
)
def test_work_by_torch_is_repeated(work):
    factor = torch.ones(1)
    scale = ops.compile(lambda x: x * work(factor))
    for value in (2, 2, 3):
        factor[0] = value
        assert scale(ops.tensor([1.0])).item() == value


def test_a_write_by_torch_happens_once_a_call():
    count = torch.zeros(1)
    step = ops.compile(lambda x: x * count.add_(1))
    assert [step(ops.tensor([1.0])).item() for _ in range(3)] == [1, 2, 3]


def test_a_modules_new_parameter_is_used():
    layer = torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
    project = ops.compile(lambda x: ops.linear(x, layer.weight))
    for value in (2.0, 3.0):
        layer.weight = torch.nn.Parameter(torch.tensor([[value]]), requires_grad=False)
        assert project(ops.tensor([[1.0]])).item() == value


def test_a_capture_checks_what_torch_read():
    x, scale = ops.tensor([3.0, 4.0]), torch.ones(2)
    with ops.capture() as graph:
        graph.output(x / torch.from_dlpack(x).norm().item() * ops.tensor(scale))
    for changed in (x, scale):
        graph.replay()
        changed *= 2
        with pytest.raises(ValueError, match="has changed"):
            graph.replay()
        changed /= 2
