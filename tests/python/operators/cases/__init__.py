"""The operators' test cases. Each module has the stem of its operators' sources, and three lists:

- `CASES`: valid calls. Shapes are small and odd, so that vector loops have a body and a tail.
- `FORMS`: each positional signature, as the operator's name and then its parameters.
- `REFUSALS`: a valid case, the arguments that make it invalid, and what the error must say.
"""

from . import (
    attention,
    cache_write,
    collective,
    convolution,
    elementwise,
    embedding,
    gather,
    group_norm,
    grouped_linear,
    matmul,
    movement,
    norm,
    padding,
    pooling,
    ranking,
    reduction,
    resize,
    rotary,
    sampling,
    scatter,
    softmax,
    sorting,
)

_MODULES = (
    attention,
    cache_write,
    collective,
    convolution,
    elementwise,
    embedding,
    gather,
    group_norm,
    grouped_linear,
    matmul,
    movement,
    norm,
    padding,
    pooling,
    ranking,
    reduction,
    resize,
    rotary,
    sampling,
    scatter,
    softmax,
    sorting,
)

CASES = [case for module in _MODULES for case in module.CASES]
FORMS = [form for module in _MODULES for form in module.FORMS]
REFUSALS = [row for module in _MODULES for row in module.REFUSALS]
BY_NAME = {case.name: case for case in CASES}
