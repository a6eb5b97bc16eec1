"""PyTorch models on our operators: the `torch.compile` back end "infiniops", and `export`."""

from infini.torch._backend import backend
from infini.torch._export import export
from infini.torch._report import Fallback, FallbackWarning, Report

__all__ = ["Fallback", "FallbackWarning", "Report", "backend", "export"]
