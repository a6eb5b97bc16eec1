"""A request's sampling parameters."""

import math
import secrets
from dataclasses import dataclass

from infini import ops
from infini.models._arguments import checked_count, checked_number

# Of `ops.sample`: the shape of one sequence's row, and the dtype.
SAMPLING_ARGUMENTS: dict[str, tuple[tuple[int, ...], ops.DType]] = {
    "temperature": ((), ops.float32),
    "top_k": ((), ops.int32),
    "top_p": ((), ops.float32),
    "state": ((2,), ops.uint64),
}
_SEED_BITS = 64
_MAX_TOP_K = 2**31 - 1


@dataclass(frozen=True)
class Sampling:
    """The defaults are greedy."""

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    seed: int = 0


def checked_sampling(temperature: object, top_k: object, top_p: object, seed: object) -> Sampling:
    """None gives greedy decoding, no filter and a fresh seed."""
    sampling = Sampling(
        0 if temperature is None else checked_number("temperature", temperature),
        0 if top_k is None else min(checked_count("top_k", top_k, 0), _MAX_TOP_K),
        1 if top_p is None else checked_number("top_p", top_p),
        secrets.randbits(_SEED_BITS) if seed is None else checked_count("seed", seed, 0),
    )
    if not 0 <= sampling.temperature < math.inf:
        raise ValueError(f"temperature is {temperature}, but must be finite and at least 0")
    if not 0 < sampling.top_p <= 1:
        raise ValueError(f"top_p is {top_p}, but must be above 0 and at most 1")
    if sampling.seed.bit_length() > _SEED_BITS:
        raise ValueError(f"seed is {seed}, but must be below 2**{_SEED_BITS}")
    return sampling
