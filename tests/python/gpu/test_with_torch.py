"""Torch's tensors, streams and graphs. All but the first test need torch to see the GPU."""

import numpy as np
import pytest

from infini import ops

from .test_dlpack import Producer

pytestmark = pytest.mark.reference

# Tens of milliseconds, in which work that did not wait would run.
DELAY_CYCLES = 100_000_000


@pytest.fixture
def torch(device):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available() or ops.device_name(device).startswith("Emulated"):
        pytest.skip("torch cannot use this device")
    with torch.cuda.device(device):
        yield torch
        torch.cuda.synchronize()


@pytest.fixture
def side(torch):
    """A stream that neither waits for the null stream nor holds it up."""
    return torch.cuda.Stream()


@pytest.fixture
def pair(torch, device):
    """Two tensors of zeros. Loading a kernel may wait for all streams, so that is done here."""
    source, out = torch.zeros(4, device=device), torch.zeros(4, device=device)
    torch.cuda._sleep(1)
    source.fill_(0)
    torch.add(source, source, out=out)
    ops.add(source, source, out)
    torch.cuda.synchronize()
    return source, out


def fill_late(torch, tensor, value):
    torch.cuda._sleep(DELAY_CYCLES)
    tensor.fill_(value)


def test_a_replayed_block_agrees_with_torch_on_the_cpu(device):
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    random = np.random.default_rng(0)
    shapes = [(2, 20, 16), (16,), (16, 16), (16,)]
    arrays = [random.normal(0, 0.5, shape).astype(np.float32) for shape in shapes]

    x, scale, weight, bias = (torch.from_numpy(array).double() for array in arrays)
    h = functional.linear(functional.layer_norm(x, (16,), scale, eps=1e-5), weight, bias)
    expected = x + functional.gelu(functional.scaled_dot_product_attention(h, h, h, is_causal=True))

    x, scale, weight, bias = (ops.tensor(array, device=device) for array in arrays)
    with ops.capture() as graph:
        h = ops.linear(ops.layer_norm(x, weight=scale, eps=1e-5), weight, bias=bias)
        attended = ops.scaled_dot_product_attention(h, h, h, is_causal=True)
        result = graph.output(x + ops.gelu(attended))
    graph.replay()
    np.testing.assert_allclose(result.numpy(), expected.numpy(), rtol=0, atol=2e-5)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int64"])
def test_torch_tensors_are_taken_directly(dtype, torch, device):
    source = torch.arange(12, device=device).to(getattr(torch, dtype)).reshape(3, 4).T[1:]
    expected = [[2, 10, 18], [4, 12, 20], [6, 14, 22]]
    out = torch.zeros((3, 3), dtype=source.dtype, device=device)
    ops.add(source, source, out)
    assert out.tolist() == expected
    result = ops.add(source, source)
    assert (result.device, result.dtype) == (ops.Device(device), getattr(ops, dtype))
    assert result.tolist() == expected


def test_dlpack_shares_memory_both_ways(torch, device):
    ours = ops.arange(6, device=device).reshape((2, 3)).T
    theirs = torch.from_dlpack(ours)
    assert theirs.device == torch.device(device)
    theirs.mul_(2)
    assert ours.tolist() == [[0, 6], [2, 8], [4, 10]]
    again = ops.from_dlpack(Producer(theirs))
    assert (again.data_ptr(), again.stride()) == (ours.data_ptr(), (1, 3))


def test_calls_and_reads_follow_the_current_stream(torch, side, pair, device):
    source, out = pair
    with torch.cuda.stream(side):
        fill_late(torch, source, 3)
        ops.add(source, source, out)
        assert ops.from_dlpack(out).tolist() == [6] * 4


def test_synchronize_waits_for_the_current_stream(torch, side, pair, device):
    with torch.cuda.stream(side):
        fill_late(torch, pair[0], 3)
        ops.synchronize()
    assert side.query()


def test_a_given_stream_overrides_the_current_one(torch, side, pair, device):
    source, out = pair
    with torch.cuda.stream(side):
        fill_late(torch, source, 3)
    ops.add(source, source, out, stream=side.cuda_stream)
    ops.synchronize(side.cuda_stream)
    assert out.tolist() == [6] * 4


@pytest.mark.parametrize("given", [False, True], ids=["current", "given"])
def test_a_replay_follows_the_stream(given, torch, side, pair, device):
    source, out = pair
    with ops.capture() as graph:
        ops.add(source, source, out)
    graph.replay(stream=side.cuda_stream)  # The first launch on a stream does more than launch.
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        fill_late(torch, source, 3)
        if not given:
            graph.replay()
    if given:
        graph.replay(stream=side.cuda_stream)
    torch.cuda.synchronize()
    assert out.tolist() == [6] * 4


