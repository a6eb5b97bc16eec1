"""GPT-2."""

from collections.abc import Sequence

from infini import ops
from infini.models.architectures._gpt2_config import Gpt2Config
from infini.models.architectures._kv_cache import Batch, KVCache
from infini.models.architectures._network import LayerNorm, Linear, Vocabulary, look_up
from infini.models.architectures._tensor_parallel import TensorParallel
from infini.models.loading._weights import Weights, stored_bytes


class _Layer:
    def __init__(self, config: Gpt2Config, weights: Weights, index: int) -> None:
        def linear(name: str, outputs: int, inputs: int) -> Linear:
            return Linear(
                weights.matrix(
                    weights.fetch_transposed(f"h.{index}.{name}.weight", outputs, inputs)
                ),
                weights.take(f"h.{index}.{name}.bias", outputs),
            )

        hidden_size, intermediate_size = (
            config.dimensions.hidden_size,
            config.dimensions.intermediate_size,
        )
        self.scale, self.approximation = config.attention_scales[index], config.gelu_approximation
        self.attention_norm = LayerNorm(weights, f"h.{index}.ln_1", hidden_size, config.eps)
        self.qkv = linear("attn.c_attn", 3 * hidden_size, hidden_size)
        self.output = linear("attn.c_proj", hidden_size, hidden_size)
        self.mlp_norm = LayerNorm(weights, f"h.{index}.ln_2", hidden_size, config.eps)
        self.up = linear("mlp.c_fc", intermediate_size, hidden_size)
        self.down = linear("mlp.c_proj", hidden_size, intermediate_size)

    def __call__(self, hidden: ops.Tensor, batch: Batch, cache: KVCache) -> ops.Tensor:
        qkv = self.qkv(self.attention_norm(hidden)).reshape(hidden.shape[0], 3, hidden.shape[1])
        query, key, value = qkv.permute(1, 0, 2)
        hidden = hidden + self.output(cache.attend(batch, query, key, value, scale=self.scale))
        return hidden + self.down(ops.gelu(self.up(self.mlp_norm(hidden)), self.approximation))


class Gpt2:
    tp = TensorParallel()

    def __init__(self, config: Gpt2Config, weights: Weights) -> None:
        size = self.dimensions = config.dimensions
        self.device = weights.device
        self._dtype = weights.dtype
        self._vocabulary = Vocabulary(weights, "wte.weight", size, config.tied)
        self._positions = weights.take("wpe.weight", config.positions, size.hidden_size)
        self._layers = [_Layer(config, weights, index) for index in range(size.num_layers)]
        self._norm = LayerNorm(weights, "ln_f", size.hidden_size, config.eps)
        lookup_only_bytes = self._vocabulary.lookup_only_bytes + stored_bytes(self._positions)
        self.step_weight_bytes = weights.taken_bytes - lookup_only_bytes

    def position_table(self, length: int) -> ops.Tensor:
        return self._positions

    def hidden_states(
        self, batch: Batch, caches: Sequence[KVCache], position_table: ops.Tensor
    ) -> ops.Tensor:
        hidden = look_up(batch.tokens, self._vocabulary.embedding, self._dtype)
        hidden = hidden + look_up(batch.positions, position_table, self._dtype)
        for layer, cache in zip(self._layers, caches, strict=True):
            hidden = layer(hidden, batch, cache)
        return hidden

    def logits(self, hidden: ops.Tensor) -> ops.Tensor:
        return ops.linear(self._norm(hidden.to(ops.float32)), self._vocabulary.head)
