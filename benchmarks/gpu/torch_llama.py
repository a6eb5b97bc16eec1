"""A Llama in plain PyTorch, with fixed shapes and addresses for CUDA graphs."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch.nn import functional

from benchmarks.common.arrays import EPS
from benchmarks.common.llama import ROPE_THETA


class TorchLlama:
    """All of it has `dtype`, or else the weights' dtype. `place` puts a tensor on the device."""

    def __init__(
        self,
        checkpoint: Path,
        batch: int,
        capacity: int,
        place: Callable[[torch.Tensor], torch.Tensor],
        dtype: torch.dtype | None = None,
    ) -> None:
        config = json.loads((checkpoint / "config.json").read_text())
        stored = load_file(checkpoint / "model.safetensors")
        dtype = dtype or stored["model.norm.weight"].dtype

        def joined(prefix: str, *names: str) -> torch.Tensor:
            parts = [stored[f"model.{prefix}{name}.weight"] for name in names]
            return place(torch.cat(parts).to(dtype))

        self._heads, self._kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
        size = self._head_size = config["hidden_size"] // self._heads
        cache = torch.zeros((batch, self._kv_heads, capacity, size), dtype=dtype)
        self._embedding, self._norm = joined("", "embed_tokens"), joined("", "norm")
        self._layers = [
            {
                "attention_norm": joined(layer, "input_layernorm"),
                "qkv": joined(layer + "self_attn.", "q_proj", "k_proj", "v_proj"),
                "output": joined(layer, "self_attn.o_proj"),
                "mlp_norm": joined(layer, "post_attention_layernorm"),
                "gate_up": joined(layer + "mlp.", "gate_proj", "up_proj"),
                "down": joined(layer, "mlp.down_proj"),
                "keys": place(cache.clone()),
                "values": place(cache.clone()),
            }
            for layer in (f"layers.{index}." for index in range(config["num_hidden_layers"]))
        ]
        positions = torch.arange(capacity)
        angles = positions[:, None] * ROPE_THETA ** (-torch.arange(0, size, 2).double() / size)
        self._positions = place(positions)
        self._cos = place(torch.cat([angles.cos(), angles.cos()], -1).to(dtype))
        self._sin = place(torch.cat([-angles.sin(), angles.sin()], -1).to(dtype))
        self.tokens = place(torch.zeros(batch, dtype=torch.int64))
        self.position = place(torch.zeros(1, dtype=torch.int64))

    def prefill(self, prompts: torch.Tensor) -> torch.Tensor:
        """Fills the caches from `[batch, length]` tokens. Returns the last ones' logits."""
        return self._forward(prompts, self._positions[: prompts.shape[1]], None)

    def step(self) -> torch.Tensor:
        """Replaces `tokens` with the next ones and advances `position`. Returns the logits."""
        mask = torch.where(self._positions <= self.position, 0, -torch.inf).to(self._norm.dtype)
        logits = self._forward(self.tokens[:, None], self.position, mask[None])
        self.tokens.copy_(logits.argmax(-1))
        self.position.add_(1)
        return logits

    def _forward(
        self, tokens: torch.Tensor, positions: torch.Tensor, mask: torch.Tensor | None
    ) -> torch.Tensor:
        hidden = functional.embedding(tokens, self._embedding)
        width = hidden.shape[2:]
        rotation = self._cos.index_select(0, positions), self._sin.index_select(0, positions)
        for layer in self._layers:
            x = functional.rms_norm(hidden, width, layer["attention_norm"], EPS)
            hidden = hidden + self._attend(x, layer, positions, rotation, mask)
            x = functional.rms_norm(hidden, width, layer["mlp_norm"], EPS)
            gate, up = functional.linear(x, layer["gate_up"]).chunk(2, -1)
            hidden = hidden + functional.linear(functional.silu(gate) * up, layer["down"])
        x = functional.rms_norm(hidden[:, -1], width, self._norm, EPS)
        return functional.linear(x, self._embedding)

    def _attend(
        self,
        x: torch.Tensor,
        layer: dict[str, torch.Tensor],
        positions: torch.Tensor,
        rotation: tuple[torch.Tensor, torch.Tensor],
        mask: torch.Tensor | None,
    ) -> torch.Tensor:
        heads, kv_heads, size = self._heads, self._kv_heads, self._head_size
        (batch, length, _), (cos, sin) = x.shape, rotation
        projected = functional.linear(x, layer["qkv"]).view(batch, length, -1, size).transpose(1, 2)
        unrotated, value = projected.split([heads + kv_heads, kv_heads], 1)
        rotated = unrotated * cos + unrotated.roll(size // 2, -1) * sin
        query, key = rotated.split([heads, kv_heads], 1)
        layer["keys"].index_copy_(2, positions, key)
        layer["values"].index_copy_(2, positions, value)
        if mask is None:
            if x.dtype == torch.float32:  # Its fused kernel takes no groups of heads.
                key, value = (each.repeat_interleave(heads // kv_heads, 1) for each in (key, value))
            attended = functional.scaled_dot_product_attention(
                query, key, value, is_causal=True, enable_gqa=True
            ).transpose(1, 2)
        else:
            # A group's heads pose as query rows, which the fused kernels take beside a mask.
            attended = functional.scaled_dot_product_attention(
                query.reshape(batch, kv_heads, -1, size), layer["keys"], layer["values"], mask
            )
        return functional.linear(attended.reshape(batch, length, -1), layer["output"])
