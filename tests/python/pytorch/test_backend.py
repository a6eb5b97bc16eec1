"""`torch.compile(model, backend="infiniops")` beside PyTorch's eager mode."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from infini import ops
from infini.torch import FallbackWarning, Report

pytestmark = pytest.mark.reference

either_way = pytest.mark.parametrize("freeze", [False, True], ids=["shared", "frozen"])


def compiled(model, **options):
    return torch.compile(model, backend="infiniops", options={"strict": True} | options)


def mlp():
    return nn.Sequential(nn.Linear(24, 40), nn.GELU(), nn.RMSNorm(40), nn.Linear(40, 17)).eval()


@either_way
def test_batch_sizes_change_without_tracing_each(freeze):
    model, report = mlp(), Report()
    fast = compiled(model, freeze=freeze, report=report)
    for batch in (4, 7, 2, 30, 7, 4, 19):
        x = torch.randn(batch, 24)
        assert_close(fast(x), model(x))
    assert report.segments == 2  # For the first size, and for any.
    assert not report.fallbacks
    assert report.cache_info().hits >= 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.T.softmax(0) * x.shape[0] ** -0.5).T + torch.arange(x.shape[1]),
        lambda x: x.T * 2,
        lambda x: x.reshape(-1).cummax(0).values.view(x.shape) + 1,
        lambda x: x[:, :7].reshape(-1) * 2,
    ],
)
@pytest.mark.filterwarnings("ignore::infini.torch.FallbackWarning")
def test_dynamic_shapes_give_pytorchs_results_and_layouts(function):
    fast = torch.compile(function, backend="infiniops", dynamic=True)
    for shape in [(3, 5), (4, 6), (9, 2), (2, 30)]:
        for x in (torch.randn(shape), torch.randn(shape[::-1]).T):
            assert_close(fast(x), function(x), check_stride=True)


def test_dynamic_shapes_are_recorded_once(monkeypatch):
    calls, softmax = [], ops.softmax
    monkeypatch.setattr(ops, "softmax", lambda *args: calls.append(args) or softmax(*args))
    fast = torch.compile(lambda x: x.softmax(1) / x.shape[1], backend="infiniops", dynamic=True)
    fast(torch.randn(3, 5))
    calls.clear()
    for shape in [(4, 6), (9, 2), (2, 30)]:
        x = torch.randn(shape)
        assert_close(fast(x), x.softmax(1) / shape[1])
    assert not calls


def test_results_survive_later_calls_and_inputs_may_have_any_strides():
    model = mlp()
    fast = compiled(model)
    inputs = [torch.randn(3, 24), torch.randn(3, 24), torch.randn(24, 3).T, torch.randn(4, 24)[1:]]
    assert_close([fast(x) for x in inputs], [model(x) for x in inputs])


CHANGES = {
    "in place": lambda model: model[0].weight.mul_(2),
    "through a view": lambda model: model[0].weight[3].fill_(1),
    "bias": lambda model: model[0].bias.data.normal_(),
    "new data": lambda model: setattr(model[0].weight, "data", torch.randn(40, 24)),
    "new strides": lambda model: setattr(model[0].weight, "data", torch.randn(24, 40).T),
    "new parameter": lambda model: setattr(model[3], "weight", nn.Parameter(torch.randn(17, 40))),
    "new layer": lambda model: model.__setitem__(3, nn.Linear(40, 5)),
    "state dict": lambda model: model.load_state_dict(mlp().state_dict()),
    "assigned state dict": lambda model: model.load_state_dict(mlp().state_dict(), assign=True),
}
UNTRACKED_CHANGES = {
    "through data": lambda model: model[0].weight.data.mul_(2),
    "through NumPy": lambda model: model[3].weight.detach().numpy().fill(0.5),
}


@pytest.mark.parametrize(
    ("change", "freeze"),
    [(change, False) for change in CHANGES | UNTRACKED_CHANGES]
    + [(change, True) for change in CHANGES],
)
def test_a_changed_parameter_is_never_stale(change, freeze):
    model, x = mlp(), torch.randn(3, 24)
    fast = compiled(model, freeze=freeze)
    before = fast(x)
    (CHANGES | UNTRACKED_CHANGES)[change](model)
    assert not torch.equal(fast(x), before)
    assert_close(fast(x), model(x))


def misaligned(tensor):
    memory = bytearray(b"!" + tensor.detach().numpy().tobytes())
    return torch.frombuffer(memory, dtype=tensor.dtype, offset=1).view(tensor.shape)


@either_way
def test_data_may_be_misaligned_as_in_a_mapped_checkpoint(freeze):
    model, x = mlp(), misaligned(torch.randn(3, 24))
    weights = {name: misaligned(each) for name, each in model.state_dict().items()}
    model.load_state_dict(weights, assign=True)
    fast = compiled(model, freeze=freeze)
    for _ in range(2):
        assert_close(fast(x), model(x))
        x.numpy()[0] += 1
        weights["0.bias"] += 1
    assert torch.equal(model[0].bias, weights["0.bias"])


def test_freezing_copies_the_weights():
    model, x = mlp(), torch.randn(3, 24)
    fast = compiled(model, freeze=True)
    before = fast(x)
    UNTRACKED_CHANGES["through data"](model)
    assert torch.equal(fast(x), before)


@either_way
def test_two_models_of_one_class_keep_their_own_weights(freeze):
    models, x = [mlp(), mlp()], torch.randn(3, 24)
    fast = [compiled(model, freeze=freeze) for model in models]
    for index in (0, 1, 0, 1):
        assert_close(fast[index](x), models[index](x))


@either_way
def test_a_dropped_model_is_freed(freeze):
    model = mlp()
    compiled(model, freeze=freeze)(torch.randn(3, 24))
    weight = weakref.ref(model[0].weight)
    del model
    gc.collect()
    assert weight() is None


def with_a_cummax(x):
    return torch.cummax(x * 2, 1).values.tanh() + x


def test_an_operator_that_we_lack_runs_between_segments_and_is_named():
    report, x = Report(), torch.randn(3, 5)
    with pytest.warns(FallbackWarning, match="1 x aten.cummax"):
        assert_close(compiled(with_a_cummax, strict=False, report=report)(x), with_a_cummax(x))
    assert str(report) == (
        "Segments: 2. Calls in PyTorch: 1.\n  1 x aten.cummax: there is no lowering"
    )


def test_strict_refuses_it():
    with pytest.raises(Exception, match=r"strict is set.*\n  1 x aten.cummax"):
        compiled(with_a_cummax)(torch.randn(3, 5))


def test_a_module_that_dynamo_does_not_trace_is_in_the_report():
    model, x = nn.LSTM(3, 4), torch.randn(5, 2, 3)
    for report in (Report(), Report()):
        with pytest.warns(FallbackWarning, match="1 x .* LSTM: it is not traced .*RNN"):
            assert_close(compiled(model, report=report)(x), model(x))
        assert str(report).startswith("Segments: 0. Calls in PyTorch: 1.")


def test_so_is_a_function_that_it_gives_up_on():
    sine = torch.compiler.disable(torch.sin)

    def looping(x):
        for _ in range(3):
            x = sine(x + 1)
        return x

    x = torch.randn(3)
    for report in (Report(), Report()):
        with pytest.warns(FallbackWarning, match="all of .*looping"):
            assert_close(compiled(looping, report=report)(x), looping(x))
        assert report.fallbacks.total() == 1


def test_a_dtype_that_an_operator_lacks_falls_back_with_the_reason():
    model, x = mlp().double(), torch.randn(3, 24).double()
    with pytest.warns(FallbackWarning, match="aten.addmm: .*float64"):
        assert_close(compiled(model, strict=False)(x), model(x))


def test_gradients_are_left_to_pytorch_and_are_right():
    model, x = mlp(), torch.randn(3, 24, requires_grad=True)
    with torch.enable_grad():
        with pytest.warns(FallbackWarning, match="no_grad"):
            y = compiled(model, strict=False)(x)
        assert_close(*(torch.autograd.grad(each.sum(), x) for each in (y, model(x))))


def test_mutations_and_aliases_are_as_in_eager_mode():
    def step(x, total):
        total[1:] += x[:-1].relu()
        return total.view(2, 2), x * total

    x, theirs, ours = torch.randn(4), torch.zeros(4), torch.zeros(4)
    for _ in range(2):
        results = compiled(step)(x, ours)
        assert_close((results, ours), (step(x, theirs), theirs))
    assert results[0].data_ptr() == ours.data_ptr()


def test_arguments_may_come_to_overlap():
    fast, x = compiled(lambda a, b: a * 2 - b), torch.randn(5)
    for a, b in [(x[:4], torch.randn(4)), (x[:4], x[1:]), (x[1:], x[:4]), (x[:4], x[:4])]:
        assert_close(fast(a, b), a * 2 - b)


def test_a_number_that_changes_is_followed():
    fast, x = compiled(lambda x, n, scale: x[:n] * scale + n), torch.randn(9)
    for n, scale in [(2, 0.5), (3, 0.25), (5, 4.0), (5, 3.0)]:
        assert_close(fast(x, n, scale), x[:n] * scale + n)


def test_an_index_out_of_range_is_an_error_and_the_next_call_works():
    model = nn.Embedding(5, 3)
    fast = compiled(model)
    with pytest.raises(IndexError, match="5"):
        fast(torch.tensor([1, 5]))
    assert_close(fast(torch.tensor([1, 4])), model.weight[[1, 4]])


def test_threads_share_a_compiled_model():
    model, inputs = mlp(), torch.randn(100, 3, 24).unbind()
    fast = torch.no_grad(compiled(model))
    fast(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(fast, inputs)), [model(x) for x in inputs])


def test_recordings_are_bounded():
    report = Report()
    fast = compiled(torch.nn.Tanh(), max_size=2, report=report)
    for power in range(2, 9):
        fast(torch.randn(2**power))
    assert report.cache_info().evictions == 4


def test_a_capture_refuses_a_compiled_model():
    fast, x = compiled(mlp()), torch.randn(3, 24)
    fast(x)
    with pytest.raises(ValueError, match="export"), ops.capture():
        fast(x)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"fast": True}, "no option 'fast'"), ({"freeze": 1}, "freeze"), ({"max_size": 0}, "least 1")],
)
def test_a_bad_option(options, message):
    with pytest.raises(Exception, match=message):
        compiled(mlp(), **options)(torch.randn(3, 24))
