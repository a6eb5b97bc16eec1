"""PyTorch's contenders: eager, and through torch.compile."""

from collections.abc import Callable
from functools import partial

import torch
from torch._inductor import config as inductor
from torch.nn import functional
from torch.utils.mkldnn import to_mkldnn

from benchmarks.common import layers, torch_layers
from benchmarks.common.arrays import Array, require_close
from benchmarks.common.contender import Contender, looped
from benchmarks.cpu import cases, operator_case
from benchmarks.cpu.setting import Setting, describe_threads

# For the whole process, so that no call pays for entering it.
_INFERENCE_MODE = torch.inference_mode()
_INFERENCE_MODE.__enter__()


def _returning(
    function: Callable[..., torch.Tensor],
    inputs: tuple[Array, ...],
    expected: Array,
    threads: int,
    amount: float = 1,
) -> Contender:
    tensors = tuple(map(torch.from_numpy, inputs))
    return looped(
        "function(*tensors)",
        {"function": function, "tensors": tensors},
        lambda: require_close(function(*tensors).numpy(), expected),
        amount=amount,
        reset=partial(torch.set_num_threads, threads),
    )


def _parameter(array: Array) -> torch.Tensor:
    """Freezing makes constants only of parameters."""
    return torch.nn.Parameter(torch.from_numpy(array), requires_grad=False)


def _compile(function: Callable[..., torch.Tensor], **options: bool) -> Callable[..., torch.Tensor]:
    inductor.freezing = True
    compiled: Callable[..., torch.Tensor] = torch.compile(
        function,
        fullgraph=True,
        dynamic=False,
        # Nothing changes between calls, so no guard needs checking, and no size asserting.
        options={"guard_filter_fn": lambda guards: [False] * len(guards), "size_asserts": False}
        | options,
    )
    return compiled


def call(_: Setting) -> Contender:
    case = cases.call()
    a, b, out = map(torch.from_numpy, (*case.inputs, case.out))
    return looped("add(a, b, out=out)", {"add": torch.add, "a": a, "b": b, "out": out}, case.check)


def _residual(
    network: layers.Layers, branch: torch_layers.Branch, compiled: bool
) -> dict[str, Contender]:
    """On one thread: the operators are too small to gain from more."""
    weights = [[_parameter(weight) for weight in pair] for pair in network.weights]

    def forward(x: torch.Tensor) -> torch.Tensor:
        return torch_layers.forward(x, weights, branch)

    set_ups: dict[str, Callable[..., torch.Tensor]] = {"1 thread": forward}
    if compiled:
        set_ups = {
            "1 thread, Python wrapper": _compile(forward),
            "1 thread, C++ wrapper": _compile(forward, cpp_wrapper=True),
        }
    return {
        name: _returning(function, (network.input,), network.expected, threads=1)
        for name, function in set_ups.items()
    }


def chain(_: Setting, compiled: bool) -> dict[str, Contender]:
    return _residual(layers.chain(), torch_layers.chain_branch, compiled)


def mlp(_: Setting, compiled: bool) -> dict[str, Contender]:
    return _residual(layers.mlp(), torch_layers.mlp_branch, compiled)


def stream(setting: Setting, compiled: bool) -> dict[str, Contender]:
    case = cases.stream()
    out = torch.from_numpy(case.out)

    def in_place(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
        return torch.addcmul(b, torch.addcmul(c, a, b, out=out).relu_(), a, out=out)

    def whole(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
        return out.copy_(torch.relu(a * b + c) * a + b)

    function = _compile(whole) if compiled else in_place
    name = f"{describe_threads(setting.threads)}, given output"
    return {name: _returning(function, case.inputs, case.expected, setting.threads)}


def gemm(setting: Setting, compiled: bool) -> dict[str, Contender]:
    case = cases.gemm()
    weight, out = _parameter(case.inputs[1]), torch.from_numpy(case.out)
    set_ups: dict[str, Callable[..., torch.Tensor]]
    if compiled:
        set_ups = {"frozen weight": _compile(lambda x: functional.linear(x, weight))}
    else:
        set_ups = {"BLAS, given output": lambda x: torch.mm(x, weight.T, out=out)}
        if torch.backends.mkldnn.is_available():
            layer = torch.nn.Linear(*weight.shape, bias=False)
            layer.weight = weight
            set_ups["oneDNN"] = to_mkldnn(layer)
    return {
        name: _returning(function, case.inputs[:1], case.expected, setting.threads, cases.GEMM_FLOP)
        for name, function in set_ups.items()
    }


def operators(setting: Setting, *rows: str) -> dict[str, Contender]:
    torch.set_num_threads(setting.threads)
    return operator_case.set_ups(rows, lambda row: row.theirs, {}, torch.from_numpy)
