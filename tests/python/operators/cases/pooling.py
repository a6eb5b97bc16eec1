"""The poolings."""

import numpy as np

from ..case import Case, listed, random, small_nonzero

SHAPES = {1: (2, 3, 23), 2: (2, 3, 7, 11), 3: (2, 3, 4, 5, 9)}
SPECIALS = [[[1, np.nan, -np.inf, -np.inf, -np.inf, np.inf, 2, 2, np.nan, 3, -1]]]


def pool(kind, dims, label="", input=None, **options):
    return Case(f"{kind}_pool{dims}d", label, input=input or random(*SHAPES[dims]), **options)


def in_each_dimension(dims):
    uneven = {"kernel_size": (2, 4, 3)[-dims:], "stride": (1, 3, 2)[-dims:], "ceil_mode": True}
    uneven["padding"] = (1, 2, 1)[-dims:]
    return [
        pool("max", dims, kernel_size=(2,)),
        pool("max", dims, "uneven", **uneven, dilation=(2, 1, 2)[-dims:]),
        pool(
            "max", dims, "indices", small_nonzero(*SHAPES[dims][1:]), **uneven, return_indices=True
        ),
        pool("avg", dims, kernel_size=(2,)),
        pool("avg", dims, "uneven", **uneven),
        pool("avg", dims, "without-padding", **uneven, count_include_pad=False),
        pool("avg", dims, "divisor", kernel_size=(3,), divisor_override=-5),
        pool("adaptive_max", dims, output_size=(3, 2, 4)[-dims:]),
        pool("adaptive_avg", dims, output_size=(3, 9, 4)[-dims:]),
        pool("adaptive_avg", dims, "whole", output_size=(1,)),
    ]


CASES = [
    *[case for dims in SHAPES for case in in_each_dimension(dims)],
    pool("max", 2, "same-size", kernel_size=(3,), stride=(1,), padding=(1,)),
    pool("max", 2, "empty-stride", kernel_size=(2, 3), stride=()),
    pool("max", 2, "no-images", random(0, 3, 7, 9), kernel_size=(2,)),
    pool("max", 1, "wide", kernel_size=(17,), stride=(1,), padding=(3,)),
    pool("max", 1, "specials", listed(SPECIALS), kernel_size=(3,), stride=(1,)),
    pool("max", 1, "nan-indices", listed(SPECIALS), kernel_size=(2,), return_indices=True),
    pool("max", 1, "overhang", random(2, 3, 2), kernel_size=(3,), stride=(2,), ceil_mode=True),
    # A fourth window would start in the padding.
    pool("avg", 1, "dropped", random(2, 3, 5), kernel_size=(2,), padding=(1,), ceil_mode=True),
    pool("avg", 2, "one-window", kernel_size=(7, 11)),
    pool("adaptive_avg", 2, "unbatched", random(3, 7, 9), output_size=(1, 2)),
    pool("adaptive_avg", 2, "no-results", output_size=(0, 2)),
]

FORMS = [
    form
    for dims in SHAPES
    for form in (
        f"max_pool{dims}d input kernel_size stride padding dilation ceil_mode return_indices out"
        " indices",
        f"avg_pool{dims}d input kernel_size stride padding ceil_mode count_include_pad"
        " divisor_override out",
        f"adaptive_max_pool{dims}d input output_size out indices",
        f"adaptive_avg_pool{dims}d input output_size out",
    )
]

REFUSALS = [
    *[
        row
        for dims in SHAPES
        for row in (
            (f"max_pool{dims}d", {"kernel_size": (0,)}, "kernel_size .*0"),
            (f"avg_pool{dims}d", {"padding": (2,)}, "padding .*half"),
            (f"adaptive_max_pool{dims}d", {"output_size": (-1,)}, "output_size .*-1"),
            (f"adaptive_avg_pool{dims}d", {"input": random(*SHAPES[dims][2:])}, "input .*rank"),
        )
    ],
    ("max_pool2d", {"input": random(2, 3, 7, 11, dtype=np.int32)}, "input .*int32"),
    ("max_pool2d", {"input": random(2, 3, 0, 11)}, "input .*2, 3, 0, 11"),
    ("max_pool2d", {"kernel_size": (8, 2)}, "kernel_size spans 8 pixels"),
    ("max_pool2d", {"stride": (1, 1, 1)}, "stride .*1, 1, 1"),
    ("max_pool2d", {"dilation": (2**31,)}, f"dilation .*{2**31}"),
    ("max_pool2d-indices", {"return_indices": False}, "indices is given"),
    ("avg_pool2d", {"divisor_override": 0}, "divisor_override is 0"),
]
