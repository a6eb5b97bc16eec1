"""A tensor-parallel Llama, on every rank of a job. test_jobs.py starts them."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from infini import models, ops
from models import tiny_models
from models.decoding import PROMPT, decode
from models.gguf_files import converted
from models.numpy_models import llama_logits

RANKS = ops.get_world_size()
SIX_HEADS = {"hidden_size": 48, "num_attention_heads": 6, "num_key_value_heads": 6}
OPTIONS = {
    "plain": {},
    "grouped": {"num_attention_heads": 12},
    "one_kv_head": {"num_key_value_heads": 1},
    "biases": {"attention_bias": True, "mlp_bias": True},
    "uneven_mlp": {"intermediate_size": 41, "dtype": ml_dtypes.bfloat16},
}


@pytest.fixture
def folder():
    """The ranks would race to number pytest's own folders."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_logits_match_one_process_and_float64(options, folder, device):
    checkpoint = tiny_models.llama(**SIX_HEADS | options)
    checkpoint.save(folder)
    parallel = models.load(folder, device=device, parallel=True)
    tokens, logits = decode(parallel, steps=4, replay=(True, False))
    alone_tokens, alone_logits = decode(models.load(folder), steps=4)
    assert tokens == alone_tokens
    np.testing.assert_allclose(logits, alone_logits, rtol=0, atol=1e-4)
    expected = llama_logits(checkpoint, PROMPT + tokens[:-1])[len(PROMPT) - 1 :]
    np.testing.assert_allclose(logits, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("quantize", [None, "q4_0"])
@pytest.mark.parametrize("family", ["qwen2", "qwen3_moe", "gemma3", "phi3"])
def test_other_families_match_one_process(family, quantize, folder):
    # The MLP's 7 blocks do not divide evenly.
    sizes = {"hidden_size": 64, "head_dim": 32, "intermediate_size": 224, "num_hidden_layers": 2}
    getattr(tiny_models, family)(**SIX_HEADS | sizes, moe_intermediate_size=224).save(folder)
    logits = decode(models.load(folder, quantize=quantize, parallel=True), steps=0)[1]
    expected = decode(models.load(folder, quantize=quantize), steps=0)[1]
    # The order of a sum can move an 8-bit activation by one step.
    assert np.linalg.norm(logits - expected) < (0.02 if quantize else 1e-4) * np.linalg.norm(
        expected
    )


def test_a_gguf_file_is_split_between_its_blocks(folder):
    def saved(**sizes):
        checkpoint = tiny_models.llama(**SIX_HEADS | {"hidden_size": 64} | sizes)
        return converted(checkpoint).stored_as("Q5_1").save(folder / "a.gguf")

    path = saved(head_dim=32, intermediate_size=224)
    logits = decode(models.load(path, parallel=True), steps=0)[1]
    expected = decode(models.load(path), steps=0)[1]
    assert np.linalg.norm(logits - expected) < 0.02 * np.linalg.norm(expected)
    with pytest.raises(ops.NotSupportedError, match=r"down_proj\.weight cannot be split"):
        models.load(saved(head_dim=32, intermediate_size=32), parallel=True)
    heads = {"num_attention_heads": 48, "num_key_value_heads": 48, "head_dim": 2}
    if 96 // RANKS % 32:
        with pytest.raises(ops.NotSupportedError, match=r"o_proj.*a block of q5_1 holds 32"):
            models.load(saved(**heads, intermediate_size=224), parallel=True)


def test_a_rank_holds_only_its_share(folder):
    checkpoint = tiny_models.llama(**SIX_HEADS, intermediate_size=42, tie_word_embeddings=True)
    model = models.load(checkpoint.save(folder), parallel=True)
    share = sum(t.nbytes // (RANKS if "proj" in n else 1) for n, t in checkpoint.tensors.items())
    assert model.step_weight_bytes == share
    assert model.session(16).cache_bytes * RANKS == models.load(folder).session(16).cache_bytes


def test_ranks_agree_on_draws_without_a_seed():
    model = models.seeded_llama(tiny_models.LLAMA | SIX_HEADS, parallel=True)
    for prompts in ([PROMPT], [PROMPT, [1, 2]]):
        own = ops.tensor([model.generate(prompts, 16, temperature=5)])
        assert ops.all_gather(own).tolist() == own.tolist() * RANKS


def test_ranks_preempt_and_share_prefixes_alike():
    config, prompts = tiny_models.LLAMA | SIX_HEADS, [PROMPT * 3 + [token] for token in range(4)]
    model = models.seeded_llama(config, parallel=True, cache_tokens=80)
    expected = [decode(model, prompt, 49)[0] for prompt in prompts]
    assert model.generate(prompts, 50) == expected
    assert model.submit(prompts[0], 50).result() == expected[0]
    assert model.statistics().preemptions > 0 < model.statistics().cached_tokens


def test_what_cannot_run_in_parallel_is_refused(folder):
    with pytest.raises(ops.NotSupportedError, match="gpt2, but only the Llama family"):
        models.load(tiny_models.gpt2().save(folder), parallel=True)
    model = models.seeded_llama(tiny_models.LLAMA | SIX_HEADS, parallel=True)
    with ThreadPoolExecutor() as pool, pytest.raises(ops.NotSupportedError, match="the thread"):
        pool.submit(model.generate, [PROMPT]).result()
    with pytest.raises(ops.NotSupportedError, match="every rank must take the same steps"):
        model.submit(PROMPT, timeout=1)
