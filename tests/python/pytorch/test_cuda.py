"""The back end on graphs of CUDA tensors. These tests need no CUDA in PyTorch itself."""

import pytest
import torch
from cuda_stand_ins import compile_for, upload
from test_lowerings import CALLS, tensors, trace
from torch.nn import functional
from torch.testing import assert_close

from infini import ops
from infini.torch import FallbackWarning

pytestmark = [pytest.mark.reference, pytest.mark.usefixtures("gpu")]

aten = torch.ops.aten


@pytest.fixture
def gpu(device):
    if ops.Device(device) != ops.Device("cuda:0"):
        pytest.skip("needs --device=cuda")


# On CUDA, tracing gives these a cuDNN call that AOTAutograd would rewrite.
@pytest.mark.parametrize("call", [call for call in CALLS if "batch_norm" not in call])
def test_each_lowering_gives_pytorch_s_result_on_the_cpu(call):
    function, values = trace(call)[0], list(tensors().values())
    uploaded = [upload(x) for x in values]
    run, _ = compile_for(function, uploaded)
    assert_close(run(*uploaded), function(*values), equal_nan=True, check_stride=False)


@pytest.mark.parametrize("keys", [5, 8])
@pytest.mark.parametrize("kernel", ["flash", "efficient", "cudnn", "efficient with a bias"])
def test_each_fused_attention(kernel, keys):
    q, k, v = (torch.randn(2, 3, n, 8) for n in (5, keys, keys))
    bias = torch.randn(2, 3, 5, keys)

    def attend(q, k, v, bias):
        if kernel == "flash":
            return aten._scaled_dot_product_flash_attention(q, k, v, 0.0, True, scale=0.2)[:1]
        fused = getattr(aten, f"_scaled_dot_product_{kernel.split()[0]}_attention")
        is_causal = "bias" not in kernel
        return fused(q, k, v, None if is_causal else bias, False, 0.0, is_causal, scale=0.2)[:1]

    causal = torch.ones(5, keys, dtype=torch.bool).tril(keys - 5 if kernel == "flash" else 0)
    expected = functional.scaled_dot_product_attention(
        q, k, v, bias if "bias" in kernel else causal, scale=0.2
    )
    uploaded = [upload(x) for x in (q, k, v, bias)]
    assert_close(compile_for(attend, uploaded)[0](*uploaded), [expected])


@pytest.mark.parametrize(("has_weight", "eps"), [(False, None), (True, 0.1)])
def test_the_fused_rms_norm(has_weight, eps):
    def function(x, weight):
        return [functional.rms_norm(x, (3, 4), weight if has_weight else None, eps)]

    values = [torch.randn(2, 3, 4) * 1e-3, torch.randn(3, 4)]
    uploaded = [upload(x) for x in values]
    assert_close(compile_for(function, uploaded)[0](*uploaded), function(*values))


def test_one_recording_serves_dynamic_shapes():
    def function(x, weight):
        positions = torch.arange(x.shape[1], device=x.device)[:, None]
        return [
            functional.rms_norm(x + positions, (x.shape[2],), weight).transpose(0, 1).softmax(0)
        ]

    weight = torch.randn(4)
    run, report = compile_for(
        function, [upload(torch.randn(2, 3, 4)), upload(weight)], dynamic=True
    )
    for shape in [(2, 3, 4), (5, 9, 4)]:
        x = torch.randn(shape)
        assert_close(run(upload(x), upload(weight)), function(x, weight))
    assert str(report).startswith("Segments: 1. Calls in PyTorch: 0")


def test_each_device_has_its_own_segments():
    x, y = torch.randn(3), torch.randn(5)
    run, report = compile_for(lambda x, y: [x.sin(), y.cos()], [upload(x), y])
    assert_close(run(upload(x), y), [x.sin(), y.cos()])
    assert "Calls in PyTorch: 0" in str(report)


@pytest.mark.parametrize("function", [lambda x, y: [x * y], lambda x, y: [x.cpu()]])
def test_a_call_across_devices_stays_in_pytorch(function):
    with pytest.warns(FallbackWarning, match="its tensors are on cpu and cuda:0"):
        compile_for(function, [upload(torch.randn(3)), torch.tensor(2.0)], strict=False)


def test_a_bad_index_raises_in_the_call_that_has_it():
    table, good = upload(torch.arange(6.0).view(3, 2)), upload(torch.tensor([2]))
    run, _ = compile_for(lambda ids, table: [functional.embedding(ids, table)], [good, table])
    with pytest.raises(IndexError), pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(table), "cpu", lambda _: None)  # Reading a result would raise too.
        run(upload(torch.tensor([3])), table)
    assert run(good, table)[0].tolist() == [[4, 5]]
