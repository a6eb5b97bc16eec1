"""Reading BERT's config."""

from dataclasses import dataclass

from infini.models.architectures._network import GELU_APPROXIMATIONS, Dimensions
from infini.models.loading._config import Config


@dataclass(frozen=True)
class BertConfig:
    dimensions: Dimensions
    token_types: int
    eps: float
    gelu_approximation: str


def read_bert_config(config: Config) -> BertConfig:
    for key in ("is_decoder", "is_causal", "add_cross_attention"):
        config.allow_only(key, False)
    config.allow_only("position_embedding_type", "absolute")
    hidden_size, heads = config.count("hidden_size", 768), config.count("num_attention_heads", 12)
    if hidden_size % heads:
        raise config.invalid("num_attention_heads", f"a divisor of hidden_size, {hidden_size}")
    dimensions = Dimensions(
        vocab_size=config.count("vocab_size", 30522),
        context_length=config.count("max_position_embeddings", 512),
        hidden_size=hidden_size,
        intermediate_size=config.count("intermediate_size", 3072),
        num_layers=config.count("num_hidden_layers", 12),
        num_heads=heads,
        num_kv_heads=heads,
        head_size=hidden_size // heads,
    )
    return BertConfig(
        dimensions,
        token_types=config.count("type_vocab_size", 2),
        eps=config.number("layer_norm_eps", 1e-12),
        gelu_approximation=config.choice("hidden_act", GELU_APPROXIMATIONS, "gelu"),
    )
