"""BERT, on packed variable-length sequences with no padding between them."""

from infini import ops
from infini.models.architectures._bert_config import BertConfig
from infini.models.architectures._kv_cache import split_heads
from infini.models.architectures._network import LayerNorm, Linear, look_up
from infini.models.loading._weights import Stored, Weights


class _Layer:
    def __init__(self, config: BertConfig, weights: Weights, index: int) -> None:
        def linear(name: str, outputs: int, inputs: int) -> Linear:
            return Linear(
                weights.matrix(
                    weights.fetch(f"encoder.layer.{index}.{name}.weight", outputs, inputs)
                ),
                weights.take(f"encoder.layer.{index}.{name}.bias", outputs),
            )

        def norm(name: str) -> LayerNorm:
            return LayerNorm(
                weights, f"encoder.layer.{index}.{name}.LayerNorm", hidden_size, config.eps
            )

        hidden_size, intermediate_size = (
            config.dimensions.hidden_size,
            config.dimensions.intermediate_size,
        )
        self.head_size, self.approximation = config.dimensions.head_size, config.gelu_approximation
        self.qkv = [
            linear(f"attention.self.{name}", hidden_size, hidden_size)
            for name in ("query", "key", "value")
        ]
        self.output = linear("attention.output.dense", hidden_size, hidden_size)
        self.attention_norm = norm("attention.output")
        self.up = linear("intermediate.dense", intermediate_size, hidden_size)
        self.down = linear("output.dense", hidden_size, intermediate_size)
        self.mlp_norm = norm("output")

    def __call__(self, hidden: ops.Tensor, starts: ops.Tensor) -> ops.Tensor:
        query, key, value = (split_heads(part(hidden), self.head_size) for part in self.qkv)
        attended = ops.flash_attn_varlen_func(query, key, value, starts, starts)
        hidden = self.attention_norm(hidden + self.output(attended.reshape(hidden.shape)))
        return self.mlp_norm(hidden + self.down(ops.gelu(self.up(hidden), self.approximation)))


class Bert:
    def __init__(self, config: BertConfig, weights: Weights) -> None:
        def table(name: str, rows: int) -> Stored:
            return weights.fetch(f"embeddings.{name}_embeddings.weight", rows, size.hidden_size)

        size = self.dimensions = config.dimensions
        self.device = weights.device
        self._dtype = weights.dtype
        self._words = weights.vocabulary(table("word", size.vocab_size))
        self._positions = weights.constant(table("position", size.context_length))
        first = ops.zeros(1, ops.int64, self.device)
        types = weights.constant(table("token_type", config.token_types))
        self._first_type = ops.constant(look_up(first, types, self._dtype))
        lookup_only_bytes = weights.taken_bytes
        self._norm = LayerNorm(weights, "embeddings.LayerNorm", size.hidden_size, config.eps)
        self._layers = [_Layer(config, weights, index) for index in range(size.num_layers)]
        self.step_weight_bytes = weights.taken_bytes - lookup_only_bytes

    def hidden_states(
        self, tokens: ops.Tensor, positions: ops.Tensor, starts: ops.Tensor
    ) -> ops.Tensor:
        """`starts` is cu_seqlens: the texts' cumulative lengths. Returns float32 `[T, width]`."""
        words = look_up(tokens, self._words, self._dtype) + self._first_type
        hidden = self._norm(words + look_up(positions, self._positions, self._dtype))
        for layer in self._layers:
            hidden = layer(hidden, starts)
        return hidden.to(ops.float32)
