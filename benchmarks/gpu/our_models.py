"""This library's contenders that run a Llama."""

from collections.abc import Callable, Sequence

from benchmarks.common.arrays import Array, require_close
from benchmarks.common.contender import Contender
from benchmarks.gpu import cases
from benchmarks.gpu.cases import Judge, Setting
from infini import models

# Raises unless the logits follow those tokens.
Check = Callable[[Sequence[int], Array], None]

LARGE_WORKLOADS = ("large_decode", "long_decode", "batch_decode", "prefill")


def _checker(judge: Judge, activations: str) -> Check:
    return lambda fed, logits: require_close(
        logits, judge(fed), cases.LOGIT_TOLERANCES[activations]
    )


def _decode(
    model: models.Model, prompt: list[int], steps: int, check: Check, *, replay: bool = True
) -> Contender:
    session = model.session(len(prompt) + steps)
    tokens = list(prompt)

    def reset() -> None:
        tokens[len(prompt) :] = [session.prefill(prompt)]

    return Contender(
        steps,
        lambda: tokens.extend(session.step(replay=replay) for _ in range(steps)),
        lambda: check(tokens[:-1], session.logits()),
        reset,
    )


def _prefill(model: models.Model, prompt: list[int], check: Check) -> Contender:
    session = model.session(len(prompt))
    return Contender(1, lambda: session.prefill(prompt), lambda: check(prompt, session.logits()))


def _batch_decode(
    model: models.Model, prompts: list[list[int]], steps: int, judge: Judge, tolerance: float
) -> Contender:
    """The prompts are in the prefix cache, so all start in one step, which is not timed."""
    room = 2 * sum(len(prompt) + steps + 16 for prompt in prompts)
    engine = models.Engine(model.step_graph(), cache_tokens=room, prefix_cache_tokens=room)
    for prompt in prompts:
        engine.submit(prompt, 1).result()
    requests: list[models.Request] = []

    def reset() -> None:
        requests[:] = [
            engine.submit(prompt, 1 + steps, stop_tokens=[], background=False) for prompt in prompts
        ]
        next(iter(requests[-1]))

    def check_ends() -> None:
        for row in (0, -1):
            *fed, last = prompts[row] + requests[row].result()
            expected = judge(fed)  # The token may miss the best by two logits' errors.
            if expected.max() - expected[last] > 2 * tolerance * abs(expected).max():
                raise ValueError(f"wrong result: token {last}, not {expected.argmax()}")

    return Contender(steps, lambda: requests[-1].result(), check_ends, reset)


def small_decode(setting: Setting, *, replay: bool) -> Contender:
    """Its judge is the CPU back end."""
    checkpoint = setting.small_checkpoint()
    check = _checker(cases.prefill_judge(lambda: models.load(checkpoint)), "float32")
    model = models.load(checkpoint, device=setting.device)
    return _decode(model, [1], setting.sizes.tokens, check, replay=replay)


def large(
    workload: str, activations: str, setting: Setting, judge: Judge | None = None
) -> Contender:
    """Its work is steps, or one prefill. The usual judge is a prefill in float32 on the device."""
    sizes, model = setting.sizes, setting.load_large(activations)
    load = (lambda: model) if activations == "float32" else setting.load_large
    judge = judge or cases.prefill_judge(load)
    check = _checker(judge, activations)
    if workload == "prefill":
        return _prefill(model, setting.prompts(1, sizes.prompt)[0], check)
    if workload == "batch_decode":
        prompts = setting.prompts(sizes.batch, sizes.batch_keys)
        tolerance = cases.LOGIT_TOLERANCES[activations]
        return _batch_decode(model, prompts, sizes.tokens, judge, tolerance)
    keys = {"large_decode": 1, "long_decode": sizes.long_keys}[workload]
    return _decode(model, setting.prompts(1, keys)[0], sizes.tokens, check)
