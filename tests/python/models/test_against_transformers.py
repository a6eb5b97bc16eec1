"""48 greedy steps, across several cache pages, beside transformers in float32."""

from copy import deepcopy

import numpy as np
import pytest
import tiny_models
from decoding import PROMPT, decode
from safetensors.numpy import load_file

from infini import models

pytestmark = pytest.mark.reference

STEPS = 48
LLAMA_SHAPE = {
    "vocab_size": 256,
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "pad_token_id": None,
}
GPT2_SHAPE = {"vocab_size": 256, "n_embd": 24, "n_head": 3, "n_layer": 2, "n_positions": 64}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 5000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,
}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1, 1.2, 2, 3], "long_factor": [2, 5, 9, 30]}
EXPERTS = {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 24}
GEMMA = {"head_dim": 12, "sliding_window": 5, "query_pre_attn_scalar": 20}
GEMMA |= {"num_hidden_layers": 3, "sliding_window_pattern": 2}
TINY_MODELS = {
    "llama": {},
    "llama-tied": {"tie_word_embeddings": True},
    "llama-ungrouped": {"num_key_value_heads": 4},
    "llama-biases": {"attention_bias": True, "mlp_bias": True},
    "llama-head_dim": {"head_dim": 12},
    "llama-eps": {"rms_norm_eps": 0.1},
    "llama-linear": {"rope_parameters": {"rope_type": "linear", "rope_theta": 50.0, "factor": 4.0}},
    "llama-llama3": {"rope_parameters": LLAMA3_ROPE},
    "llama-yarn": {"rope_parameters": YARN},
    "llama-yarn_betas": {
        "rope_parameters": YARN | {"beta_fast": 4, "beta_slow": 0.5, "truncate": False}
    },
    "llama-yarn_attention_factor": {"rope_parameters": YARN | {"attention_factor": 0.8}},
    "llama-yarn_mscale": {"rope_parameters": YARN | {"mscale": 2.0, "mscale_all_dim": 0.5}},
    "llama-float16": {"dtype": "float16"},
    "llama-bfloat16": {"dtype": "bfloat16"},
    "mistral": {"sliding_window": None},
    "mistral-window": {"sliding_window": 5},
    "qwen2": {"sliding_window": 5},
    "qwen2-window": {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1},
    "qwen3": {"head_dim": 12},
    "qwen3-biases": {"head_dim": 8, "attention_bias": True, "tie_word_embeddings": True},
    "qwen3-window": {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1},
    "qwen3_moe": EXPERTS,
    "qwen3_moe-renormalized": EXPERTS | {"norm_topk_prob": True, "mlp_only_layers": [1]},
    "qwen3_moe-sparse_step": EXPERTS | {"decoder_sparse_step": 2},
    "qwen3_moe-window": EXPERTS | {"use_sliding_window": True, "sliding_window": 5},
    "gemma3_text": GEMMA,
    "gemma3_text-linear": GEMMA | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    "gemma3_text-capped": GEMMA | {"final_logit_softcapping": 3.0, "tie_word_embeddings": False},
    "phi3": {},
    "phi3-window": {"sliding_window": 5, "partial_rotary_factor": 0.5},
    "phi3-longrope": {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 64},
    "gpt2": {},
    "gpt2-untied": {"tie_word_embeddings": False},
    "gpt2-n_inner": {"n_inner": 40, "layer_norm_epsilon": 0.1},
    "gpt2-gelu": {"activation_function": "gelu"},
    "gpt2-gelu_fast": {"activation_function": "gelu_fast"},
    "gpt2-gelu_pytorch_tanh": {"activation_function": "gelu_pytorch_tanh"},
    "gpt2-unscaled": {"scale_attn_weights": False},
    "gpt2-scaled_by_depth": {"scale_attn_by_inverse_layer_idx": True},
}


def compare(model, name, prompt, tolerance):
    import torch
    from transformers import AutoModelForCausalLM

    tokens, logits = decode(model, prompt, STEPS)
    reference = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    with torch.no_grad():
        sequence = torch.tensor([prompt + tokens[:-1]])
        expected = reference(sequence).logits[0, len(prompt) - 1 :].numpy()
    print(f"largest logit difference: {np.abs(logits - expected).max():.1e}")
    # If each token is the reference's choice after the ones before, greedy decoding agrees.
    assert tokens == expected.argmax(-1).tolist()
    np.testing.assert_allclose(logits, expected, rtol=0, atol=tolerance)
    return tokens


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_hub_model(name):
    from transformers import AutoTokenizer

    model, tokenizer = models.load(name), AutoTokenizer.from_pretrained(name)
    text = "The history of the café began in Vienna, where"
    prompt = tokenizer.encode(text)
    assert model.encode(text) == prompt
    tokens = compare(model, name, prompt, tolerance=1e-3)
    assert model.generate([text], 12) == [tokenizer.decode(tokens[:12])]


