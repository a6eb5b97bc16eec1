"""PyTorch's contenders in the GPU report."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import torch
from torch._dynamo import mark_static_address
from torch._dynamo.utils import counters

from benchmarks.common import arrays, layers, llama, torch_layers
from benchmarks.common.contender import Contender
from benchmarks.gpu import cases
from benchmarks.gpu.cases import Setting
from benchmarks.gpu.torch_llama import TorchLlama
from infini import models

Step: TypeAlias = Callable[[], torch.Tensor]
_WARM_UP_CALLS = 3


def _place(data: arrays.Array | torch.Tensor, device: str) -> torch.Tensor:
    tensor = torch.as_tensor(data).to(device, copy=True)
    mark_static_address(tensor)  # Otherwise a compiled graph copies it in at every call.
    return tensor


def _wait(device: str) -> Callable[[], None]:
    wait: Callable[[], None] = torch.get_device_module(device).synchronize
    return wait


def _graphed(step: Step, device: str) -> Step:
    if device == "cpu":
        return step
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        cases.repeated(step, _WARM_UP_CALLS, _wait(device))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()

    # The default keeps alive the tensors whose addresses the graph holds.
    def replay(_recorded: Step = step) -> torch.Tensor:
        graph.replay()
        return result

    return replay


def _compiled(step: Step, device: str) -> Step:
    compiled = torch.compile(step, mode="reduce-overhead", fullgraph=True, dynamic=False)

    def call() -> torch.Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        return compiled()

    cases.repeated(call, _WARM_UP_CALLS, _wait(device))
    if device != "cpu" and counters["inductor"]["cudagraph_skips"]:
        raise RuntimeError("torch.compile used no CUDA graph, so it is not at its best")
    return call


_MODES = {"CUDAGraph": _graphed, "compile": _compiled}


def copy(setting: Setting) -> Contender:
    """A device-to-device copy. Its work is the bytes read and written."""
    sizes = setting.sizes
    block = _place(arrays.seeded(0, *sizes.streamed_shape[1:]), setting.device)
    source = block.expand(sizes.streamed_shape).contiguous()
    out = torch.zeros_like(source)

    def check() -> None:
        if not torch.equal(out, source):
            raise ValueError("wrong result: the copy differs")

    call = partial(out.copy_, source)
    return Contender(
        2 * sizes.streamed_bytes * sizes.streamed_repeats,
        lambda: cases.repeated(call, sizes.streamed_repeats, _wait(setting.device)),
        check,
    )


def residual(workload: str, mode: str, setting: Setting) -> Contender:
    device, replays = setting.device, setting.sizes.replays
    network = layers.chain(setting.sizes.chain_links) if workload == "chain" else layers.mlp()
    branch = torch_layers.chain_branch if workload == "chain" else torch_layers.mlp_branch
    x = _place(network.input, device)
    weights = [[_place(weight, device) for weight in pair] for pair in network.weights]

    def forward() -> torch.Tensor:
        return torch_layers.forward(x, weights, branch)

    step = _MODES[mode](forward, device)
    return Contender(
        replays,
        lambda: cases.repeated(step, replays, _wait(device)),
        lambda: arrays.require_close(step().cpu().numpy(), network.expected),
    )


def _require_logits(logits: torch.Tensor, fed: list[int], judge: cases.Judge) -> None:
    tolerance = cases.LOGIT_TOLERANCES[str(logits.dtype).removeprefix("torch.")]
    arrays.require_close(logits.float().cpu().numpy(), judge(fed), tolerance)


def decode(workload: str, mode: str, setting: Setting) -> Contender:
    sizes, steps = setting.sizes, setting.sizes.tokens
    checkpoint = setting.small_checkpoint() if workload == "decode" else setting.large_checkpoint()
    prompts = [[llama.FIRST_TOKEN]]
    if workload == "batch_decode":
        prompts = setting.prompts(sizes.batch, sizes.batch_keys)
    length = len(prompts[0])
    capacity = ((length + steps) // 16 + 1) * 16  # Aligned, as the fused attention needs its mask.
    place = partial(_place, device=setting.device)
    model = TorchLlama(checkpoint, len(prompts), capacity, place)
    step = _MODES[mode](model.step, setting.device)
    first = model.prefill(place(torch.tensor(prompts))).argmax(-1)
    chosen: list[list[int]] = []

    def reset() -> None:
        chosen[:] = [first.tolist()]
        model.tokens.copy_(first)
        model.position.fill_(length)
        _wait(setting.device)()

    def run() -> None:
        for _ in range(steps):
            step()
            chosen.append(model.tokens.tolist())  # Each token reaches the host, as ours do.

    def check() -> None:
        judge = cases.prefill_judge(partial(models.load, checkpoint, device=setting.device))
        _require_logits(step()[-1], prompts[-1] + [tokens[-1] for tokens in chosen], judge)

    return Contender(steps, run, check, reset)


def prefill(mode: str, setting: Setting) -> Contender:
    place, prompts = (
        partial(_place, device=setting.device),
        setting.prompts(1, setting.sizes.prompt),
    )
    model = TorchLlama(setting.large_checkpoint(), 1, setting.sizes.prompt, place)
    step = _MODES[mode](partial(model.prefill, place(torch.tensor(prompts))), setting.device)
    judge = cases.prefill_judge(setting.load_large)
    return Contender(
        1, lambda: step().argmax().item(), lambda: _require_logits(step()[0], prompts[0], judge)
    )


def contender(workload: str, mode: str, setting: Setting) -> Contender:
    torch.set_grad_enabled(False)
    setting = replace(setting, device=setting.torch_device)
    if workload == "copy":
        return copy(setting)
    if workload == "prefill":
        return prefill(mode, setting)
    return (decode if workload.endswith("decode") else residual)(workload, mode, setting)
