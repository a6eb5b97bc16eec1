"""A model in a GGUF file is the model in its safetensors."""

import io
import shutil
import sys

import gguf_files
import huggingface_hub
import ml_dtypes
import numpy as np
import pytest
import tiny_models
from decoding import PROMPT, assert_same_bits, decode
from gguf_files import converted
from huggingface_hub.errors import EntryNotFoundError
from numpy_models import llama_logits

import quantized
from infini import models, ops

DECODERS = {
    "llama": tiny_models.llama,
    "llama-tied": lambda **size: tiny_models.llama(tie_word_embeddings=True, **size),
    "llama-biases": lambda **size: tiny_models.llama(attention_bias=True, mlp_bias=True, **size),
    "llama-head_dim": lambda **size: tiny_models.llama(head_dim=24, rope_theta=50.0, **size),
    "mistral": lambda **size: tiny_models.llama(model_type="mistral", sliding_window=5, **size),
    "qwen2": tiny_models.qwen2,
    "qwen3": tiny_models.qwen3,
    "qwen3_moe": tiny_models.qwen3_moe,
    "gemma3": tiny_models.gemma3,
    "phi3": tiny_models.phi3,
    "gpt2": lambda **size: tiny_models.gpt2(n_embd=32, n_head=4),
}
TEXTS = [[1, 2, 3], [200] * 9]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gguf"


def steps(name, **options):
    return decode(models.load(name, **options), steps=4)


@pytest.mark.parametrize("make", DECODERS.values(), ids=DECODERS)
def test_a_decoder_equals_its_checkpoint(make, path, tmp_path):
    checkpoint = make()
    assert_same_bits(steps(converted(checkpoint).save(path)), steps(checkpoint.save(tmp_path)))


@pytest.mark.parametrize(("type", "dtype"), [("F16", np.float16), ("BF16", ml_dtypes.bfloat16)])
def test_16_bit_tensors(type, dtype, path, tmp_path):
    checkpoint = tiny_models.llama()
    converted(checkpoint).stored_as(type).save(path)
    checkpoint.tensors = {
        n: t.astype(dtype) if t.ndim > 1 else t for n, t in checkpoint.tensors.items()
    }
    assert_same_bits(steps(path), steps(checkpoint.save(tmp_path)))


def small_blocks(format, shape, seed):
    """Of values near 1 / sqrt(K), so that attention is not so sharp that it amplifies rounding."""
    blocks, random = quantized.random_blocks(format, shape, seed), np.random.default_rng(seed)
    spread = quantized.dequantized(quantized.with_scales(blocks, format, np.ones), format).std()
    return quantized.with_scales(blocks, format, lambda size: random.normal(0, 0.04 / spread, size))


