"""Tiny checkpoints in Hugging Face's layout."""

import json
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, pre_tokenizers, processors
from tokenizers.models import BPE

VOCAB = 256
LLAMA = {
    "model_type": "llama",
    "vocab_size": VOCAB,
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 200,
    "rms_norm_eps": 1e-2,
}
GPT2 = {
    "model_type": "gpt2",
    "vocab_size": VOCAB,
    "n_embd": 24,
    "n_head": 3,
    "n_layer": 2,
    "n_positions": 200,
    "layer_norm_epsilon": 1e-2,
}
BERT = {
    "model_type": "bert",
    "vocab_size": VOCAB + 2,
    "hidden_size": 24,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "max_position_embeddings": 700,
    "layer_norm_eps": 1e-2,
}


@dataclass
class Checkpoint:
    config: dict
    tensors: dict

    def save(self, folder, shards=1):
        folder.mkdir(exist_ok=True)
        (folder / "config.json").write_text(json.dumps(self.config))
        if shards == 1:
            save_file(self.tensors, folder / "model.safetensors")
            return folder
        files = {name: f"part-{i % shards}.safetensors" for i, name in enumerate(self.tensors)}
        for file in set(files.values()):
            save_file({n: t for n, t in self.tensors.items() if files[n] == file}, folder / file)
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
        return folder


