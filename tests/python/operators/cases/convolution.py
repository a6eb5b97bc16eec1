"""`conv2d`."""

import numpy as np

from arrays import bfloat16

from ..case import Case, random


def convolution(label, input=(2, 3, 7, 9), weight=(5, 3, 3, 2), biased=False, **options):
    bias = {"bias": random(weight[0])} if biased else {}
    return Case("conv2d", label, input=random(*input), weight=random(*weight), **bias, **options)


CASES = [
    # From eight filters per group on, a GPU uses a matmul.
    convolution(""),
    convolution("padded", (2, 4, 5, 19), (9, 4, 3, 3), True, padding=(1, 1)),
    convolution("strided", (1, 3, 9, 41), (8, 3, 5, 7), stride=(2, 2), padding=(2, 3)),
    convolution("uneven", stride=(1, 3), padding=(2, 0), dilation=(3, 2)),
    convolution("one-number", stride=(2,), padding=(1,), dilation=(2,)),
    convolution("valid", stride=(3, 2), padding="valid"),
    convolution("same", weight=(5, 3, 2, 4), padding="same"),
    convolution("same-dilated", weight=(8, 3, 3, 2), padding="same", dilation=(2, 3)),
    convolution("pointwise", (2, 7, 4, 8), (11, 7, 1, 1), True),
    convolution("groups", (2, 6, 4, 5), (16, 3, 2, 2), True, groups=2),
    convolution("depthwise", (1, 31, 3, 5), (31, 1, 3, 3), True, padding=(1, 1), groups=31),
    convolution("depth-multiplier", (1, 3, 5, 37), (6, 1, 3, 3), stride=(2, 2), groups=3),
    convolution("deep", (1, 60, 3, 4), (4, 30, 3, 3), True, padding=(0, 1), groups=2),
    convolution("large-kernel", (1, 2, 17, 18), (2, 2, 17, 16)),
    convolution("mostly-padding", (1, 2, 1, 2), (3, 2, 2, 2), True, padding=(3, 20)),
    convolution("one-pixel", (19, 5, 1, 1), (8, 5, 1, 1)),
    convolution("unbatched", (3, 7, 9), biased=True),
    convolution("no-images", (0, 3, 7, 9)),
    convolution("no-channels", (2, 0, 4, 4), (8, 0, 3, 3), True),
    convolution("mixed-weight", weight=(8, 3, 3, 2), biased=True).but(
        input=random(2, 3, 7, 9, dtype=np.float32)
    ),
    convolution("mixed-input").but(weight=random(8, 3, 3, 2, dtype=bfloat16)),
]

FORMS = [
    "conv2d input weight bias stride padding dilation groups out",
]

REFUSALS = [
    ("conv2d", {"input": random(7, 9)}, "input .*rank"),
    ("conv2d", {"input": random(2, 3, 7, 9, dtype=np.float64)}, "input .*float64"),
    ("conv2d", {"input": random(2, 4, 7, 9)}, "input .*4 channels"),
    ("conv2d", {"weight": random(5, 3, 3)}, "weight .*rank"),
    ("conv2d", {"weight": random(5, 3, 0, 2)}, "weight .*5, 3, 0, 2"),
    ("conv2d", {"bias": random(4)}, "bias .*4"),
    ("conv2d", {"stride": (1, 0)}, "stride .*1, 0"),
    ("conv2d", {"stride": (1, 1, 1)}, "stride .*1, 1, 1"),
    ("conv2d", {"padding": (-1, 0)}, "padding .*-1"),
    ("conv2d", {"padding": (2**62, 0)}, f"padding .*{2**62}"),
    ("conv2d", {"padding": "full"}, "padding .*full"),
    ("conv2d", {"padding": "same", "stride": (1, 2)}, "stride .*same"),
    ("conv2d", {"dilation": ()}, "dilation "),
    ("conv2d", {"dilation": (4, 1)}, "weight spans 9 pixels"),
    *[("conv2d", {"groups": groups}, f"groups is {groups}") for groups in (0, -1, 3, 5)],
]
