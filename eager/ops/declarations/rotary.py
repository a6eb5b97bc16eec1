"""Rotary embedding."""

from generator.schema import InOut, Tensor, operator


@operator(
    forms={"": "positions query key cos_sin_cache head_size is_neox", "Full": ...},
    packed=("cos_sin_cache",),
    checked=("positions",),
    mixes={"positions": 0, "query": 1, "key": 1},
)
def rotary_embedding(
    positions: Tensor,
    query: InOut,
    key: InOut | None,
    cos_sin_cache: Tensor,
    head_size: int,
    is_neox: bool = True,
    rope_dim_offset: int = 0,
    inverse: bool = False,
) -> None:
    """Rotates `query` and `key` in place by the angles of their `positions`, `[T]` or `[B, S]`.

    Both end in `[heads * head_size]` or `[heads, head_size]`. A row of `cos_sin_cache` `[P, R]`
    holds R/2 cosines, then R/2 sines, for the R channels from `rope_dim_offset` on. `is_neox` pairs
    channel i with i + R/2; otherwise neighbours pair.
    """
