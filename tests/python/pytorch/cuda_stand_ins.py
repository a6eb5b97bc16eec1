"""PyTorch's CUDA tensors without its CUDA: fake ones to trace, and ones over our memory to run."""

import contextlib
from types import SimpleNamespace
from unittest import mock

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from infini import ops
from infini.torch import Report, _backend
from infini.torch._lowerings import decompositions


class CudaTensor(torch.Tensor):
    """It has a layout and an address, which is all that a segment asks for."""

    def __new__(cls, ours):
        options = {"dtype": getattr(torch, ours.dtype.name), "device": "meta"}
        tensor = cls._make_wrapper_subclass(cls, ours.shape, ours.stride(), **options)
        tensor.ours = ours
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise AssertionError(f"{function} ran in PyTorch")

    @property
    def device(self):
        return torch.device("cuda:0")

    def data_ptr(self):
        return self.ours.data_ptr()

    def permute(self, axes):
        return CudaTensor(self.ours.permute(axes))

    def cpu(self):
        return torch.from_dlpack(self.ours.clone().to(device="cpu"))


def upload(tensor):
    return CudaTensor(ops.tensor(tensor, device="cuda"))


def compile_for(function, arguments, dynamic=False, strict=True):
    """What the back end makes of `function`, which returns a list, and its report."""
    on_host = [(x.cpu(), x.device) for x in arguments]
    with FakeTensorMode(shape_env=ShapeEnv() if dynamic else None) as mode:
        fakes = [mode.from_tensor(x).to(device) for x, device in on_host]
    tracer = make_fx(
        lambda *values: [result.clone() for result in function(*values)],
        decompositions(),
        tracing_mode="symbolic" if dynamic else "fake",
    )
    with torch.device("cuda:0"), enable_python_dispatcher():
        module = tracer(*fakes)
    report = Report()
    compiled = _backend._compile(_backend._Options(strict=strict, report=report), module, ())

    def run(*values):
        with _allocating_ours():
            return [result.cpu() for result in compiled(list(values))]

    return run, report


@contextlib.contextmanager
def _allocating_ours():
    plain = torch.empty_permuted

    def empty_permuted(shape, order, *, dtype, device):
        if torch.device(device).type != "cuda":
            return plain(shape, list(order), dtype=dtype, device=device)
        ours = ops.empty([shape[axis] for axis in order], dtype, device)
        return CudaTensor(ours.permute(sorted(range(len(order)), key=list(order).__getitem__)))

    with (
        mock.patch("torch.empty_permuted", empty_permuted),
        mock.patch(
            "torch.empty", lambda shape, **rest: empty_permuted(shape, range(len(shape)), **rest)
        ),
        mock.patch("torch.cuda.is_current_stream_capturing", lambda: False),
        mock.patch("torch.cuda.current_stream", lambda _: SimpleNamespace(cuda_stream=0)),
    ):
        yield
