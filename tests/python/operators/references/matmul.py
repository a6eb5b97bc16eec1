"""`linear`, `matmul` and `gemm`."""

from ..expected import Expected, dot_slack, wide


def _matmul(a, b, alpha=1, bias=0):
    values = alpha * (wide(a) @ wide(b)) + wide(bias)
    magnitude = abs(alpha) * (abs(wide(a)) @ abs(wide(b))) + abs(wide(bias))
    return Expected(values, a.dtype, dot_slack(magnitude, a.shape[-1]))


def linear(input, weight, bias=None):
    return {"out": _matmul(input, weight.T, bias=0 if bias is None else bias)}


def matmul(input, other):
    return {"out": _matmul(input, other)}


def gemm(a, b, c=None, alpha=None, beta=None, trans_a=None, trans_b=None):
    return {"y": _matmul(a.mT if trans_a else a, b.mT if trans_b else b, alpha or 1)}