def llama(dtype=np.float32, **options):
    config = LLAMA | options
    width, mlp = config["hidden_size"], config["intermediate_size"]
    head = config.get("head_dim", width // config["num_attention_heads"])
    q, kv = head * config["num_attention_heads"], head * config["num_key_value_heads"]
    matmuls = {
        "self_attn.q_proj": (q, width),
        "self_attn.k_proj": (kv, width),
        "self_attn.v_proj": (kv, width),
        "self_attn.o_proj": (width, q),
        "mlp.gate_proj": (mlp, width),
        "mlp.up_proj": (mlp, width),
        "mlp.down_proj": (width, mlp),
    }
    shapes = {"model.embed_tokens.weight": (VOCAB, width), "model.norm.weight": (width,)}
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = (VOCAB, width)
    for layer in range(config["num_hidden_layers"]):
        for norm in ("input_layernorm", "post_attention_layernorm"):
            shapes[f"model.layers.{layer}.{norm}.weight"] = (width,)
        for name, shape in matmuls.items():
            shapes[f"model.layers.{layer}.{name}.weight"] = shape
            if config.get("mlp_bias" if name.startswith("mlp") else "attention_bias"):
                shapes[f"model.layers.{layer}.{name}.bias"] = shape[:1]
    return Checkpoint(config, _random_tensors(shapes, dtype))


def qwen2(**options):
    checkpoint = llama(**{"model_type": "qwen2", "attention_bias": True} | options)
    checkpoint.tensors = {n: t for n, t in checkpoint.tensors.items() if "o_proj.bias" not in n}
    return checkpoint


def qwen3(**options):
    checkpoint = llama(**{"model_type": "qwen3", "head_dim": 16} | options)
    head = (checkpoint.config["head_dim"],)
    return _with(checkpoint, {"self_attn.q_norm.weight": head, "self_attn.k_norm.weight": head})


def qwen3_moe(**options):
    """With fused experts."""
    experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
    kind = {"model_type": "qwen3_moe", "norm_topk_prob": True}
    checkpoint = qwen3(**kind | experts | options)
    width, size = checkpoint.config["hidden_size"], checkpoint.config["moe_intermediate_size"]
    checkpoint.tensors = {n: t for n, t in checkpoint.tensors.items() if ".mlp." not in n}
    shapes = {
        "mlp.gate.weight": (4, width),
        "mlp.experts.gate_up_proj": (4, 2 * size, width),
        "mlp.experts.down_proj": (4, width, size),
    }
    return _with(checkpoint, shapes)


def gemma3(**options):
    kind = {"model_type": "gemma3_text", "tie_word_embeddings": True, "query_pre_attn_scalar": 16}
    checkpoint = qwen3(**kind | {"sliding_window": 5, "num_hidden_layers": 6} | options)
    names = [f"{side}_feedforward_layernorm.weight" for side in ("pre", "post")]
    return _with(checkpoint, dict.fromkeys(names, (checkpoint.config["hidden_size"],)))


def phi3(**options):
    checkpoint = llama(**{"model_type": "phi3"} | options)
    _fuse(checkpoint, "self_attn", ("q", "k", "v"), "qkv")
    return _fuse(checkpoint, "mlp", ("gate", "up"), "gate_up")


def gpt2(dtype=np.float32, **options):
    config = GPT2 | options
    width = config["n_embd"]
    mlp = config.get("n_inner", 4 * width)
    modules = {
        "ln_1": (width,),
        "attn.c_attn": (width, 3 * width),
        "attn.c_proj": (width, width),
        "ln_2": (width,),
        "mlp.c_fc": (width, mlp),
        "mlp.c_proj": (mlp, width),
    }
    shapes = {"wte.weight": (VOCAB, width), "wpe.weight": (config["n_positions"], width)}
    shapes |= {"ln_f.weight": (width,), "ln_f.bias": (width,)}
    for layer in range(config["n_layer"]):
        for name, shape in modules.items():
            shapes |= {f"h.{layer}.{name}.weight": shape, f"h.{layer}.{name}.bias": shape[-1:]}
    return Checkpoint(config, _random_tensors(shapes, dtype))


def bert(dtype=np.float32, **options):
    config = BERT | options
    width, mlp = config["hidden_size"], config["intermediate_size"]
    tables = {"word": VOCAB + 2, "position": config["max_position_embeddings"], "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (n, width) for name, n in tables.items()}
    modules = {"embeddings.LayerNorm": (width,), "pooler.dense": (width, width)}
    for layer in (f"encoder.layer.{i}" for i in range(config["num_hidden_layers"])):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            modules[f"{layer}.attention.{name}"] = (width, width)
        modules[f"{layer}.attention.output.LayerNorm"] = (width,)
        modules[f"{layer}.intermediate.dense"] = (mlp, width)
        modules[f"{layer}.output.dense"] = (width, mlp)
        modules[f"{layer}.output.LayerNorm"] = (width,)
    for name, shape in modules.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return Checkpoint(config, _random_tensors(shapes, dtype))


def save_sentence_model(folder, modules=("Pooling", "Normalize"), pooling=(), **options):
    """Saves `bert()` with the files of sentence-transformers. A text's tokens are its bytes."""
    bert().save(folder)
    tokenizer = byte_tokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", VOCAB + 1), ("[CLS]", VOCAB))
    tokenizer.save(str(folder / "tokenizer.json"))
    paths = {"Transformer": ""} | {name: f"{i}_{name}" for i, name in enumerate(modules, 1)}
    files = {
        "modules.json": [
            {"path": path, "type": f"sentence_transformers.models.{name}"}
            for name, path in paths.items()
        ],
        "1_Pooling/config.json": dict(pooling),
        "sentence_bert_config.json": options,
    }
    (folder / "1_Pooling").mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def byte_tokenizer():
    """One token for each byte, so that every character beyond ASCII is split."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(BPE({symbol: i for i, symbol in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def save_reciter(folder, tokenizer, tokens, **options):
    """Saves a GPT-2 that chooses `tokens[i]` for position i, whatever came before."""
    checkpoint = gpt2(n_embd=VOCAB, n_head=4, n_layer=1, tie_word_embeddings=False, **options)
    tensors = {name: np.zeros_like(tensor) for name, tensor in checkpoint.tensors.items()}
    tensors["ln_f.weight"] += 1
    tensors["wpe.weight"][range(len(tokens) - 1), tokens[1:]] = 1
    tensors["lm_head.weight"] = np.eye(VOCAB, dtype=np.float32)
    Checkpoint(checkpoint.config, tensors).save(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def _fuse(checkpoint, module, parts, fused):
    for layer in range(checkpoint.config["num_hidden_layers"]):
        name = f"model.layers.{layer}.{module}.{{}}_proj.weight".format
        rows = [checkpoint.tensors.pop(name(part)) for part in parts]
        checkpoint.tensors[name(fused)] = np.concatenate(rows)
    return checkpoint


def _with(checkpoint, shapes):
    random = np.random.default_rng(len(checkpoint.tensors))
    for layer in range(checkpoint.config["num_hidden_layers"]):
        for name, shape in shapes.items():
            values = random.normal(0, 1 if len(shape) == 1 else 0.25, shape)
            checkpoint.tensors[f"model.layers.{layer}.{name}"] = values.astype(np.float32)
    return checkpoint


def _random_tensors(shapes, dtype):
    random = np.random.default_rng(0)
    return {
        name: random.normal(0, 1 if len(shape) == 1 and "bias" not in name else 0.25, shape).astype(
            dtype
        )
        for name, shape in shapes.items()
    }
