"""Compares one family of real shapes with PyTorch. Without a name, it lists the families."""

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks.common import arrays
from benchmarks.gpu import cases, our_models, problems
from benchmarks.gpu.cases import Setting
from benchmarks.gpu.problems import Problem
from benchmarks.gpu.torch_llama import TorchLlama

_MODELS = {f"1B_{dtype}": dtype for dtype in cases.ACTIVATIONS}


def _rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, weight.shape, weight, arrays.EPS)


def _gated(x: torch.Tensor, scale: torch.Tensor, gate: torch.Tensor, up: torch.Tensor) -> Any:
    x = _rms_norm(x, scale)
    return functional.silu(x @ gate.T) * (x @ up.T)


def _grouped(x: torch.Tensor, experts: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
    every = torch.einsum("tk,enk->ten", x[:, 0], experts)
    return torch.take_along_dim(every, chosen[..., None], 1)


def _paged(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *tables: torch.Tensor) -> Any:
    """Every sequence has the first one's length."""
    pages, length = tables[0].long(), int(tables[1][0])
    k, v = (cache[pages].flatten(1, 2)[:, :length].transpose(1, 2) for cache in (k, v))
    queries = q.shape[1]
    mask = torch.ones(queries, length, dtype=torch.bool, device=q.device).tril(length - queries)
    attended = functional.scaled_dot_product_attention(
        q.transpose(1, 2), k, v, mask, enable_gqa=True
    )
    return attended.transpose(1, 2)


def _packed(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *tables: torch.Tensor) -> Any:
    pages, _, key_starts = tables
    return _paged(q.unflatten(0, (len(pages), -1)), k, v, pages, key_starts[1:]).flatten(0, 1)


_REFERENCES: dict[str, Callable[..., Any]] = {
    "linear": functional.linear,
    "gated": _gated,
    "grouped": _grouped,
    "paged": _paged,
    "packed": _packed,
    "causal": partial(functional.scaled_dot_product_attention, is_causal=True, enable_gqa=True),
    "conv2d": partial(functional.conv2d, padding="same"),
    "add": torch.add,
    "gelu": functional.gelu,
    "rms_norm": _rms_norm,
    "softmax": partial(torch.softmax, dim=-1),
    "column_sum": partial(torch.sum, dim=0),
    "row_sum": partial(torch.sum, dim=1),
    "sum": torch.sum,
    "argmax": partial(torch.argmax, dim=1),
}


def _check_problem(problem: Problem, setting: Setting) -> None:
    """An eager call and a replay, against float64."""
    replays = problems.Replays(problem, setting)
    if problem.kind == "sample":  # Torch draws other numbers.
        expected = problem.call(*(tensor.to("cpu") for tensor in replays.inputs)).numpy()
    else:
        inputs = (torch.as_tensor(problems.to_numpy(tensor)) for tensor in replays.inputs)
        placed = (tensor.to(setting.torch_device) for tensor in inputs)
        wide = (tensor.double() if tensor.is_floating_point() else tensor for tensor in placed)
        expected = _REFERENCES[problem.kind](*wide).cpu().numpy()
    for result in (replays.eager, replays.out):
        if result.shape != expected.shape:
            raise ValueError(f"wrong result: its shape is {result.shape}, not {expected.shape}")
        arrays.require_close(result.numpy(), expected, problem.tolerance(result.dtype))


def _model_checks(activations: str, setting: Setting) -> Iterator[tuple[str, Callable[[], None]]]:
    """Each workload of the large model, against torch's prefill in float32."""
    sizes, device = setting.sizes, setting.torch_device
    capacity = max(sizes.long_keys, sizes.prompt) + sizes.tokens
    checkpoint = setting.large_checkpoint()
    reference = TorchLlama(checkpoint, 1, capacity, lambda each: each.to(device), torch.float32)

    def judge(fed: Sequence[int]) -> arrays.Array:
        return np.asarray(reference.prefill(torch.tensor([fed], device=device))[0].cpu())

    def check(workload: str) -> None:
        contender = our_models.large(workload, activations, setting, judge)
        contender.rate()
        contender.check()

    return ((workload, partial(check, workload)) for workload in our_models.LARGE_WORKLOADS)


def main() -> int:
    parser = cases.new_parser("benchmarks.gpu.shapes", __doc__)
    parser.add_argument("family", nargs="?", choices=[*problems.families(cases.TINY), *_MODELS])
    options = parser.parse_args()
    setting = cases.setting_of(options)
    families = problems.families(setting.sizes)
    if not options.family:
        print(*_MODELS, *families, sep="\n")
        return 0

    torch.set_grad_enabled(False)
    if options.family in _MODELS:
        checks = dict(_model_checks(_MODELS[options.family], setting))
    else:
        family = families[options.family]
        checks = {problem.name: partial(_check_problem, problem, setting) for problem in family}
    failed = []
    for name, check in checks.items():
        print(name)
        try:
            check()
        except Exception:
            traceback.print_exc()
            failed.append(name)
        torch.cuda.empty_cache()  # Other families share the device.
    print(f"note: {len(checks) - len(failed)} of {len(checks)} agree", *failed, sep="; ")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
