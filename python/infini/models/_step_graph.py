"""Recording a network as a step graph, whose contract is in docs/generation.md."""

import contextlib
import traceback
from collections.abc import Iterator, Mapping

from infini import ops
from infini.models.architectures._kv_cache import KVCache, PackedSequences, page_shape
from infini.models.architectures._network import Network


def cache_names(network: Network) -> list[tuple[str, str]]:
    """Of the states, for each layer."""
    return [(f"keys.{layer}", f"values.{layer}") for layer in range(network.dimensions.num_layers)]


def record_step(
    network: Network,
    position_table: ops.Tensor,
    max_batch: int,
    cache_dtype: ops.DType,
    *,
    settings: Mapping[str, ops.Tensor] = {},
    buckets: Mapping[str, list[int]] = {},
) -> ops.Graph:
    """One graph for any mix of prefill and decode. Its caches have no pages yet."""
    size, device = network.dimensions, network.device
    cache_shape = ("pages", *page_shape(size.num_kv_heads, size.head_size))
    with ops.capture(buckets=buckets) as graph:
        batch = PackedSequences(
            graph.input("tokens", ("tokens",), ops.int64, device, pad=0),
            graph.input("positions", ("tokens",), ops.int64, device, pad=0),
            graph.input("slots", ("tokens",), ops.int64, device, pad=-1),
            graph.input("block_table", (max_batch, "width"), ops.int32, device),
            graph.input("query_starts", (max_batch + 1,), ops.int32, device),
            graph.input("key_starts", (max_batch + 1,), ops.int32, device),
        )
        last_rows = graph.input("last_rows", ("choices",), ops.int64, device)
        caches = [
            KVCache(*(graph.state(name, cache_shape, cache_dtype, device) for name in names))
            for names in cache_names(network)
        ]
        for name, value in settings.items():
            graph.state(name, value.shape, value.dtype, value.device)
        hidden = network.hidden_states(batch, caches, position_table)
        graph.output(network.logits(ops.index_select(hidden, last_rows)), "logits")
    for name, value in settings.items():
        graph.bind_state(name, value)
    return graph


@contextlib.contextmanager
def closing_captures() -> Iterator[None]:
    """Ctrl-C at the edge of a `with ops.capture()` leaves it open while its frames are alive."""
    try:
        yield
    except BaseException as error:
        if ops.is_capturing():
            traceback.clear_frames(error.__traceback__)
        raise
