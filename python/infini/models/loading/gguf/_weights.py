"""Weights in GGUF files, under the names and in the layouts that transformers has."""

import re

from infini import ops
from infini.models.loading._config import Config
from infini.models.loading._file_weights import FileWeights
from infini.models.loading._printable import printable
from infini.models.loading._weights import PLAIN, Array, Stored
from infini.models.loading.gguf._file import GgufFile

# GGUF's names for transformers' modules. Those in a layer leave out its prefix.
_LLAMA = {
    "embed_tokens": "token_embd",
    "norm": "output_norm",
    "lm_head": "output",
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.qkv_proj": "attn_qkv",
    "self_attn.q_norm": "attn_q_norm",
    "self_attn.k_norm": "attn_k_norm",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
    "mlp.gate": "ffn_gate_inp",
    "mlp.experts.gate_proj": "ffn_gate_exps",
    "mlp.experts.up_proj": "ffn_up_exps",
    "mlp.experts.gate_up_proj": "ffn_gate_up_exps",
    "mlp.experts.down_proj": "ffn_down_exps",
}
_OTHERS = {
    "gemma3": _LLAMA
    | {
        "post_attention_layernorm": "post_attention_norm",
        "pre_feedforward_layernorm": "ffn_norm",
        "post_feedforward_layernorm": "post_ffw_norm",
    },
    "phi3": _LLAMA | {"mlp.gate_up_proj": "ffn_up"},
    "gpt2": {
        "wte": "token_embd",
        "wpe": "position_embd",
        "ln_f": "output_norm",
        "lm_head": "output",
        "ln_1": "attn_norm",
        "attn.c_attn": "attn_qkv",
        "attn.c_proj": "attn_output",
        "ln_2": "ffn_norm",
        "mlp.c_fc": "ffn_up",
        "mlp.c_proj": "ffn_down",
    },
    "bert": {
        "embeddings.word_embeddings": "token_embd",
        "embeddings.position_embeddings": "position_embd",
        "embeddings.token_type_embeddings": "token_types",
        "embeddings.LayerNorm": "token_embd_norm",
        "attention.self.query": "attn_q",
        "attention.self.key": "attn_k",
        "attention.self.value": "attn_v",
        "attention.output.dense": "attn_output",
        "attention.output.LayerNorm": "attn_output_norm",
        "intermediate.dense": "ffn_up",
        "output.dense": "ffn_down",
        "output.LayerNorm": "layer_output_norm",
    },
}
_NAME = re.compile(r"(?:(?:layers|h|encoder\.layer)\.(\d+)\.)?(.*)\.(weight|bias)")
# These are part of the config.
ROPE_DIVISORS = "rope_freqs.weight"
LONG_ROPE_FACTORS = {
    "short_factor": "rope_factors_short.weight",
    "long_factor": "rope_factors_long.weight",
}


class GgufWeights(FileWeights):
    def __init__(
        self,
        file: GgufFile,
        config: Config,
        device: ops.DeviceLike,
        dtype: ops.DType,
        quantize: str | None,
    ) -> None:
        """`config` is the file's, as a `config.json`."""
        tensors = file.tensors.values()
        super().__init__(file.name, sum(each.nbytes for each in tensors), device, dtype, quantize)
        if quantize and (types := sorted({each.type for each in tensors if each.format != PLAIN})):
            raise ValueError(
                f"{file.name} is quantised already, to {' and '.join(types)}; load it without"
                " quantize, or quantise a file of floats"
            )
        architecture = file.keys.text("general.architecture")
        self._file = file
        self._modules = _OTHERS.get(architecture, _LLAMA)
        self._unread = set(file.tensors)
        if "rope_parameters" in config:
            self._unread -= {ROPE_DIVISORS, *LONG_ROPE_FACTORS.values()}
        # The leading rows of these modules are stored for a RoPE that pairs neighbouring channels.
        self._interleaved_heads: dict[str, int] = {}
        if architecture == "llama":
            heads, kv_heads = map(config.count, ("num_attention_heads", "num_key_value_heads"))
            self._interleaved_heads = {
                "q_proj": heads,
                "k_proj": kv_heads,
                "qkv_proj": heads + kv_heads,
            }
            self._head_size = config.count("head_dim")

    def has(self, name: str) -> bool:
        return self._stored_name(name) in self._file.tensors

    def format_of(self, name: str) -> str:
        return self._file.tensor(self._stored_name(name)).format

    def read(self, name: str, shape: tuple[int, ...]) -> Array:
        tensor = self._file.tensor(self._stored_name(name))
        where = f"{printable(tensor.path)}: {tensor.name}"
        if tensor.shape != shape:
            raise ValueError(
                f"{where} has the shape {list(tensor.shape)}, but the keys imply {list(shape)}"
            )
        if len(shape) == 1 and tensor.format != PLAIN:
            raise ops.NotSupportedError(f"{where} is {tensor.type}, but a vector must be of floats")
        self._unread.discard(tensor.name)
        values = tensor.read()
        if heads := self._interleaved_heads.get(name.split(".")[-2]):
            _pair_halves(values[: heads * self._head_size], heads)
        return values

    def fetch_transposed(self, name: str, rows: int, columns: int) -> Stored:
        return self.fetch(name, rows, columns)  # The converter has transposed it.

    def fetch_zero_centred(self, name: str, width: int) -> Stored:
        return self.fetch(name, width)  # The converter has added the 1.

    def unused_names(self) -> list[str]:
        return list(self._unread)

    def _stored_name(self, name: str) -> str:
        match = _NAME.fullmatch(name)
        assert match, name
        layer, module, kind = match.groups()
        prefix = "" if layer is None else f"blk.{layer}."
        return f"{prefix}{self._modules.get(module, module)}.{kind}"


def _pair_halves(rows: Array, heads: int) -> None:
    """Moves a head's even rows before its odd ones. Whole rows move, so any format stays exact."""
    pairs = rows.reshape(heads, len(rows) // heads // 2, 2, -1)
    rows[:] = pairs.swapaxes(1, 2).reshape(rows.shape)
