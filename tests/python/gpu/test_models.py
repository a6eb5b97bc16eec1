"""Tiny checkpoints on a GPU, against the CPU."""

import ctypes

import numpy as np
import pytest

from arrays import NARROW_FLOATS, name_of
from infini import _core, models, ops
from infini.cli import main
from models import tiny_models
from models.decoding import PROMPT, assert_same_bits, decode

from .fused_support import SWITCHED_OFF, is_emulated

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


@pytest.mark.parametrize("activations", ["float32", "bfloat16"])
@pytest.mark.parametrize(("capacity", "most"), [(16, 5), (4096, 6)], ids=["short", "split"])
def test_the_launches_of_a_decode_layer(device, activations, capacity, most):
    """Q, K and V with all round them; attention; its projection; gate and up; down."""
    if not is_emulated(device) or ops.Device(device).type != "cuda" or SWITCHED_OFF:
        pytest.skip("only the emulated vendor counts launches")

    def launches(layers):
        config = tiny_models.LLAMA | {"num_hidden_layers": layers, "max_position_embeddings": 4096}
        model = models.seeded_llama(
            config, dtype=ops.bfloat16, activation_dtype=activations, device=device
        )
        session = model.session(capacity)
        session.graph.replay()
        return ctypes.CDLL(_core.__file__).emuLastNodeCount(), session.graph.explain()

    (one, _), (three, explanation) = launches(1), launches(3)
    assert 0 < three - one <= 2 * most, explanation
    name = "rms_norm + 3 x linear + rotary_embedding + reshape_and_cache_flash"
    assert explanation.count(name) == 3, explanation


def test_a_long_prompt_is_one_step(device):
    config = tiny_models.LLAMA | {"num_hidden_layers": 1}
    model, prompt = models.seeded_llama(config, device=device), list(range(136))
    assert model.generate([prompt], 1) == [[model.session(136).prefill(prompt)]]
    assert model.statistics().steps == 1
