"""The Llama family."""

from collections.abc import Sequence
from dataclasses import replace

from infini import ops
from infini.models.architectures._kv_cache import Batch, KVCache
from infini.models.architectures._llama_config import LlamaConfig
from infini.models.architectures._network import Dimensions, Linear, Vocabulary, look_up
from infini.models.architectures._rope import cos_sin_table
from infini.models.architectures._tensor_parallel import TensorParallel
from infini.models.loading._weights import Weights


class _Layer:
    """Sharded as in Megatron-LM, so attention and the MLP each end in an all-reduce."""

    def __init__(
        self, config: LlamaConfig, weights: Weights, tp: TensorParallel, index: int
    ) -> None:
        size, prefix = config.dimensions, f"layers.{index}"

        def column_parallel(name: str, outputs: int, own: slice, bias: bool) -> Linear:
            return Linear(
                weights.take_part(f"{prefix}.{name}.weight", (outputs, size.hidden_size), own),
                weights.take_part(f"{prefix}.{name}.bias", (outputs,), own) if bias else None,
            )

        def row_parallel(name: str, inputs: int, own: slice, bias: bool) -> Linear:
            shape = size.hidden_size, inputs
            weight = weights.take_part(f"{prefix}.{name}.weight", shape, slice(None), own)
            offset = weights.take(f"{prefix}.{name}.bias", size.hidden_size) if bias else None
            return Linear(weight, offset if tp.rank == 0 else None)  # The sum needs it once.

        queries = size.num_heads * size.head_size, tp.shard(size.num_heads, size.head_size)
        keys = size.num_kv_heads * size.head_size, tp.shard(size.num_kv_heads, size.head_size)
        mlp = size.intermediate_size, tp.shard(size.intermediate_size)
        self.tp = tp
        self.eps, self.head_size, self.window = config.eps, size.head_size, config.windows[index]
        self.attention_norm = weights.take(f"{prefix}.input_layernorm.weight", size.hidden_size)
        self.query = column_parallel("self_attn.q_proj", *queries, config.qkv_bias)
        self.key = column_parallel("self_attn.k_proj", *keys, config.qkv_bias)
        self.value = column_parallel("self_attn.v_proj", *keys, config.qkv_bias)
        self.output = row_parallel("self_attn.o_proj", *queries, config.output_bias)
        self.mlp_norm = weights.take(f"{prefix}.post_attention_layernorm.weight", size.hidden_size)
        self.gate = column_parallel("mlp.gate_proj", *mlp, config.mlp_bias)
        self.up = column_parallel("mlp.up_proj", *mlp, config.mlp_bias)
        self.down = row_parallel("mlp.down_proj", *mlp, config.mlp_bias)

    def __call__(
        self, hidden: ops.Tensor, batch: Batch, cache: KVCache, cos_sin: ops.Tensor
    ) -> ops.Tensor:
        x = ops.rms_norm(hidden, self.attention_norm, self.eps)
        query, key, value = self.query(x), self.key(x), self.value(x)
        ops.rotary_embedding(batch.positions, query, key, cos_sin, self.head_size)
        attended = cache.attend(batch, query, key, value, window=self.window)
        hidden = hidden + self.tp.all_reduce(self.output(attended))

        x = ops.rms_norm(hidden, self.mlp_norm, self.eps)
        gate, up = self.gate(x), self.up(x)
        return hidden + self.tp.all_reduce(self.down(ops.silu(gate) * up))


def _local_dimensions(size: Dimensions, tp: TensorParallel) -> Dimensions:
    def divides(ranks: int) -> bool:
        keys_divide = size.num_kv_heads % ranks == 0 or ranks % size.num_kv_heads == 0
        return size.num_heads % ranks == 0 and keys_divide and ranks <= size.intermediate_size

    if not divides(tp.world_size):
        counts = ", ".join(str(ranks) for ranks in range(1, size.num_heads + 1) if divides(ranks))
        raise ValueError(
            f"the model's {size.num_heads} attention heads and {size.num_kv_heads} key heads"
            f" cannot be split among {tp.world_size} processes, since each needs as many whole"
            f" heads as the others; these numbers of processes work: {counts}"
        )
    num_kv_heads = max(size.num_kv_heads // tp.world_size, 1)
    return replace(size, num_heads=size.num_heads // tp.world_size, num_kv_heads=num_kv_heads)


class Llama:
    def __init__(self, config: LlamaConfig, weights: Weights, tp: TensorParallel) -> None:
        size = config.dimensions
        self.dimensions = _local_dimensions(size, tp)
        self.device = weights.device
        self.tp = tp
        self._dtype = weights.dtype
        self._config = config
        self._vocabulary = Vocabulary(weights, "embed_tokens.weight", size, config.tied)
        self._layers = [_Layer(config, weights, tp, index) for index in range(size.num_layers)]
        self._norm = weights.take("norm.weight", size.hidden_size)
        self.step_weight_bytes = weights.taken_bytes - self._vocabulary.lookup_only_bytes

    def position_table(self, length: int) -> ops.Tensor:
        return ops.tensor(cos_sin_table(self._config.frequencies, length), device=self.device)

    def hidden_states(
        self, batch: Batch, caches: Sequence[KVCache], position_table: ops.Tensor
    ) -> ops.Tensor:
        hidden = look_up(batch.tokens, self._vocabulary.embedding, self._dtype)
        for layer, cache in zip(self._layers, caches, strict=True):
            hidden = layer(hidden, batch, cache, position_table)
        return hidden

    def logits(self, hidden: ops.Tensor) -> ops.Tensor:
        x = ops.rms_norm(hidden.to(ops.float32), self._norm, self._config.eps)
        return ops.linear(x, self._vocabulary.head)
