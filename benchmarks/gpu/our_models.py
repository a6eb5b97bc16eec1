"""This library's contenders that run a Llama."""

from collections.abc import Callable, Sequence

from infini.models._packed_step import PackedStep
from infini.models._sequence import Sequence as Generation

from benchmarks.common.arrays import Array, require_close
from benchmarks.common.contender import Contender
from benchmarks.gpu import cases
from benchmarks.gpu.cases import Judge, Setting
from infini import models
from infini.models._decoder import Decoder
from infini.models.architectures._kv_cache import pages_for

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
    model: models.Model, prompts: list[list[int]], steps: int, check: Check
) -> Contender:
    """The step that `generate` runs, by hand: there, prompts and decodes would share steps."""
    scheduler, length = model._scheduler(), len(prompts[0]) + 1
    pages = pages_for(length + steps)
    decoder = Decoder(scheduler.network, len(prompts) * pages, scheduler.limits.cache_dtype)
    step = PackedStep(decoder, len(prompts), returns_logits=True)
    sequences = [
        Generation(list(prompt), length + steps, pages=list(range(row * pages, (row + 1) * pages)))
        for row, prompt in enumerate(prompts)
    ]
    for sequence in sequences:
        step.run({sequence: sequence.uncached})
    last = {}

    def reset() -> None:
        for sequence in sequences:
            del sequence.tokens[length:]
            sequence.cached = length - 1

    def run() -> None:
        for _ in range(steps):
            last["logits"] = step.run(dict.fromkeys(sequences, 1))["logits"]

    def check_ends() -> None:
        for row in (0, -1):
            check(sequences[row].tokens[:-1], last["logits"].numpy()[row])

    return Contender(steps, run, check_ends, reset)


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
    check = _checker(judge or cases.prefill_judge(load), activations)
    if workload == "prefill":
        return _prefill(model, setting.prompts(1, sizes.prompt)[0], check)
    if workload == "batch_decode":
        prompts = setting.prompts(sizes.batch, sizes.batch_keys)
        return _batch_decode(model, prompts, sizes.tokens, check)
    keys = {"large_decode": 1, "long_decode": sizes.long_keys}[workload]
    return _decode(model, setting.prompts(1, keys)[0], sizes.tokens, check)
