"""This library's contenders in the GPU report."""

from collections.abc import Callable

from benchmarks.common import arrays, layers, llama, our_layers
from benchmarks.common.contender import Contender
from benchmarks.gpu import cases
from benchmarks.gpu.cases import Setting
from infini import models, ops


def streamed(operator: str, setting: Setting) -> Contender:
    """One operator on large tensors. Its work is the bytes read and written."""
    sizes, device = setting.sizes, setting.device
    shape = sizes.streamed_shape
    a, b = arrays.seeded(0, 2, *shape[1:])
    x, y = (ops.tensor(block, device=device).broadcast_to(shape).contiguous() for block in (a, b))
    weight, out = ops.tensor(b[0], device=device), ops.zeros(shape, device=device)
    calls: dict[str, tuple[Callable[[], None], int, arrays.Array]] = {
        "add": (lambda: ops.add(x, y, out=out), 3, a + b),
        "rms_norm": (lambda: ops.rms_norm(x, weight, out=out), 2, arrays.rms_norm(a, b[0])),
        "softmax": (lambda: ops.softmax(x, out=out), 2, arrays.softmax(a)),
    }
    call, tensors_moved, expected = calls[operator]

    def check() -> None:
        for block in (0, shape[0] // 2, -1):
            arrays.require_close(out[block].numpy(), expected)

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


def chain(setting: Setting) -> Contender:
    return _residual(layers.chain(setting.sizes.chain_links), our_layers.chain_branch, setting)


def mlp(setting: Setting) -> Contender:
    return _residual(layers.mlp(), our_layers.mlp_branch, setting)


def _decoding(
    model: models.Model, judge: models.Model, steps: int, *, replay: bool, work_per_step: int = 1
) -> Contender:
    session = model.session(1 + steps)
    tokens = [llama.FIRST_TOKEN]

    def reset() -> None:
        tokens[1:] = [session.prefill(tokens[:1])]

    return Contender(
        steps * work_per_step,
        lambda: tokens.extend(session.step(replay=replay) for _ in range(steps)),
        lambda: cases.require_decoded(judge, tokens[:-1], session.logits()),
        reset,
    )


def decode(setting: Setting, *, replay: bool) -> Contender:
    model = models.load(setting.checkpoint, device=setting.device)
    return _decoding(model, models.load(setting.checkpoint), setting.sizes.tokens, replay=replay)


def large_decode(setting: Setting) -> Contender:
    """Its work is the weight bytes read. Its own prefill is the reference, to save a model."""
    model = models.seeded_llama(setting.sizes.large_llama, dtype=ops.float16, device=setting.device)
    return _decoding(
        model, model, setting.sizes.tokens, replay=True, work_per_step=model.step_weight_bytes
    )


def contender(workload: str, mode: str, setting: Setting) -> Contender:
    if workload == "decode":
        return decode(setting, replay=mode != "eager")
    make = {"chain": chain, "mlp": mlp, "large_decode": large_decode}.get(workload)
    return make(setting) if make else streamed(workload, setting)
