"""A network together with its KV cache."""

from infini import ops
from infini.models.architectures._kv_cache import PAGE_SIZE, Batch, KVCache
from infini.models.architectures._network import Network


class Decoder:
    """What steps run on. A sequence may have any of the `pages`, for up to `max_length` tokens."""

    def __init__(self, network: Network, pages: int, cache_dtype: ops.DType) -> None:
        size = network.dimensions
        self.network = network
        self.pages = pages
        self.max_length = min(pages * PAGE_SIZE, size.context_length)
        self._position_table = network.position_table(self.max_length)
        self._caches = [
            KVCache(pages, size.num_kv_heads, size.head_size, cache_dtype, network.device)
            for _ in range(size.num_layers)
        ]
        self.cache_bytes = sum(cache.nbytes for cache in self._caches)

    def hidden_states(self, batch: Batch) -> ops.Tensor:
        return self.network.hidden_states(batch, self._caches, self._position_table)

    def copy_pages(self, smaller: "Decoder") -> None:
        for cache, source in zip(self._caches, smaller._caches, strict=True):
            cache.copy_pages(source)
