"""`resize`."""

import numpy as np

from arrays import ALL_DTYPES, NARROW_FLOATS

from ..case import Case, random

SHAPES = {1: (2, 3, 13), 2: (2, 3, 7, 9), 3: (2, 2, 3, 4, 5)}


def resize(label, dims=2, dtypes=NARROW_FLOATS, **options):
    return Case("resize", label, dtypes, input=random(*SHAPES[dims]), **options)


CASES = [
    resize("", 2, ALL_DTYPES, size=(10, 4)),
    resize("doubled", scale_factor=2.0),
    resize("exact", 1, ALL_DTYPES, size=(31,), mode="nearest-exact"),
    resize("exact-scales", 3, mode="nearest-exact", scale_d=1.5, scale_h=0.75, scale_w=2.3),
    resize("barely-scaled", 3, scale_factor=1.15),
    resize("empty-size", size=(), scale_factor=0.5),
    resize("one-axis", size=(7, 19)),
    resize("unchanged", size=(7, 9), mode="bicubic"),
    resize("linear", 1, scale_factor=1.7, mode="linear"),
    resize("trilinear", 3, size=(5, 3, 11), mode="trilinear"),
    resize("to-one-pixel", size=(1,), mode="bilinear", align_corners=True),
    resize("from-one-pixel", size=(3, 2), mode="bicubic").but(input=random(2, 3, 1, 1)),
    resize("no-images", size=(3, 2), mode="bilinear").but(input=random(0, 3, 7, 9)),
    *[
        case
        for mode in ("bilinear", "bicubic")
        for case in (
            resize(mode, size=(4, 19), mode=mode),
            resize(f"{mode}-corners", size=(12, 5), mode=mode, align_corners=True),
            resize(f"{mode}-scales", scale_factor=0.6, scale_w=2.5, mode=mode),
            resize(f"{mode}-size-and-scale", size=(9, 12), scale_factor=1.4, mode=mode),
            resize(f"{mode}-barely-scaled", scale_h=1.1, scale_w=2.0, mode=mode),
            resize(f"{mode}-antialias", size=(11, 4), mode=mode, antialias=True),
            resize(f"{mode}-antialias-scale", scale_factor=0.3, mode=mode, antialias=True),
        )
    ],
]

FORMS = [
    "resize input size scale_factor mode align_corners antialias scale_d scale_h scale_w out",
]

REFUSALS = [
    ("resize", {"input": random(7, 9)}, "input .*rank"),
    ("resize", {"input": random(2, 3, 0, 9)}, "input .*2, 3, 0, 9"),
    ("resize", {"size": None}, "size is missing"),
    ("resize", {"size": (0, 4)}, "size .*0, 4"),
    ("resize", {"size": (1, 2, 3)}, "size .*1, 2, 3"),
    ("resize", {"mode": "area"}, "mode .*area"),
    ("resize", {"mode": "trilinear"}, "input .*trilinear.* rank 5"),
    ("resize", {"align_corners": True}, "align_corners .*nearest"),
    ("resize", {"antialias": True}, "antialias .*nearest"),
    ("resize", {"scale_d": 2.0}, "scale_d .*no such axis"),
    ("resize-bilinear", {"input": random(2, 3, 7, 9, dtype=np.uint8)}, "input .*uint8"),
    *[
        ("resize-doubled", {"scale_factor": scale}, "scale_factor is ")
        for scale in (0.0, -1.0, 0.1, 1e9, np.inf, np.nan)
    ],
]
