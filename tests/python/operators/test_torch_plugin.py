"""ATen, as implementation 8, meets the references that our kernels do."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from arrays import assert_same_bits, is_float
from infini import _core, ops

from .cases import CASES
from .driver import prepare

pytestmark = pytest.mark.reference

ATEN = 8
# Dtypes, mixtures and options that ATen lacks.
REFUSED = {
    *("add-whole-float-alpha", "arange-uint16", "arange-uint32", "arange-uint64", "clamp-specials"),
    *("embedding-max-norm-1.0", "embedding-max-norm-2.0", "embedding-max-norm-inf"),
    *("linear-mixed-input", "conv2d-mixed-input", "conv2d-no-channels"),
    *("adaptive_avg_pool2d-whole", "adaptive_avg_pool3d-whole", "avg_pool1d-divisor"),
    *("convolution-transposed-no-channels", "index_copy-middle"),
    *("scatter-number", "scatter-infinity"),
    *("isinf-bytes", "masked_fill-tensor"),
    *(f"scaled_dot_product_attention-{label}" for label in ("byte-mask", "infinite-mask", "mixed")),
}
# ATen sums in float32, and ranks equal values as it likes.
UNSPECIFIED = {"sum-cancels", "topk-all", "topk-ties", "topk-specials", "topk-smallest-specials"}
UNSPECIFIED |= {"group_norm-far-from-zero", "sort-ties", "sort-long-specials"}


def class_of(operator):
    return getattr(ops, "".join(word.capitalize() for word in operator.split("_")))


def is_served(operator):
    return ATEN in class_of(operator).active_implementation_indices("cpu")


def test_it_serves_what_aten_has_under_the_same_name():
    assert all(map(is_served, ["add", "erf", "linear", "conv2d", "softmax", "cumsum", "topk"]))
    assert not any(map(is_served, ["rotary_embedding", "resize"]))
    with pytest.raises(ops.NotSupportedError, match=r"^silu_and_mul: .*ATen has no operator"):
        ops.silu_and_mul(ops.zeros((2,)), implementation_index=ATEN)


def test_the_core_does_not_link_torch():
    package = Path(_core.__file__).parent
    for library in (_core.__file__, package / "lib/libinfiniops.so.1"):
        assert "torch" not in subprocess.check_output(["readelf", "-d", library], text=True)


@pytest.mark.parametrize("layout", ["dense", "mixed", "constant-dense"])
@pytest.mark.parametrize("case", [case for case in CASES if case.name not in UNSPECIFIED], ids=str)
def test_it_meets_the_reference(case, layout):
    if not is_served(case.operator):
        pytest.skip("ATen has no such operator")
    call, expected = prepare(case, "cpu", layout=layout)
    call.tensors["implementation_index"] = ATEN
    if case.name in REFUSED:
        with pytest.raises(ops.NotSupportedError, match=r"ATen|PyTorch"):
            call.invoke()
        return
    call.invoke()
    for name, result in call.read(expected).items():
        values, dtype, _ = expected[name]
        if is_float(dtype):
            # The references' own bounds are those of our kernels, which are often tighter.
            tolerance = 1e-5 if np.dtype(dtype).itemsize > 2 else 1e-2
            wide = [np.asarray(each, np.float64) for each in (result, values)]
            np.testing.assert_allclose(*wide, rtol=tolerance, atol=tolerance)
        else:
            expected[name].verify(result)


def test_a_replay_gives_torch_s_bits_and_fuses_nothing():
    import torch

    x = torch.zeros(1000)
    with ops.capture() as graph:
        y = graph.output(ops.erf(ops.from_dlpack(x) * 2, implementation_index=ATEN) + 1)
    assert "erf#8" in graph.explain()
    for seed in range(2):
        x.normal_(generator=torch.Generator().manual_seed(seed))
        graph.replay()
        assert_same_bits(y.numpy(), (torch.erf(x * 2) + 1).numpy())


def test_a_fault_in_aten_reaches_the_caller_of_a_replay():
    table, index = ops.zeros((3, 2)), ops.tensor([0, 3])
    with ops.capture() as graph:
        graph.output(ops.index_select(table, index, implementation_index=ATEN))
    with pytest.raises(IndexError, match="out of range"):
        graph.replay()


def test_a_saved_graph_is_refused_rather_than_changed(tmp_path):
    with ops.capture() as graph:
        graph.output(ops.erf(graph.input("x", (3,)), implementation_index=ATEN), "y")
    with pytest.raises(ops.NotSupportedError, match=r"erf .*implementation 8"):
        graph.save(tmp_path / "graph")
