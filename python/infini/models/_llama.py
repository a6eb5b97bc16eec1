"""The Llama family."""

from collections.abc import Sequence

from infini import ops
from infini.models._cache import Batch, LayerCache
from infini.models._llama_config import LlamaConfig
from infini.models._network import Linear, Vocabulary, look_up
from infini.models._rope import cos_sin_table
from infini.models._weights import Weights


class _Layer:
    def __init__(self, config: LlamaConfig, weights: Weights, index: int) -> None:
        def linear(name: str, outputs: int, inputs: int, bias: bool) -> Linear:
            return Linear(
                weights.take(f"layers.{index}.{name}.weight", outputs, inputs),
                weights.take(f"layers.{index}.{name}.bias", outputs) if bias else None,
            )

        size = config.dimensions
        query_width, kv_width = size.heads * size.head_size, size.kv_heads * size.head_size
        self.eps, self.head_size, self.window = config.eps, size.head_size, config.windows[index]
        self.attention_norm = weights.take(f"layers.{index}.input_layernorm.weight", size.width)
        self.query = linear("self_attn.q_proj", query_width, size.width, config.qkv_bias)
        self.key = linear("self_attn.k_proj", kv_width, size.width, config.qkv_bias)
        self.value = linear("self_attn.v_proj", kv_width, size.width, config.qkv_bias)
        self.output = linear("self_attn.o_proj", size.width, query_width, config.output_bias)
        self.mlp_norm = weights.take(f"layers.{index}.post_attention_layernorm.weight", size.width)
        self.gate = linear("mlp.gate_proj", size.mlp_width, size.width, config.mlp_bias)
        self.up = linear("mlp.up_proj", size.mlp_width, size.width, config.mlp_bias)
        self.down = linear("mlp.down_proj", size.width, size.mlp_width, config.mlp_bias)

    def __call__(
        self, hidden: ops.Tensor, batch: Batch, cache: LayerCache, cos_sin: ops.Tensor
    ) -> ops.Tensor:
        x = ops.rms_norm(hidden, self.attention_norm, self.eps)
        query, key, value = self.query(x), self.key(x), self.value(x)
        ops.rotary_embedding(batch.positions, query, key, cos_sin, self.head_size)
        hidden = hidden + self.output(cache.attend(batch, query, key, value, window=self.window))

        x = ops.rms_norm(hidden, self.mlp_norm, self.eps)
        gate, up = self.gate(x), self.up(x)
        return hidden + self.down(ops.silu(gate) * up)


class Llama:
    def __init__(self, config: LlamaConfig, weights: Weights) -> None:
        size = self.dimensions = config.dimensions
        self.device = weights.device
        self._config = config
        self._vocabulary = Vocabulary(weights, "embed_tokens.weight", size, config.tied)
        self._layers = [_Layer(config, weights, index) for index in range(size.layers)]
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
