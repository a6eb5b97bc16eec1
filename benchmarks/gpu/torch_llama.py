"""A Llama's decode step in plain PyTorch, with fixed shapes and addresses for CUDA graphs."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.numpy import load_file
from torch.nn import functional

from benchmarks.common.arrays import EPS, Array
from benchmarks.common.llama import ROPE_THETA


class TorchLlama:
    """Float16 throughout. `place` puts an array or a tensor on the device."""

    def __init__(
        self, checkpoint: Path, capacity: int, place: Callable[[Array | torch.Tensor], torch.Tensor]
    ) -> None:
        config = json.loads((checkpoint / "config.json").read_text())
        stored = load_file(checkpoint / "model.safetensors")

        def joined(prefix: str, *names: str) -> torch.Tensor:
            parts = [torch.tensor(stored[f"model.{prefix}{name}.weight"]) for name in names]
            return place(torch.cat(parts))

        self._heads, self._kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
        size = self._head_size = config["hidden_size"] // self._heads
        cache_shape = 1, self._kv_heads, capacity, size
        self._embedding, self._norm = joined("", "embed_tokens"), joined("", "norm")
        self._layers = [
            {
                "attention_norm": joined(layer, "input_layernorm"),
                "qkv": joined(layer + "self_attn.", "q_proj", "k_proj", "v_proj"),
                "output": joined(layer, "self_attn.o_proj"),
                "mlp_norm": joined(layer, "post_attention_layernorm"),
                "gate_up": joined(layer + "mlp.", "gate_proj", "up_proj"),
                "down": joined(layer, "mlp.down_proj"),
                "keys": place(torch.zeros(cache_shape, dtype=torch.float16)),
                "values": place(torch.zeros(cache_shape, dtype=torch.float16)),
            }
            for layer in (f"layers.{index}." for index in range(config["num_hidden_layers"]))
        ]
        positions = torch.arange(capacity)
        angles = positions[:, None] * ROPE_THETA ** (-torch.arange(0, size, 2) / size)
        self._cos = place(torch.cat([angles.cos(), angles.cos()], -1).half())
        self._sin = place(torch.cat([-angles.sin(), angles.sin()], -1).half())
        self._masks = place(torch.full((capacity, capacity), -torch.inf).triu(1).half())
        self.token = place(torch.zeros(1, dtype=torch.int64))
        self.position = place(torch.zeros(1, dtype=torch.int64))

    def step(self) -> torch.Tensor:
        """Replaces `token` with the next one and advances `position`. Returns the logits."""
        hidden = functional.embedding(self.token, self._embedding)
        cos, sin, mask = (
            table.index_select(0, self.position) for table in (self._cos, self._sin, self._masks)
        )
        for layer in self._layers:
            x = functional.rms_norm(hidden, hidden.shape[1:], layer["attention_norm"], EPS)
            hidden = hidden + self._attend(x, layer, cos, sin, mask)
            x = functional.rms_norm(hidden, hidden.shape[1:], layer["mlp_norm"], EPS)
            gate, up = functional.linear(x, layer["gate_up"]).chunk(2, -1)
            hidden = hidden + functional.linear(functional.silu(gate) * up, layer["down"])
        x = functional.rms_norm(hidden, hidden.shape[1:], self._norm, EPS)
        logits = functional.linear(x, self._embedding)
        self.token.copy_(logits.argmax(-1))
        self.position.add_(1)
        return logits

    def _attend(
        self,
        x: torch.Tensor,
        layer: dict[str, torch.Tensor],
        cos: torch.Tensor,
        sin: torch.Tensor,
        mask: torch.Tensor,
    ) -> torch.Tensor:
        heads, kv_heads, size = self._heads, self._kv_heads, self._head_size
        projected = functional.linear(x, layer["qkv"]).view(1, -1, 1, size)
        unrotated, value = projected.split([heads + kv_heads, kv_heads], 1)
        rotated = unrotated * cos + unrotated.roll(size // 2, -1) * sin
        query, key = rotated.split([heads, kv_heads], 1)
        layer["keys"].index_copy_(2, self.position, key)
        layer["values"].index_copy_(2, self.position, value)
        # A group's heads pose as query rows, which the fused kernels take beside a mask.
        attended = functional.scaled_dot_product_attention(
            query.reshape(1, kv_heads, -1, size), layer["keys"], layer["values"], mask
        )
        return functional.linear(attended.reshape(1, -1), layer["output"])
