"""RMS and layer norms, with and without a residual."""

import numpy as np

from ..case import Case, random, random_float64


def residual_norm(operator, label, *shape, **options):
    operands = {"input": random(*shape), "residual": random(*shape), "weight": random(shape[-1])}
    return Case(operator, label, **operands | options)


CASES = [
    Case("rms_norm", "", input=random(2, 2, 37), weight=random(37)),
    Case("rms_norm", "default-eps", input=random(37, scale=1e-3), weight=random(37)),
    Case("rms_norm", "eps", input=random(3, 5), weight=random(5), eps=0.5),
    Case("rms_norm", "mixed", input=random(2, 37, dtype=np.float32), weight=random(37)),
    Case("layer_norm", "", input=random(2, 2, 37, mean=3), weight=random(37), bias=random(37)),
    Case("layer_norm", "plain", input=random(37, scale=3e-3)),
    Case("layer_norm", "weight", input=random(3, 5), weight=random(5), eps=0.5),
    Case("layer_norm", "bias", input=random(2, 37, dtype=np.float32), bias=random(37)),
    residual_norm("add_rms_norm", "", 2, 2, 37),
    residual_norm("add_rms_norm", "eps", 3, 5, eps=0.5),
    residual_norm("add_rms_norm", "mixed", 37, weight=random(37, dtype=np.float32)),
    residual_norm("fused_add_rms_norm", "", 2, 2, 37),
    residual_norm("fused_add_rms_norm", "plain", 3, 5, weight=None, epsilon=0.5),
    residual_norm("fused_add_rms_norm", "mixed", 37, weight=random(37, dtype=np.float32)),
]

FORMS = [
    "add_rms_norm input residual weight out residual_out",
    "add_rms_norm input residual weight eps out residual_out",
    "fused_add_rms_norm input residual weight epsilon",
    "rms_norm input weight out",
    "rms_norm input weight eps out",
    "layer_norm input weight bias eps out",
]

REFUSALS = [
    ("add_rms_norm", {"residual": random(2, 37)}, "residual .*2, 37"),
    ("add_rms_norm", {"residual": random(2, 2, 37, dtype=np.float16)}, "residual .*float16"),
    ("add_rms_norm", {"eps": -1.0}, "eps .*-1"),
    ("fused_add_rms_norm", {"weight": random(36)}, "weight .*36"),
    ("fused_add_rms_norm", {"epsilon": np.nan}, "epsilon .*nan"),
    ("rms_norm", {"weight": random(36)}, "weight .*36"),
    ("rms_norm", {"input": random_float64(2, 2, 37)}, "input .*float64"),
    ("rms_norm", {"eps": -1.0}, "eps .*-1"),
    ("layer_norm", {"bias": random(1, 37)}, "bias .*1, 37"),
    ("layer_norm", {"eps": np.nan}, "eps .*nan"),
]
