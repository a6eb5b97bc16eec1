"""The Llama family: Llama, Mistral, Qwen2, Qwen3, Qwen3-MoE, Gemma 3 and Phi-3."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from infini import ops
from infini.models.architectures._kv_cache import Batch, KVCache, split_heads
from infini.models.architectures._llama_config import LlamaConfig
from infini.models.architectures._mlp import GatedMlp, MixtureOfExperts
from infini.models.architectures._network import Dimensions, Vocabulary, look_up
from infini.models.architectures._projections import Projections, Shard
from infini.models.architectures._rope import cos_sin_table
from infini.models.architectures._tensor_parallel import TensorParallel
from infini.models.loading._weights import Weights


class _RmsNorm:
    def __init__(self, config: LlamaConfig, weights: Weights, name: str, width: int) -> None:
        self._eps = config.eps
        if config.zero_centred_norms:  # Rounding the sum would lose most of the stored bits.
            weight = weights.fetch_zero_centred(f"{name}.weight", width)
            self._weight = weights.constant(weight, rounded=False)
        else:
            self._weight = weights.take(f"{name}.weight", width)

    def __call__(self, x: ops.Tensor) -> ops.Tensor:
        return ops.rms_norm(x, self._weight, self._eps)


class _Attention:
    """Gives this rank's term of a sum."""

    def __init__(self, config: LlamaConfig, module: Projections, window: int | None) -> None:
        def shard(heads: int) -> Shard:
            return Shard(heads * size.head_size, module.tp.shard(heads, size.head_size))

        size = config.dimensions
        self._head_size, self._scale, self._window = size.head_size, config.attention_scale, window
        queries, keys = shard(size.num_heads), shard(size.num_kv_heads)
        parts = {"q_proj": queries, "k_proj": keys, "v_proj": keys}
        self._qkv = module.column_parallel(parts, "qkv_proj", config.qkv_bias)
        self._output = module.row_parallel("o_proj", queries, config.output_bias)
        self._head_norms = [
            _RmsNorm(config, module.weights, f"{module.prefix}.{name}", size.head_size)
            for name in (("q_norm", "k_norm") if config.qk_norm else ())
        ]

    def __call__(
        self, x: ops.Tensor, batch: Batch, cache: KVCache, cos_sin: ops.Tensor
    ) -> ops.Tensor:
        query, key, value = (projection(x) for projection in self._qkv)
        if self._head_norms:
            query, key = (
                norm(split_heads(heads, self._head_size)).reshape(heads.shape)
                for norm, heads in zip(self._head_norms, (query, key), strict=True)
            )
        ops.rotary_embedding(batch.positions, query, key, cos_sin, self._head_size)
        attended = cache.attend(batch, query, key, value, scale=self._scale, window=self._window)
        return self._output(attended)


class _Layer:
    def __init__(
        self, config: LlamaConfig, weights: Weights, tp: TensorParallel, index: int
    ) -> None:
        def norm(name: str) -> _RmsNorm:
            return _RmsNorm(config, weights, f"layers.{index}.{name}_layernorm", size.hidden_size)

        def module(name: str) -> Projections:
            return Projections(weights, f"layers.{index}.{name}", size.hidden_size, tp)

        size = config.dimensions
        self._tp = tp
        self._before_attention = norm("input")
        self._attention = _Attention(config, module("self_attn"), config.windows[index])
        sandwich = config.sandwich_norms
        self._after_attention = norm("post_attention") if sandwich else None
        self._before_mlp = norm("pre_feedforward" if sandwich else "post_attention")
        self._after_mlp = norm("post_feedforward") if sandwich else None
        self._mlp: Callable[[ops.Tensor], ops.Tensor]
        self.idle_bytes = 0  # Of the experts that a token does not take.
        if config.experts and index in config.experts.layers:
            self._mlp = MixtureOfExperts(module("mlp"), config.experts)
            self.idle_bytes = self._mlp.idle_bytes
        else:
            self._mlp = GatedMlp(
                module("mlp"), size.intermediate_size, config.mlp_bias, config.gelu_approximation
            )

    def __call__(
        self, hidden: ops.Tensor, batch: Batch, cache: KVCache, cos_sin: ops.Tensor
    ) -> ops.Tensor:
        attended = self._attention(self._before_attention(hidden), batch, cache, cos_sin)
        hidden = hidden + self._summed(attended, self._after_attention)
        return hidden + self._summed(self._mlp(self._before_mlp(hidden)), self._after_mlp)

    def _summed(self, term: ops.Tensor, norm: _RmsNorm | None) -> ops.Tensor:
        total = self._tp.all_reduce(term)
        return norm(total) if norm else total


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
        self._norm = _RmsNorm(config, weights, "norm", size.hidden_size)
        unread = self._vocabulary.lookup_only_bytes + sum(each.idle_bytes for each in self._layers)
        self.step_weight_bytes = weights.taken_bytes - unread

    def position_table(self, length: int) -> ops.Tensor:
        """If the layers that have a window have their own RoPE, its table is the right half."""
        ropes = filter(None, (self._config.rope, self._config.sliding_rope))
        table = cos_sin_table(list(ropes), length)
        # As a matrix it would be packed, and its halves unpacked at each call.
        return ops.constant(ops.from_dlpack(table.ravel()).to(self.device)).reshape(table.shape)

    def hidden_states(
        self, batch: Batch, caches: Sequence[KVCache], position_table: ops.Tensor
    ) -> ops.Tensor:
        config = self._config
        hidden = look_up(batch.tokens, self._vocabulary.embedding, self._dtype)
        if config.embedding_scale:
            hidden = hidden * config.embedding_scale
        full = sliding = position_table
        if config.sliding_rope:
            half = position_table.shape[1] // 2
            full, sliding = position_table[:, :half], position_table[:, half:]
        for layer, cache, window in zip(self._layers, caches, config.windows, strict=True):
            hidden = layer(hidden, batch, cache, sliding if window else full)
        return hidden

    def logits(self, hidden: ops.Tensor) -> ops.Tensor:
        logits = ops.linear(self._norm(hidden.to(ops.float32)), self._vocabulary.head)
        cap = self._config.logit_cap
        return ops.tanh(logits / cap) * cap if cap else logits
