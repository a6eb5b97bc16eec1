"""A request's sampling parameters."""

import math
import secrets
from dataclasses import dataclass, fields

from infini.models._arguments import checked_count, checked_number

_SEED_BITS = 64
_MAX_TOP_K = 2**31 - 1


@dataclass(frozen=True)
class Sampling:
    """How a request chooses its tokens. The defaults are greedy.

    Attributes:
        temperature: Divides the logits. 0 is greedy.
        top_k: If positive, only that many of the likeliest tokens can be drawn.
        top_p: Of those, only the fewest that hold this share of the probability.
        min_p: Of those, only the ones with this share of the likeliest one's probability.
        seed: The n-th token takes the n-th draw of this seed.
        repetition_penalty: Divides a positive logit, and multiplies a negative one, of each token
            that is in the prompt or was generated. By default, the model's.
        presence_penalty: Is subtracted from the logit of each token that was generated,
        frequency_penalty: and this once for each time that it was.
    """

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int = 0
    repetition_penalty: float | None = None
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0


def checked_sampling(
    temperature: object = None,
    top_k: object = None,
    top_p: object = None,
    seed: object = None,
    *,
    min_p: object = None,
    repetition_penalty: object = None,
    presence_penalty: object = None,
    frequency_penalty: object = None,
    **others: object,
) -> Sampling:
    """None gives the default of `Sampling`, or a fresh seed."""
    if others:
        known = ", ".join(field.name for field in fields(Sampling))
        raise TypeError(f"there is no option {min(others)!r}; those for sampling are {known}")

    def number(name: str, value: object, default: float) -> float:
        return default if value is None else checked_number(name, value)

    sampling = Sampling(
        number("temperature", temperature, 0),
        0 if top_k is None else min(checked_count("top_k", top_k, 0), _MAX_TOP_K),
        number("top_p", top_p, 1),
        number("min_p", min_p, 0),
        secrets.randbits(_SEED_BITS) if seed is None else checked_count("seed", seed, 0),
        None if repetition_penalty is None else number("repetition_penalty", repetition_penalty, 1),
        number("presence_penalty", presence_penalty, 0),
        number("frequency_penalty", frequency_penalty, 0),
    )
    if not 0 <= sampling.temperature < math.inf:
        raise ValueError(f"temperature is {temperature}, but must be finite and at least 0")
    if not 0 < sampling.top_p <= 1:
        raise ValueError(f"top_p is {top_p}, but must be above 0 and at most 1")
    if not 0 <= sampling.min_p <= 1:
        raise ValueError(f"min_p is {min_p}, but must be from 0 to 1")
    if sampling.seed.bit_length() > _SEED_BITS:
        raise ValueError(f"seed is {seed}, but must be below 2**{_SEED_BITS}")
    if sampling.repetition_penalty is not None and not 0 < sampling.repetition_penalty < math.inf:
        raise ValueError(
            f"repetition_penalty is {repetition_penalty}, but must be finite and above 0"
        )
    for name in ("presence_penalty", "frequency_penalty"):
        if not math.isfinite(penalty := getattr(sampling, name)):
            raise ValueError(f"{name} is {penalty}, but must be finite")
    return sampling
