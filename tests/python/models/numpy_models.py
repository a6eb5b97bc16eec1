"""Float64 forward passes over a whole sequence, without a cache. Each gives a row a token."""

import math

import numpy as np


def llama_logits(checkpoint, tokens):
    config, w = checkpoint.config, _float64(checkpoint)
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]

    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + config["rms_norm_eps"]) * w[name]

    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)

    h = w["model.embed_tokens.weight"][tokens]
    for layer in (f"model.layers.{i}" for i in range(config["num_hidden_layers"])):
        x = norm(h, f"{layer}.input_layernorm.weight")
        q = _rotate(_split(linear(x, f"{layer}.self_attn.q_proj"), heads), config)
        k = _rotate(_split(linear(x, f"{layer}.self_attn.k_proj"), kv_heads), config)
        v = _split(linear(x, f"{layer}.self_attn.v_proj"), kv_heads)
        k, v = k.repeat(heads // kv_heads, 0), v.repeat(heads // kv_heads, 0)
        attended = _attend(q, k, v, config.get("sliding_window", len(tokens)))
        h = h + linear(attended, f"{layer}.self_attn.o_proj")
        x = norm(h, f"{layer}.post_attention_layernorm.weight")
        gate, up = linear(x, f"{layer}.mlp.gate_proj"), linear(x, f"{layer}.mlp.up_proj")
        h = h + linear(gate / (1 + np.exp(-gate)) * up, f"{layer}.mlp.down_proj")
    return norm(h, "model.norm.weight") @ w.get("lm_head.weight", w["model.embed_tokens.weight"]).T


def gpt2_logits(checkpoint, tokens):
    config, w = checkpoint.config, _float64(checkpoint)

    def norm(x, name):
        deviation = np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_epsilon"])
        x = (x - x.mean(-1, keepdims=True)) / deviation
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    def linear(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    h = w["wte.weight"][tokens] + w["wpe.weight"][: len(tokens)]
    for layer in (f"h.{i}" for i in range(config["n_layer"])):
        qkv = np.split(linear(norm(h, f"{layer}.ln_1"), f"{layer}.attn.c_attn"), 3, -1)
        q, k, v = (_split(part, config["n_head"]) for part in qkv)
        h = h + linear(_attend(q, k, v, len(tokens)), f"{layer}.attn.c_proj")
        x = linear(norm(h, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        x = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
        h = h + linear(x, f"{layer}.mlp.c_proj")
    return norm(h, "ln_f") @ w["wte.weight"].T


def bert_hidden_states(checkpoint, tokens):
    config, w = checkpoint.config, _float64(checkpoint)

    def norm(x, name):
        deviation = np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_eps"])
        x = (x - x.mean(-1, keepdims=True)) / deviation
        return x * w[f"{name}.LayerNorm.weight"] + w[f"{name}.LayerNorm.bias"]

    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    h = w["embeddings.word_embeddings.weight"][tokens]
    h = h + w["embeddings.position_embeddings.weight"][: len(tokens)]
    h = norm(h + w["embeddings.token_type_embeddings.weight"][0], "embeddings")
    for layer in (f"encoder.layer.{i}" for i in range(config["num_hidden_layers"])):
        q, k, v = (
            _split(linear(h, f"{layer}.attention.self.{name}"), config["num_attention_heads"])
            for name in ("query", "key", "value")
        )
        x = linear(_attend(q, k, v, window=None), f"{layer}.attention.output.dense")
        h = norm(h + x, f"{layer}.attention.output")
        x = linear(h, f"{layer}.intermediate.dense")
        x = x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))
        h = norm(h + linear(x, f"{layer}.output.dense"), f"{layer}.output")
    return h


def _float64(checkpoint):
    return {name: tensor.astype(np.float64) for name, tensor in checkpoint.tensors.items()}


def _split(x, heads):
    return x.reshape(len(x), heads, -1).transpose(1, 0, 2)


def _rotate(x, config):
    rope = {"rope_theta": config.get("rope_theta", 1e4)}
    rope |= config.get("rope_scaling") or config.get("rope_parameters", {})
    rope |= {key: config[key] for key in ["original_max_position_embeddings"] if key in config}
    half = x.shape[-1] // 2
    speeds = np.array([_scaled(rope["rope_theta"] ** (-i / half), rope) for i in range(half)])
    pairs = (x[..., :half] + 1j * x[..., half:]) * np.exp(1j * np.outer(range(x.shape[1]), speeds))
    return np.concatenate([pairs.real, pairs.imag], -1)


def _scaled(speed, rope):
    slowed = speed / rope.get("factor", 1)
    if rope.get("rope_type") != "llama3":
        return slowed
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    wavelength = 2 * np.pi / speed
    kept = np.clip(
        (rope["original_max_position_embeddings"] / wavelength - low) / (high - low), 0, 1
    )
    return kept * speed + (1 - kept) * slowed


def _attend(q, k, v, window):
    """Causal, unless the window is None."""
    length = q.shape[1]
    age = np.subtract.outer(range(length), range(length))
    scores = q @ k.transpose(0, 2, 1) / np.sqrt(q.shape[-1])
    visible = True if window is None else (age >= 0) & (age < window)
    weights = np.exp(scores - scores.max(-1, keepdims=True)) * visible
    return (weights / weights.sum(-1, keepdims=True) @ v).transpose(1, 0, 2).reshape(length, -1)
