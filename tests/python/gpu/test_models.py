"""Tiny checkpoints on a GPU, against the CPU."""

import numpy as np
import pytest

from arrays import NARROW_FLOATS, name_of
from infini import models, ops
from infini.cli import main
from models import tiny_models
from models.decoding import PROMPT, assert_same_bits, decode

# What the CPU's logits are allowed against float64. Activations are float32 for any weights.
TOLERANCE = 1e-4

families = pytest.mark.parametrize("make", [tiny_models.llama, tiny_models.gpt2])


def assert_like_the_cpu(folder, device, prompt):
    tokens, logits = decode(models.load(folder, device=device), prompt, steps=5)
    cpu_tokens, cpu_logits = decode(models.load(folder), prompt, steps=5)
    assert tokens == cpu_tokens
    np.testing.assert_allclose(logits, cpu_logits, rtol=0, atol=TOLERANCE, equal_nan=False)


@families
@pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=name_of)
def test_tokens_and_logits_are_the_cpus(make, dtype, device, tmp_path):
    assert_like_the_cpu(make(dtype).save(tmp_path), device, PROMPT)


@families
def test_a_prompt_of_several_tiles(make, device, tmp_path):
    assert_like_the_cpu(make().save(tmp_path), device, list(range(35)))


@families
def test_replayed_steps_have_the_bits_of_eager_ones(make, device, tmp_path):
    model = models.load(make().save(tmp_path), device=device)
    assert_same_bits(decode(model, steps=4), decode(model, steps=4, replay=(False,)))


@families
def test_the_command_prints_the_cpus_text(make, device, tmp_path, capsys):
    def allocations():
        counts = ops.allocator_info()
        return counts["hits"] + counts["misses"]

    make().save(tmp_path)
    tiny_models.byte_tokenizer().save(str(tmp_path / "tokenizer.json"))
    command = ["generate", str(tmp_path), "Once", "-n", "8", "--device"]
    assert main([*command, "cpu"]) == 0
    expected = capsys.readouterr()
    assert expected.out.strip("\n\ufffd")
    before = allocations()
    assert main([*command, device]) == 0
    assert capsys.readouterr() == expected
    assert allocations() > before, "the GPU was not used"


@families
def test_batched_sequences_get_the_cpus_tokens(make, device, tmp_path):
    folder, prompts = make().save(tmp_path), [PROMPT, [7], list(range(20))]
    expected = models.load(folder).generate(prompts, 3, top_k=5, seed=1)
    model = models.load(folder, device=device, max_batch=2)
    assert model.generate(prompts, 3, top_k=5, seed=1) == expected


@pytest.mark.parametrize("mode", ["mean", "cls"])
def test_embeddings_are_the_cpus(mode, device, tmp_path):
    folder = tiny_models.save_sentence_model(tmp_path, pooling={"pooling_mode": mode})
    texts = ["one", "", "a longer text"]
    vectors = models.load(folder, device=device).embed(texts)
    np.testing.assert_allclose(vectors, models.load(folder).embed(texts), rtol=0, atol=TOLERANCE)
