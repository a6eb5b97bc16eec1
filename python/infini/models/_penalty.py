"""The repetition penalty, which lowers the scores of the tokens that a sequence already has."""

from collections.abc import Collection

import numpy as np

from infini import ops
from infini.models._sequence import Sequence
from infini.models.loading._weights import Array


def seen_tokens(sequences: Collection[Sequence], vocab_size: int) -> Array:
    """A bool row for each sequence, which marks its prompt and its new tokens."""
    seen = np.zeros((len(sequences), vocab_size), bool)
    for row, sequence in zip(seen, sequences, strict=True):
        row[sequence.tokens] = True
    return seen


def penalize(logits: ops.Tensor, seen: ops.Tensor, penalty: float) -> ops.Tensor:
    return ops.where(seen, ops.where(logits < 0, logits * penalty, logits / penalty), logits)
