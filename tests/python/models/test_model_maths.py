"""The networks against float64, and replay against eager."""

import ml_dtypes
import numpy as np
import pytest
import tiny_models
from decoding import PROMPT, assert_same_bits, decode
from numpy_models import gpt2_logits, llama_logits

from infini import models, ops

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8,
    "low_freq_factor": 1,
    "high_freq_factor": 4,
    "original_max_position_embeddings": 128,
}
LLAMA_OPTIONS = {
    "ungrouped": {"num_key_value_heads": 4},
    "one_kv_head": {"num_key_value_heads": 1},
    "tied": {"tie_word_embeddings": True},
    "attention_bias": {"attention_bias": True},
    "mlp_bias": {"mlp_bias": True},
    "head_dim": {"head_dim": 12},
    "old_theta": {"rope_theta": 50, "rope_scaling": None},
    "new_theta": {"rope_parameters": {"rope_type": "default", "rope_theta": 50}},
    "old_linear": {"rope_theta": 50, "rope_scaling": {"type": "linear", "factor": 4}},
    "old_llama3": {"rope_theta": 5000, "rope_scaling": LLAMA3_ROPE},
    "new_llama3": {"rope_parameters": LLAMA3_ROPE | {"rope_theta": 5000}},
    "outer_llama3": {"rope_parameters": LLAMA3_ROPE, "original_max_position_embeddings": 16},
    "window": {"model_type": "mistral", "sliding_window": 5},
}
FAMILIES = pytest.mark.parametrize(
    ("make", "reference"),
    [(tiny_models.llama, llama_logits), (tiny_models.gpt2, gpt2_logits)],
    ids=["llama", "gpt2"],
)


def check(checkpoint, reference, folder, prompt=PROMPT, tolerance=1e-4, **load_options):
    tokens, logits = decode(models.load(checkpoint.save(folder), **load_options), prompt)
    expected = reference(checkpoint, prompt + tokens[:-1])[len(prompt) - 1 :]
    np.testing.assert_allclose(logits, expected, rtol=0, atol=tolerance)
    assert tokens == logits.argmax(-1).tolist()


@FAMILIES
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_logits_match_float64(make, reference, dtype, tmp_path):
    check(make(dtype), reference, tmp_path)


@pytest.mark.parametrize("options", LLAMA_OPTIONS.values(), ids=LLAMA_OPTIONS)
def test_llama_options(options, tmp_path):
    check(tiny_models.llama(**options), llama_logits, tmp_path)


@FAMILIES
def test_a_prompt_of_several_chunks_up_to_the_last_position(make, reference, tmp_path):
    check(make(), reference, tmp_path, prompt=list(range(180)))


def test_a_float16_cache_halves_the_memory_and_stays_close(tmp_path):
    check(tiny_models.llama(), llama_logits, tmp_path, tolerance=0.05, cache_dtype=ops.float16)
    assert models.load(tmp_path, cache_dtype="float16").session(32).cache_bytes == 32 * 2 * 32 * 2


@FAMILIES
def test_replay_is_bitwise_equal_to_eager(make, reference, tmp_path):
    model = models.load(make(ml_dtypes.bfloat16).save(tmp_path))
    eager = decode(model, replay=[False])
    assert_same_bits(decode(model, replay=[True]), eager)
    assert_same_bits(decode(model, replay=[True, True, False]), eager)


@FAMILIES
@pytest.mark.parametrize("chunk_size", [1, 5, 16])
def test_chunking_changes_no_bit(make, reference, chunk_size, tmp_path):
    model, prompt = models.load(make().save(tmp_path)), list(range(37))
    assert_same_bits(decode(model, prompt, chunk_size=chunk_size), decode(model, prompt))


@FAMILIES
def test_captured_loop_on_the_device(make, reference, device, tmp_path):
    checkpoint, prompt = make(num_hidden_layers=1, n_layer=1), list(range(15))
    model = models.load(checkpoint.save(tmp_path), device=device)
    tokens, logits = decode(model, prompt, steps=3)
    expected = reference(checkpoint, prompt + tokens[:-1])[len(prompt) - 1 :]
    np.testing.assert_allclose(logits, expected, rtol=0, atol=1e-3)
    assert tokens == expected.argmax(-1).tolist()
