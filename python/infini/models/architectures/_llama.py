"""The Llama family."""

from collections.abc import Sequence
from dataclasses import replace

from infini import ops
from infini.models.architectures._kv_cache import Batch, LayerCache
from infini.models.architectures._llama_config import LlamaConfig
from infini.models.architectures._network import Dimensions, Linear, Vocabulary, look_up
from infini.models.architectures._rope import cos_sin_table
from infini.models.architectures._tensor_parallel import Split
from infini.models.loading._weights import Weights


class _Layer:
    """A rank has some heads and some of the MLP's width. So each half ends in a partial sum."""

    def __init__(self, config: LlamaConfig, weights: Weights, split: Split, index: int) -> None:
        size, prefix = config.dimensions, f"layers.{index}"

        def widening(name: str, outputs: int, own: slice, bias: bool) -> Linear:
            return Linear(
                weights.take_part(f"{prefix}.{name}.weight", (outputs, size.width), own),
                weights.take_part(f"{prefix}.{name}.bias", (outputs,), own) if bias else None,
            )

        def narrowing(name: str, inputs: int, own: slice, bias: bool) -> Linear:
            shape = size.width, inputs
            weight = weights.take_part(f"{prefix}.{name}.weight", shape, slice(None), own)
            offset = weights.take(f"{prefix}.{name}.bias", size.width) if bias else None
            return Linear(weight, offset if split.rank == 0 else None)  # The sum needs it once.

        queries = size.heads * size.head_size, split.share(size.heads, size.head_size)
        keys = size.kv_heads * size.head_size, split.share(size.kv_heads, size.head_size)
        mlp = size.mlp_width, split.share(size.mlp_width)
        self.split = split
        self.eps, self.head_size, self.window = config.eps, size.head_size, config.windows[index]
        self.attention_norm = weights.take(f"{prefix}.input_layernorm.weight", size.width)
        self.query = widening("self_attn.q_proj", *queries, config.qkv_bias)
        self.key = widening("self_attn.k_proj", *keys, config.qkv_bias)
        self.value = widening("self_attn.v_proj", *keys, config.qkv_bias)
        self.output = narrowing("self_attn.o_proj", *queries, config.output_bias)
        self.mlp_norm = weights.take(f"{prefix}.post_attention_layernorm.weight", size.width)
        self.gate = widening("mlp.gate_proj", *mlp, config.mlp_bias)
        self.up = widening("mlp.up_proj", *mlp, config.mlp_bias)
        self.down = narrowing("mlp.down_proj", *mlp, config.mlp_bias)

    def __call__(
        self, hidden: ops.Tensor, batch: Batch, cache: LayerCache, cos_sin: ops.Tensor
    ) -> ops.Tensor:
        x = ops.rms_norm(hidden, self.attention_norm, self.eps)
        query, key, value = self.query(x), self.key(x), self.value(x)
        ops.rotary_embedding(batch.positions, query, key, cos_sin, self.head_size)
        attended = cache.attend(batch, query, key, value, window=self.window)
        hidden = hidden + self.split.total(self.output(attended))

        x = ops.rms_norm(hidden, self.mlp_norm, self.eps)
        gate, up = self.gate(x), self.up(x)
        return hidden + self.split.total(self.down(ops.silu(gate) * up))


def _own_dimensions(size: Dimensions, split: Split) -> Dimensions:
    def suits(ranks: int) -> bool:
        keys_divide = size.kv_heads % ranks == 0 or ranks % size.kv_heads == 0
        return size.heads % ranks == 0 and keys_divide and ranks <= size.mlp_width

    if not suits(split.ranks):
        counts = ", ".join(str(ranks) for ranks in range(1, size.heads + 1) if suits(ranks))
        raise ValueError(
            f"the model's {size.heads} attention heads and {size.kv_heads} key heads cannot be"
            f" split among {split.ranks} processes, since each needs as many whole heads as the"
            f" others; these numbers of processes work: {counts}"
        )
    kv_heads = max(size.kv_heads // split.ranks, 1)
    return replace(size, heads=size.heads // split.ranks, kv_heads=kv_heads)


class Llama:
    def __init__(self, config: LlamaConfig, weights: Weights, split: Split) -> None:
        size = config.dimensions
        self.dimensions = _own_dimensions(size, split)
        self.device = weights.device
        self.split = split
        self._config = config
        self._vocabulary = Vocabulary(weights, "embed_tokens.weight", size, config.tied)
        self._layers = [_Layer(config, weights, split, index) for index in range(size.layers)]
        self._norm = weights.take("norm.weight", size.width)
        self.step_weight_bytes = weights.taken_bytes - self._vocabulary.lookup_only_bytes

    def position_table(self, length: int) -> ops.Tensor:
        return ops.tensor(cos_sin_table(self._config.frequencies, length), device=self.device)

    def hidden_states(
        self, batch: Batch, caches: Sequence[LayerCache], position_table: ops.Tensor
    ) -> ops.Tensor:
        hidden = look_up(batch.tokens, self._vocabulary.embedding)
        for layer, cache in zip(self._layers, caches, strict=True):
            hidden = layer(hidden, batch, cache, position_table)
        return hidden

    def logits(self, hidden: ops.Tensor) -> ops.Tensor:
        return ops.linear(ops.rms_norm(hidden, self._norm, self._config.eps), self._vocabulary.head)
