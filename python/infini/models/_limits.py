"""How much a model may run at once."""

from infini import ops
from infini.models._arguments import checked_count, checked_float_dtype

DEFAULT_PREFIX_CACHE_TOKENS = 8192


class Limits:
    """The validated KV cache and batch options of `load` and `seeded_llama`."""

    def __init__(
        self,
        cache_dtype: ops.DTypeLike,
        cache_tokens: int | None,
        max_batch: int,
        prefix_cache_tokens: int = DEFAULT_PREFIX_CACHE_TOKENS,
    ):
        self.cache_dtype = checked_float_dtype("cache_dtype", cache_dtype)
        self.cache_tokens = (
            None if cache_tokens is None else checked_count("cache_tokens", cache_tokens, 1)
        )
        self.max_batch = checked_count("max_batch", max_batch, 1)
        self.prefix_cache_tokens = checked_count("prefix_cache_tokens", prefix_cache_tokens, 0)
