"""This library's contenders in the GPU report."""

import itertools
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from benchmarks.common import arrays, layers, our_layers
from benchmarks.common.contender import Contender, Timed
from benchmarks.gpu import cases, our_models
from benchmarks.gpu.cases import Setting
from infini import ops

_TENSORS = 8


def streamed(operator: str, setting: Setting) -> Contender:
    """One operator on large tensors. Its work is the bytes read and written."""
    sizes, device = setting.sizes, setting.device
    shape = sizes.streamed_shape
    a, b = arrays.seeded(0, 2, *shape[1:])
    a += 1  # So that its sum is far from 0.
    x, y = (ops.tensor(block, device=device).broadcast_to(shape).contiguous() for block in (a, b))
    weight, out = ops.tensor(b[0], device=device), ops.zeros(shape, device=device)
    total = ops.zeros((), device=device)
    calls: dict[str, tuple[Callable[[], None], int, arrays.Array]] = {
        "add": (lambda: ops.add(x, y, out=out), 3, a + b),
        "rms_norm": (lambda: ops.rms_norm(x, weight, out=out), 2, arrays.rms_norm(a, b[0])),
        "softmax": (lambda: ops.softmax(x, out=out), 2, arrays.softmax(a)),
        "sum": (lambda: ops.sum(x, out=total), 1, np.array(shape[0] * a.sum(dtype=np.float64))),
    }
    call, tensors_moved, expected = calls[operator]

    def check() -> None:
        for result in [total] if operator == "sum" else [out[0], out[shape[0] // 2], out[-1]]:
            arrays.require_close(result.numpy(), expected)

    return Contender(
        tensors_moved * sizes.streamed_bytes * sizes.streamed_repeats,
        lambda: cases.repeated(call, sizes.streamed_repeats, ops.synchronize),
        check,
    )


def _residual(network: layers.Layers, branch: our_layers.Branch, setting: Setting) -> Contender:
    graph, out = our_layers.record(network, branch, setting.device)
    replays = setting.sizes.replays
    return Contender(
        replays,
        lambda: cases.repeated(graph.replay, replays, ops.synchronize),
        lambda: arrays.require_close(out.numpy(), network.expected),
    )


class _HostTime:
    """Times only the calls, each on an idle device. Its input and result move at every call."""

    def __init__(
        self, call: Callable[[ops.Tensor], ops.Tensor], network: layers.Layers, setting: Setting
    ) -> None:
        self._call, self._expected, self._calls = call, network.expected, setting.sizes.replays
        self._inputs = [ops.tensor(network.input, device=setting.device) for _ in range(_TENSORS)]
        self._results = deque(map(call, self._inputs), maxlen=_TENSORS)

    def rate(self) -> float:
        seconds = 0.0
        for x in itertools.islice(itertools.cycle(self._inputs), self._calls):
            ops.synchronize()
            start = time.perf_counter()
            result = self._call(x)
            seconds += time.perf_counter() - start
            self._results.append(result)
        ops.synchronize()
        return self._calls / seconds

    def check(self) -> None:
        for result in self._results:
            arrays.require_close(result.numpy(), self._expected)


def host_time(workload: str, setting: Setting) -> Timed:
    network = layers.chain(setting.sizes.chain_links)
    function = our_layers.function(network, our_layers.chain_branch, setting.device)
    if workload == "compiled":
        return _HostTime(ops.compile(function), network, setting)
    with ops.capture() as graph:
        graph.output(function(graph.input("x", network.input.shape, device=setting.device)), "y")
    return _HostTime(lambda x: graph.run(x)["y"], network, setting)


def sample(rows: int, setting: Setting) -> Contender:
    """Draws from the large model's vocabulary, with both filters on."""
    vocab_size, replays = dict(setting.sizes.large_llama)["vocab_size"], setting.sizes.replays
    logits, top_k = arrays.seeded(0, rows, vocab_size, scale=3), min(50, vocab_size // 8)
    heat, k, p = (ops.full(rows, value, device=setting.device) for value in (0.8, top_k, 0.9))
    state = ops.tensor([[row, 0] for row in range(rows)], ops.int64, setting.device)
    on_device = ops.tensor(logits, device=setting.device)
    with ops.capture() as graph:
        tokens = graph.output(ops.sample(on_device, heat, k, p, state))

    def check() -> None:
        drawn = np.take_along_axis(logits, tokens.numpy()[:, None], axis=1)
        if ((logits > drawn).sum(axis=1) >= top_k).any():
            raise ValueError("wrong result: a token is not among the likeliest")

    return Contender(replays, lambda: cases.repeated(graph.replay, replays, ops.synchronize), check)


def contender(workload: str, mode: str, setting: Setting) -> Timed:
    """`mode` is "ours", "eager", or for the large model the dtype of its activations."""
    match workload:
        case "chain":
            network = layers.chain(setting.sizes.chain_links)
            return _residual(network, our_layers.chain_branch, setting)
        case "mlp":
            return _residual(layers.mlp(), our_layers.mlp_branch, setting)
        case "compiled" | "run":
            return host_time(workload, setting)
        case "sample" | "batch_sample":
            return sample(1 if workload == "sample" else setting.sizes.batch, setting)
        case "decode":
            return our_models.small_decode(setting, replay=mode != "eager")
        case _ if workload in our_models.LARGE_WORKLOADS:
            return our_models.large(workload, mode, setting)
    return streamed(workload, setting)