@pytest.mark.parametrize("format", quantized.FORMATS)
def test_each_format_is_near_float64_on_its_values(format, path):
    checkpoint = tiny_models.llama(hidden_size=256, intermediate_size=256, num_hidden_layers=1)
    blocks = {}
    for seed, (name, values) in enumerate(checkpoint.tensors.items()):
        if values.ndim == 2:
            blocks[name] = small_blocks(format, values.shape, seed)
            checkpoint.tensors[name] = quantized.dequantized(blocks[name], format)
    file = converted(tiny_models.Checkpoint(checkpoint.config, checkpoint.tensors | blocks))
    kind = quantized.gguf_type(format)
    file.update(tensors={n: (t, kind) for n, t in file.tensors.items() if t.dtype == np.uint8})
    tokens, logits = steps(file.save(path))
    expected = llama_logits(checkpoint, PROMPT + tokens[:-1])[len(PROMPT) - 1 :]
    # Activations have 8 bits, which costs each matmul 0.5%.
    assert np.linalg.norm(logits - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize("format", ["q8_0", "q4_0"])
@pytest.mark.parametrize("family", ["llama-biases", "llama-tied", "qwen3_moe", "phi3", "gpt2"])
def test_quantize_gives_the_blocks_of_the_gguf_package(family, format, path, tmp_path):
    """But for the embedding and the head, which keep 8 bits."""
    checkpoint = DECODERS[family](intermediate_size=64)
    expected = steps(converted(checkpoint).stored_as(format, vocabulary="Q8_0").save(path))
    assert_same_bits(steps(checkpoint.save(tmp_path), quantize=format), expected)
    assert_same_bits(steps(converted(checkpoint).save(path), quantize=format), expected)


@pytest.mark.parametrize("dtype", [ops.float32, ops.bfloat16], ids=str)
@pytest.mark.parametrize("family", ["llama", "qwen3_moe", "gemma3"])
def test_a_quantised_model_is_near_its_floats(family, dtype, device, path, tmp_path):
    checkpoint = DECODERS[family](intermediate_size=64, num_hidden_layers=2)
    expected = decode(models.load(checkpoint.save(tmp_path)), steps=0)[1]
    converted(checkpoint).stored_as("Q8_0").save(path)
    for name, quantize in ((path, None), (tmp_path, "q8_0")):
        model = models.load(name, quantize=quantize, device=device, dtype=dtype)
        logits = decode(model, steps=0)[1]
        assert 0 < np.linalg.norm(logits - expected) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize("quantize", [None, "q4_0"])
@pytest.mark.parametrize("family", ["qwen3_moe", "gemma3", "phi3"])
def test_a_prompt_gives_its_own_tokens_in_a_batch_and_from_a_saved_graph(
    family, quantize, tmp_path
):
    model = models.load(DECODERS[family](intermediate_size=64).save(tmp_path), quantize=quantize)
    prompts = [PROMPT, list(range(150)), [7]]
    alone = [decode(model, prompt, 7, replay=(True, False))[0] for prompt in prompts]
    assert model.generate(prompts, 8) == alone
    model.step_graph().save(tmp_path / "step.graph")
    engine = models.Engine(ops.load(tmp_path / "step.graph"))
    assert [token.id for token in engine.submit(prompts[1], 8)] == alone[1]
    for cached in (model.submit(prompts[1], 8), engine.submit(prompts[1], 8)):
        assert (cached.result(), cached.cached_tokens) == (alone[1], 144)


def test_step_weight_bytes_count_blocks_and_only_the_experts_in_use(tmp_path):
    checkpoint = tiny_models.qwen3_moe(moe_intermediate_size=40)  # So down_proj stays float.
    expected = 0
    for name, tensor in checkpoint.tensors.items():
        is_float = tensor.ndim == 1 or tensor.shape[-1] % 32 or name.endswith("gate.weight")
        nbytes = (
            tensor.nbytes if is_float else tensor.size // 32 * (34 if "lm_head" in name else 18)
        )
        expected += 0 if "embed_tokens" in name else nbytes // 2 if "experts" in name else nbytes
    assert models.load(checkpoint.save(tmp_path), quantize="q4_0").step_weight_bytes == expected


def test_what_cannot_be_quantised_is_refused(path, tmp_path):
    checkpoint = tiny_models.llama(intermediate_size=64)
    with pytest.raises(ValueError, match="quantize must be 'q8_0' or 'q4_0', not 'q4_k'"):
        models.load(checkpoint.save(tmp_path), quantize="q4_k")
    with pytest.raises(ValueError, match="quantised already, to Q8_0"):
        models.load(converted(checkpoint).stored_as("Q8_0").save(path), quantize="q4_0")
    checkpoint.tensors["model.layers.1.mlp.up_proj.weight"][3, 4] = np.nan
    with pytest.raises(ValueError, match=r"layers\.1\.mlp\.up_proj\.weight: .*NaN"):
        models.load(checkpoint.save(tmp_path), quantize="q8_0")


@pytest.mark.parametrize(
    ("kind", "modules", "pooling"),
    [
        (0, ["Pooling"], {}),
        (1, ["Pooling", "Normalize"], {}),
        (2, ["Pooling", "Normalize"], {"pooling_mode": "cls"}),
    ],
)
def test_bert_pools_as_its_key_says(kind, modules, pooling, path, tmp_path):
    keys = {".pooling_type": kind, ".attention.causal": False}
    converted(tiny_models.bert()).update(keys).save(path)
    expected = models.load(tiny_models.save_sentence_model(tmp_path, modules, pooling)).embed(TEXTS)
    np.testing.assert_array_equal(models.load(path).embed(TEXTS), expected)


def test_a_quantised_bert(path, tmp_path):
    checkpoint = tiny_models.bert(hidden_size=32, intermediate_size=64, num_attention_heads=4)
    vectors = models.load(converted(checkpoint).stored_as("Q8_0").save(path)).embed(TEXTS)
    checkpoint.save(tmp_path)
    np.testing.assert_array_equal(models.load(tmp_path, quantize="q8_0").embed(TEXTS), vectors)
    assert 0 < np.abs(models.load(tmp_path).embed(TEXTS) - vectors).max() < 0.2


def test_llama3s_scaling_is_in_a_tensor(path, tmp_path):
    scaling = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    scaling |= {"rope_type": "llama3", "original_max_position_embeddings": 32}
    checkpoint = tiny_models.llama(rope_scaling=scaling)
    # Within 32 positions, only the first of the four pairs turns once, and it does so 5 times.
    divisors = np.array([1, 8, 8, 8], np.float32)
    converted(checkpoint).update(tensors={"rope_freqs.weight": divisors}).save(path)
    assert_same_bits(steps(path), steps(checkpoint.save(tmp_path)))
    assert models.load(path).context_length == 200


@pytest.mark.parametrize("kind", ["linear", "yarn"])
@pytest.mark.parametrize("make", [tiny_models.llama, tiny_models.gemma3])
def test_rope_scaling_in_keys(make, kind, path, tmp_path):
    scaling = {"rope_type": kind, "factor": 4.0, "original_max_position_embeddings": 64}
    checkpoint = make(rope_scaling=scaling)
    keys = {"type": kind, "factor": 4.0, "original_context_length": 64}
    converted(checkpoint).update({f".rope.scaling.{k}": v for k, v in keys.items()}).save(path)
    assert_same_bits(steps(path), steps(checkpoint.save(tmp_path)))


@pytest.mark.parametrize("context_length", [None, 100])
def test_long_rope_in_tensors(context_length, path, tmp_path):
    factors = {"short": [1.0, 1.5], "long": [3.0, 9.0]}
    scaling = {"type": "longrope", "attention_factor": 1.25}
    checkpoint = tiny_models.phi3(
        rope_scaling=scaling | {f"{name}_factor": each for name, each in factors.items()},
        original_max_position_embeddings=50,
        partial_rotary_factor=0.5,
    )
    keys = {
        "dimension_count": 4,
        "scaling.original_context_length": 50,
        "scaling.attn_factor": 1.25,
    }
    converted(checkpoint).update(
        {f".rope.{key}": value for key, value in keys.items()},
        {f"rope_factors_{name}.weight": np.float32(each) for name, each in factors.items()},
    ).save(path)
    expected = steps(checkpoint.save(tmp_path), context_length=context_length)
    assert_same_bits(steps(path, context_length=context_length), expected)
    assert models.load(path, context_length=context_length).context_length == (context_length or 50)


def test_the_largest_gemma_scales_attention_by_its_width(path, tmp_path):
    checkpoint = tiny_models.gemma3(num_hidden_layers=62, query_pre_attn_scalar=32 // 4)
    assert_same_bits(steps(converted(checkpoint).save(path)), steps(checkpoint.save(tmp_path)))


def test_a_llama_with_fused_projections(path):
    file = converted(tiny_models.llama())
    expected = steps(file.save(path))
    for layer in range(2):
        parts = [file.tensors.pop(f"blk.{layer}.attn_{part}.weight") for part in "qkv"]
        file.tensors[f"blk.{layer}.attn_qkv.weight"] = np.concatenate(parts)
    assert_same_bits(steps(file.save(path)), expected)


def test_another_alignment_and_a_name_without_the_suffix(path, tmp_path):
    file = converted(tiny_models.llama())
    expected = steps(file.save(path))
    blob = file.update({"general.alignment": 4096}).save(tmp_path / "sha256-0123")
    assert_same_bits(steps(str(blob)), expected)


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_a_split_model_loads_from_any_part(small_first_shard, path, tmp_path):
    file = converted(tiny_models.llama())
    expected = steps(file.save(path))
    file.options = {"split_max_tensors": 8, "small_first_shard": small_first_shard}
    file.save(path)
    first, second, *_, last = sorted(tmp_path.glob("model-*"))
    assert_same_bits(steps(first), expected)
    assert_same_bits(steps(tmp_path, file=last.name), expected)

    with pytest.raises(ValueError, match=r"split\.count is [34], but must be 1 to suit"):
        models.load(shutil.copy(first, path))
    second.write_bytes(last.read_bytes())
    with pytest.raises(ValueError, match=rf"{second.name}: split\.no is [23], but must be 1"):
        models.load(first)
    second.unlink()
    with pytest.raises(FileNotFoundError, match=f"has no {second.name}"):
        models.load(first)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The folder behind someone/tiny on the hub."""

    def download(name, file, revision):
        assert (name, revision) == ("someone/tiny", "v2")
        if not (tmp_path / file).exists():
            raise EntryNotFoundError(file)
        return str(tmp_path / file)

    def listing(name, revision):
        return [str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*")]

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", listing)
    return tmp_path


def test_a_file_on_the_hub(repository):
    file = converted(tiny_models.llama())
    expected = steps(file.save(repository / "a.gguf"))
    assert_same_bits(steps("someone/tiny", file="a.gguf", revision="v2"), expected)
    (repository / "parts").mkdir()
    file.options = {"split_max_tensors": 11}
    file.save(repository / "parts/b.gguf")
    assert_same_bits(steps("someone/tiny/parts/b-00001-of-00002.gguf", revision="v2"), expected)
    with pytest.raises(FileNotFoundError, match=r"someone/tiny has no c\.gguf.* a\.gguf, parts/b-"):
        models.load("someone/tiny/c.gguf", revision="v2")


@pytest.mark.parametrize("config", [None, {"model_type": "llama"}, tiny_models.LLAMA])
def test_a_model_with_only_gguf_files_lists_them(config, repository):
    if config:
        (tiny_models.Checkpoint(config, {}).save(repository) / "model.safetensors").unlink()
    for name in ("b-Q8_0.gguf", "a-Q4_0.gguf"):
        (repository / name).touch()
    for name, revision in ((repository, None), ("someone/tiny", "v2")):
        with pytest.raises(FileNotFoundError, match=r"name one.*a-Q4_0\.gguf, b-Q8_0\.gguf$"):
            models.load(name, revision=revision)


@pytest.mark.parametrize("name", ["absent.gguf", "./a/b/absent.gguf", "here/b/absent.gguf"])
def test_a_missing_file_is_not_sought_on_the_hub(name, tmp_path, monkeypatch):
    (tmp_path / "here/b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError, match=f"the file {name} does not exist"):
        models.load(name)


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"general.type": "adapter"}, "general.type = 'adapter'"),
        ({".expert_count": 8}, "llama.expert_count = 8"),
        ({".attention.causal": False}, "llama.attention.causal"),
        ({".attention.value_length": 4}, "value_length"),
        ({".logit_scale": 0.5}, "llama.logit_scale = 0.5"),
        ({".pooling_type": 3}, "pooling_type"),
        ({".rope.dimension_count": 4}, "dimension_count"),
        ({".rope.scaling.type": "dynamic"}, "rope.scaling.type = 'dynamic'"),
        ({".rope.scaling.attn_factor": 2.0}, "attn_factor"),
        ({"general.sampling.mirostat": 2}, "mirostat"),
        ({"tokenizer.ggml.model": "t5"}, "tokenizer.ggml.model = 't5'"),
        (gguf_files.tokenizer_keys("gpt2", ["a"], pre="falcon"), "pre = 'falcon'"),
        (gguf_files.tokenizer_keys("llama", ["a"], suppress_tokens=[0]), "suppress_tokens"),
    ],
)
def test_keys_that_we_lack_are_refused_by_name(keys, named, path):
    with pytest.raises(ops.NotSupportedError, match=named):
        models.load(converted(tiny_models.llama()).update(keys).save(path))


def test_other_architectures_are_refused_by_name(path):
    with pytest.raises(ops.NotSupportedError, match=r"general\.architecture = 'mamba'.*'qwen3'"):
        models.load(gguf_files.Gguf("mamba", {}, {}).save(path))


@pytest.mark.parametrize(
    ("keys", "tensors", "message"),
    [
        ({".block_count": None}, {}, "llama.block_count is missing"),
        ({".block_count": 2**30}, {}, "llama.block_count is 1073741824, but must be at most"),
        ({".context_length": 2**30}, {}, "context_length is 1073741824, but must be at most"),
        ({".attention.key_length": 2**30}, {}, "head_dim is 1073741824, but must be at most"),
        ({".attention.head_count": [4, 4]}, {}, r"head_count is \[4, 4\]"),
        ({}, {"blk.1.ffn_up.weight": None}, "lacks the tensor blk.1.ffn_up.weight"),
        ({}, {"output_norm.weight": np.ones(31, "f4")}, r"output_norm.weight has the shape \[31\]"),
        ({}, {"blk.0.attn_q_norm.weight": np.ones(8, "f4")}, "no use for: blk.0.attn_q_norm"),
        ({}, {"rope_freqs.weight": np.ones(3, "f4")}, "a list of 4 numbers"),
        ({}, {"rope_freqs.weight": np.zeros(4, "f4")}, "positive numbers"),
        ({}, {"output_norm.weight": np.ones(32, "i1")}, "the type I8, of the tensor output_norm"),
    ],
)
def test_contradictions_are_named(keys, tensors, message, path):
    with pytest.raises(ValueError, match=message):
        models.load(converted(tiny_models.llama()).update(keys, tensors).save(path))


def test_sampling_keys_are_the_models_defaults(path, tmp_path):
    checkpoint = tiny_models.llama(top_k=3, top_p=0.9, repetition_penalty=1.3)
    keys = {"top_k": 3, "top_p": 0.9, "penalty_repeat": 1.3}
    file = converted(checkpoint)
    without = models.load(file.save(path))
    file.update({f"general.sampling.{key}": value for key, value in keys.items()}).save(path)
    loaded = models.load(path), models.load(checkpoint.save(tmp_path)), without
    tokens, expected, other = (each.generate([PROMPT], temperature=2, seed=1) for each in loaded)
    assert tokens == expected != other


@pytest.mark.parametrize("make", [tiny_models.llama, tiny_models.gpt2, tiny_models.bert])
def test_context_length_can_only_be_lowered(make, tmp_path):
    make().save(tmp_path)
    assert models.load(tmp_path, context_length=30).context_length == 30
    with pytest.raises(ValueError, match=r"context_length is 701, but .* at most [27]00 tokens"):
        models.load(tmp_path, context_length=701)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_only_on_a_terminal(is_terminal, path, tmp_path, monkeypatch):
    checkpoint = tiny_models.llama()
    for name in (converted(checkpoint).save(path), checkpoint.save(tmp_path)):
        stream = io.StringIO()
        stream.isatty = lambda: is_terminal
        monkeypatch.setattr(sys, "stderr", stream)
        models.load(name)
        assert "Loading" in stream.getvalue() if is_terminal else not stream.getvalue()