def random_model(family, **options):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    reference = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **deepcopy(options)))
    torch.manual_seed(0)
    for name, parameter in reference.named_parameters():  # Biases start at 0, and norms at 1.
        is_norm = parameter.ndim == 1 and name.endswith("weight")
        torch.nn.init.normal_(parameter, std=1 if is_norm else 0.25)
    return reference


def tiny_model(case):
    family = case.partition("-")[0]
    shape = GPT2_SHAPE if family == "gpt2" else LLAMA_SHAPE
    return random_model(family, **shape | TINY_MODELS[case])


@pytest.mark.parametrize("case", TINY_MODELS)
def test_random_model_saved_by_transformers(case, tmp_path):
    tiny_model(case).save_pretrained(tmp_path, max_shard_size="40KB")
    compare(models.load(tmp_path), tmp_path, PROMPT, tolerance=1e-4)


@pytest.mark.parametrize("original_format", [True, False])
def test_experts_saved_one_by_one_or_fused(original_format, tmp_path):
    tiny_model("qwen3_moe").save_pretrained(tmp_path, save_original_format=original_format)
    names = load_file(tmp_path / "model.safetensors")
    assert ("model.layers.0.mlp.experts.gate_up_proj" in names) != original_format
    compare(models.load(tmp_path), tmp_path, PROMPT, tolerance=1e-4)


@pytest.mark.parametrize("original_format", [True, False])
def test_the_text_part_of_a_multimodal_gemma(original_format, tmp_path):
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    vision |= {"num_hidden_layers": 1, "image_size": 28, "patch_size": 14}
    reference = random_model(
        "gemma3", text_config=LLAMA_SHAPE | GEMMA, vision_config=vision, mm_tokens_per_image=4
    )
    reference.save_pretrained(tmp_path, save_original_format=original_format)
    compare(models.load(tmp_path), tmp_path, PROMPT, tolerance=1e-4)


@pytest.mark.parametrize(
    "checkpoint",
    [
        tiny_models.gemma3(
            rope_local_base_freq=50, rope_scaling={"rope_type": "linear", "factor": 8.0}
        ),
        tiny_models.phi3(
            rope_scaling={"type": "su", "short_factor": [1, 2, 3, 4], "long_factor": [9] * 4},
            original_max_position_embeddings=64,
            auto_map={"AutoConfig": "configuration_phi3.Phi3Config"},
            pad_token_id=0,
        ),
        tiny_models.qwen3_moe(),
    ],
    ids=lambda checkpoint: checkpoint.config["model_type"],
)
def test_configs_as_they_were_published(checkpoint, tmp_path):
    compare(models.load(checkpoint.save(tmp_path)), tmp_path, PROMPT, tolerance=1e-4)


def test_a_longer_context_takes_long_ropes_long_factors(tmp_path):
    tiny_model("phi3-longrope").save_pretrained(tmp_path)
    prompt = PROMPT * 10
    with pytest.raises(ValueError, match="context of 64"):
        models.load(tmp_path).generate([prompt])
    compare(models.load(tmp_path, context_length=200), tmp_path, prompt, tolerance=1e-4)


def test_sentence_embeddings():
    import torch
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    texts = ["A cat sat.", "", "Où est le café? 日本語 🙂", "Far too long, and so cut. " * 60]
    texts += [" ".join(map(str, range(count))) for count in range(1, 60, 3)]
    batch = AutoTokenizer.from_pretrained(name)(
        texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
    )
    with torch.no_grad():
        hidden = AutoModel.from_pretrained(name)(**batch).last_hidden_state
    sums = (hidden * batch["attention_mask"][..., None]).sum(1)
    expected = torch.nn.functional.normalize(sums.double()).numpy()

    model = models.load(name)
    vectors = model.embed(texts)
    cosines = (vectors * expected).sum(1) / np.linalg.norm(vectors.astype(np.float64), axis=1)
    print(f"1 - cosine: {1 - cosines.min():.1e}; off by {np.abs(vectors - expected).max():.1e}")
    assert cosines.min() >= 0.9999
    np.testing.assert_allclose(vectors, expected, rtol=0, atol=1e-5)
    np.testing.assert_array_equal(vectors, [model.embed([text])[0] for text in texts])
