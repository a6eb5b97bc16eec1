"""The convolutions."""

import numpy as np

from arrays import bfloat16

from ..case import Case, random


def convolution(label, input=(2, 3, 7, 9), weight=(5, 3, 3, 2), biased=False, **options):
    bias = {"bias": random(weight[0])} if biased else {}
    operator = f"conv{len(weight) - 2}d"
    return Case(operator, label, input=random(*input), weight=random(*weight), **bias, **options)


def general(label, input=(2, 3, 4, 5), weight=(3, 8, 3, 2), filters=None, **options):
    options |= {"input": random(*input), "weight": random(*weight)}
    return Case("convolution", label, **options, **({"bias": random(filters)} if filters else {}))


def transposed(label, *shapes, **options):
    return general(f"transposed-{label}", *shapes, transposed=True, **options)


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
    convolution("", (2, 3, 37), (8, 3, 5), True, stride=(2,), padding=(3,), dilation=(2,)),
    convolution("same", (6, 19), (6, 1, 4), padding="same", groups=6),
    convolution("", (2, 3, 4, 5, 6), (8, 3, 2, 3, 2), True, stride=(2, 1, 3), padding=(1, 0, 1)),
    convolution("same", (4, 5, 3, 19), (6, 2, 2, 3, 2), padding="same", dilation=(3,), groups=2),
    convolution("deep", (1, 11, 3, 4, 3), (9, 11, 3, 3, 3), padding=(1,)),
    convolution("flat", (2, 3, 1, 4, 5), (8, 3, 1, 3, 2)),
    convolution("only-padding", (1, 2, 1, 3, 3), (8, 2, 1, 2, 2), stride=(3, 1, 1), padding=(1,)),
    general("", weight=(5, 3, 3, 2), filters=5, stride=(2, 1), padding=(1,), dilation=(1, 2)),
    general("1d", (2, 4, 9), (16, 2, 3), groups=2),
    general("3d", (1, 2, 3, 4, 5), (3, 2, 2, 2, 2)),
    transposed("plain"),
    transposed("doubling", (2, 3, 4, 5), (3, 8, 4, 4), 8, stride=(2,), padding=(1,)),
    transposed("uneven", stride=(2, 3), padding=(1, 0), output_padding=(1, 2), filters=8),
    transposed("dilated", stride=(4, 3), padding=(0, 2), dilation=(2, 2), output_padding=(0, 1)),
    transposed("cropped", (1, 3, 7, 9), (3, 8, 2, 3), stride=(2, 1), padding=(5, 4)),
    transposed("past-the-input", (1, 2, 1), (2, 8, 2), 8, dilation=(5,), output_padding=(4,)),
    transposed("between-taps", (1, 2, 1), (2, 8, 2), 8, stride=(2,), dilation=(5,), padding=(2,)),
    transposed("groups", (2, 6, 19), (6, 2, 5), 6, stride=(3,), padding=(2,), groups=3),
    transposed("3d", (2, 2, 2, 3, 4), (2, 9, 3, 2, 3), 9, stride=(2, 1, 2), padding=(1, 0, 1)),
    transposed("no-channels", (2, 0, 3), (0, 8, 2), 8, stride=(2,)),
]

FORMS = [
    *[f"conv{dims}d input weight bias stride padding dilation groups out" for dims in (1, 2, 3)],
    "convolution input weight bias stride padding dilation transposed output_padding groups out",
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
    ("conv1d", {"stride": (1, 1)}, "stride .*1, 1"),
    ("conv3d", {"weight": random(8, 3, 3, 2)}, "weight .*rank 5"),
    ("convolution", {"input": random(3, 4, 5)}, "input .*rank 4"),
    ("convolution", {"weight": random(5, 3)}, "weight .*rank 3 to 5"),
    *[
        ("convolution-transposed-plain", changes, message)
        for changes, message in [
            ({"input": random(2, 8, 4, 5)}, "input .*8 channels"),
            ({"input": random(2, 3, 0, 5)}, "input .*2, 3, 0, 5"),
            ({"bias": random(3)}, "bias .*3"),
            ({"groups": 2}, "groups .*3 channels"),
            ({"output_padding": (1,)}, "output_padding .*below"),
            ({"padding": (3,)}, "padding .*none of the 6"),
            ({"stride": (200,)}, "stride .*16384"),
        ]
    ],
]
