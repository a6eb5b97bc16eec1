"""`pad`."""

import numpy as np

from arrays import ALL_DTYPES, FLOATS

from ..case import Case, random

CASES = [
    Case("pad", "", ALL_DTYPES, input=random(3, 5, 7), pad=(2, 19, 0, 1)),
    Case("pad", "value", FLOATS, input=random(3, 5), pad=(1, 0), value=-np.inf),
    Case("pad", "every-axis", ALL_DTYPES, input=random(2, 3), pad=(1, 1, 2, 0), value=1),
    Case("pad", "cropped", input=random(2, 5, 7), pad=(-2, 3, 1, -4, 0, 0), value=0.5),
    Case("pad", "all-cropped", input=random(2, 3), pad=(-3, 2), value=2),
    Case("pad", "empty", input=random(2, 0), pad=(1, 2), value=2),
    Case("pad", "nothing", input=random(2, 3), pad=()),
    *[
        case
        for mode, widest in [("reflect", 4), ("replicate", 19), ("circular", 5)]
        for case in (
            Case("pad", mode, ALL_DTYPES, input=random(2, 3, 4, 7), pad=(2, 3, 1, 0), mode=mode),
            Case("pad", f"{mode}-widest", input=random(2, 3, 5), pad=(widest, widest), mode=mode),
            Case("pad", f"{mode}-3d", input=random(2, 3, 4, 5), pad=(1, 2, 3, 1, 2, 2), mode=mode),
        )
    ],
]

FORMS = ["pad input pad mode value out"]

REFUSALS = [
    ("pad", {"pad": (1, 2, 3)}, "pad .*pairs"),
    ("pad", {"pad": (0,) * 8}, "pad .*3 axes"),
    ("pad", {"pad": (-4, -4)}, "pad .*crops more than the 7"),
    ("pad", {"pad": (-(2**63), 2**63 - 1)}, "pad .*overflows"),
    ("pad", {"mode": "wrap"}, "mode .*wrap"),
    ("pad", {"input": random(3, 5, 7, dtype=np.uint8), "value": -1}, "value .*-1"),
    ("pad-reflect", {"pad": (7, 0)}, "pad .*at most 6"),
    ("pad-reflect", {"pad": (-1, 0)}, "pad .*cannot crop"),
    ("pad-reflect", {"value": 1}, "value .*reflect"),
    ("pad-circular", {"pad": (0, 8)}, "pad .*at most 7"),
    ("pad-replicate", {"input": random(2, 3, 4, 0)}, "pad .*at most 0"),
]
