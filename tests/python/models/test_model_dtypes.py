"""Models with 16-bit activations, against float64 on the same rounded weights."""

import ml_dtypes
import numpy as np
import pytest
import tiny_models
from decoding import PROMPT, assert_same_bits, decode
from numpy_models import bert_hidden_states, gpt2_logits, llama_logits

from infini import models, ops
from infini.cli import main

halves = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


def rounded(checkpoint, dtype):
    tensors = {name: tensor.astype(dtype) for name, tensor in checkpoint.tensors.items()}
    return tiny_models.Checkpoint(checkpoint.config, tensors)


def assert_rounded_like(actual, exact, dtype):
    """Two layers round a value about 25 times, by up to eps / 2, and those add up at random.

    That is 2.5 eps of the largest value, and the weights' gain is allowed to double it. Float32
    activations would be far closer.
    """
    assert actual.dtype == np.float32
    unit = float(ml_dtypes.finfo(dtype).eps) * np.abs(exact).max()
    assert unit / 50 < np.abs(actual - exact).max() < 5 * unit


@halves
@pytest.mark.parametrize(
    ("make", "reference"),
    [(tiny_models.llama, llama_logits), (tiny_models.gpt2, gpt2_logits)],
    ids=["llama", "gpt2"],
)
def test_logits(device, make, reference, dtype, tmp_path):
    checkpoint, prompt = make(), [*PROMPT, 1, 2, 3]
    model = models.load(checkpoint.save(tmp_path), device=device, dtype=dtype)
    tokens, logits = decode(model, prompt, steps=3)
    exact = reference(rounded(checkpoint, dtype), prompt + tokens[:-1])[len(prompt) - 1 :]
    assert_rounded_like(logits, exact, dtype)
    assert_same_bits(decode(model, prompt, steps=3, replay=[False]), (tokens, logits))


@halves
def test_embeddings(device, dtype, tmp_path):
    checkpoint, tokens = tiny_models.bert(), list(range(12))
    model = models.load(checkpoint.save(tmp_path), device=device, dtype=dtype)
    exact = bert_hidden_states(rounded(checkpoint, dtype), tokens).mean(0)
    assert_rounded_like(model.embed([tokens])[0], exact, dtype)


def test_the_weights_and_the_cache_follow_the_dtype(tmp_path):
    def sizes(**options):
        model = models.load(tmp_path, **options)
        return np.array([model.step_weight_bytes, model.session(16).cache_bytes])

    tiny_models.llama().save(tmp_path)
    assert (sizes() / sizes(dtype=ops.bfloat16)).tolist() == [2, 2]
    assert (sizes() / sizes(dtype="float16", cache_dtype="float32")).tolist() == [2, 1]
    with pytest.raises(ValueError, match="dtype is int8"):
        models.load(tmp_path, dtype="int8")


def test_an_overflow_of_float16_gives_no_tokens(device, tmp_path):
    checkpoint = tiny_models.llama()
    checkpoint.tensors["model.layers.0.mlp.down_proj.weight"] *= 1e7
    checkpoint.save(tmp_path)
    assert models.load(tmp_path, dtype="bfloat16", device=device).generate(
        [PROMPT], max_new_tokens=2
    )
    model = models.load(tmp_path, dtype="float16", device=device)
    for prompt in (PROMPT, PROMPT[:1]):
        with pytest.raises(OverflowError, match="do not fit float16"):
            model.generate([prompt], max_new_tokens=2)


def test_the_dtype_of_a_seeded_llama_is_only_that_of_its_weights():
    def session(**options):
        return models.seeded_llama(tiny_models.LLAMA, dtype="bfloat16", **options).session(16)

    wide, narrow = session(), session(activation_dtype="bfloat16")
    assert wide.cache_bytes == 2 * narrow.cache_bytes
    assert "bfloat16" not in wide.graph.explain()
    assert "bfloat16" in narrow.graph.explain()


def test_a_sequence_gets_the_same_tokens_in_a_batch():
    model = models.seeded_llama(tiny_models.LLAMA, activation_dtype="bfloat16")
    prompts = [PROMPT, [7], list(range(20))]
    assert model.generate(prompts, 8) == [model.generate([prompt], 8)[0] for prompt in prompts]


def test_the_commands_take_the_dtype(tmp_path, monkeypatch):
    folder = tiny_models.save_sentence_model(tmp_path / "encoder")
    texts, output = tmp_path / "texts.txt", tmp_path / "vectors.npy"
    texts.write_text("a text\n")
    assert main(["embed", str(folder), str(texts), "-o", str(output), "--dtype", "bfloat16"]) == 0
    narrow, wide = (models.load(folder, dtype=d).embed(["a text"]) for d in ("bfloat16", "float32"))
    assert np.load(output).tolist() == narrow.tolist() != wide.tolist()

    folder = tiny_models.llama().save(tmp_path / "decoder")
    tiny_models.byte_tokenizer().save(str(folder / "tokenizer.json"))
    loaded, load = [], models.load

    def noted(*arguments, **options):
        loaded.append(load(*arguments, **options))
        return loaded[-1]

    monkeypatch.setattr(models, "load", noted)
    assert main(["generate", str(folder), "Once", "-n", "2", "--dtype", "bfloat16"]) == 0
    assert 2 * loaded[0].step_weight_bytes == load(folder).step_weight_bytes