def test_an_import_waits_for_torchs_stream(torch, side, pair, device):
    source, out = pair
    producer = Producer(source)
    fill_late(torch, source, 3)
    ops.add(producer, producer, out, stream=side.cuda_stream)
    torch.cuda.synchronize()
    assert set(producer.streams) == {side.cuda_stream}
    assert out.tolist() == [6] * 4


def test_an_import_names_the_current_stream(torch, side, pair, device):
    producer = Producer(pair[0])
    with torch.cuda.stream(side):
        ops.from_dlpack(producer)
    assert set(producer.streams) == {side.cuda_stream}


def test_an_export_makes_torchs_stream_wait(torch, side, pair, device):
    source, out = pair
    ours = ops.zeros(4, device=device)
    fill_late(torch, source, 3)
    ops.add(source, source, ours)
    capsule = ours.__dlpack__(stream=side.cuda_stream)
    with torch.cuda.stream(side):
        theirs = torch.from_dlpack(capsule)
        torch.add(theirs, theirs, out=out)
    torch.cuda.synchronize()
    assert out.tolist() == [12] * 4


@pytest.mark.parametrize("rows", [1, 16], ids=["our-kernel", "library"])
@pytest.mark.parametrize("how", ["eager", "replay", "compiled"])
def test_torchs_graph_records_our_work(how, rows, torch, device):
    # Small whole numbers, so that every sum is exact.
    random = np.random.default_rng(0)
    matrix = random.integers(-3, 4, (8, 16)).astype(np.float32)
    weight = torch.from_numpy(matrix).to(device)
    source = torch.zeros((rows, 16), device=device)
    hidden = torch.zeros_like(source)
    out = torch.zeros((rows, 8), device=device)

    def layer(hidden, weight, out):
        ops.relu(ops.linear(hidden, weight), out=out)

    with ops.capture() as ours:
        layer(hidden, weight, out)
    call = {"eager": layer, "replay": lambda *_: ours.replay(), "compiled": ops.compile(layer)}[how]

    def step():
        torch.add(source, source, out=hidden)
        call(hidden, weight, out)
        out.add_(1)

    step()  # As torch asks, nothing happens for the first time during its capture.
    out.fill_(-1)
    theirs = torch.cuda.CUDAGraph()
    with torch.cuda.graph(theirs):
        step()
    torch.cuda.synchronize()
    assert out.tolist() == [[-1] * 8] * rows, "the work ran instead of being recorded"

    for _ in range(2):
        values = random.integers(-3, 4, (rows, 16)).astype(np.float32)
        source.copy_(torch.from_numpy(values))
        theirs.replay()
        assert out.tolist() == (np.maximum(2 * values @ matrix.T, 0) + 1).tolist()


def test_torchs_graph_keeps_the_memory_that_we_allocated(torch, pair, device):
    source, out = pair
    ops.add(ops.add(source, source), source, out)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ops.add(ops.add(source, source), source, out)
        capturing = torch.cuda.current_stream()
    with torch.cuda.stream(capturing):
        bystanders = [ops.full(4, -1.0, device=device) for _ in range(4)]
        source.fill_(2)
        graph.replay()
        assert out.tolist() == [6] * 4
        assert [each.tolist() for each in bystanders] == [[-1] * 4] * 4


def compiled_encoder(torch, device, dtype="float32", **options):
    from infini.torch import backend

    torch.compiler.reset()
    layer = torch.nn.TransformerEncoderLayer(
        64, 4, 128, activation=torch.nn.SiLU(), batch_first=True
    )
    model = torch.nn.Sequential(torch.nn.Embedding(50, 64), layer).eval()
    model = model.to(device, getattr(torch, dtype))
    return model, torch.compile(model, backend=backend, options={"strict": True, **options})


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float16", 2e-2)])
def test_torch_compile_takes_cuda_tensors(dtype, tolerance, freeze, torch, device):
    model, fast = compiled_encoder(torch, device, dtype, freeze=freeze)
    with torch.no_grad():
        for shape in [(2, 8), (3, 17), (5, 40)]:
            ids = torch.randint(50, shape, device=device)
            torch.testing.assert_close(fast(ids), model(ids), rtol=tolerance, atol=tolerance)
        with pytest.raises(IndexError):
            fast(torch.full_like(ids, 50))


def test_torch_compile_follows_the_current_stream(torch, side, pair, device):
    from infini.torch import backend

    source = pair[0]
    double = torch.compile(lambda x: x + x, backend=backend, options={"strict": True})
    with torch.cuda.stream(side):
        double(source)
        side.synchronize()
        fill_late(torch, source, 3)
        assert double(source).tolist() == [6] * 4
