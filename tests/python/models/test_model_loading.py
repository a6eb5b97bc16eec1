"""What `load` accepts, and how it refuses the rest."""

import json
import subprocess
import sys

import huggingface_hub
import ml_dtypes
import numpy as np
import pytest
import tiny_models
from decoding import assert_same_bits, decode
from huggingface_hub import errors as hub_errors

from infini import models, ops

EMBEDDING = "model.embed_tokens.weight"


@pytest.fixture
def folder(tmp_path):
    return tiny_models.llama().save(tmp_path / "whole")


def test_shards_load_like_one_file(folder, tmp_path):
    sharded = tiny_models.llama().save(tmp_path / "sharded", shards=3)
    assert_same_bits(decode(models.load(str(sharded))), decode(models.load(folder)))


def test_a_prefix_and_stored_masks_change_nothing(tmp_path):
    checkpoint = tiny_models.gpt2()
    expected = decode(models.load(checkpoint.save(tmp_path / "bare")))
    checkpoint.tensors["h.0.attn.bias"] = np.ones((1, 1, 4, 4), bool)
    checkpoint.tensors = {f"transformer.{n}": t for n, t in checkpoint.tensors.items()}
    assert_same_bits(decode(models.load(checkpoint.save(tmp_path / "prefixed"))), expected)


@pytest.mark.parametrize("names", [["lm_head.weight"], ["lm_head.weight", EMBEDDING]])
def test_a_tied_weight_may_be_stored_under_either_name(names, tmp_path):
    checkpoint = tiny_models.llama(tie_word_embeddings=True)
    expected = decode(models.load(checkpoint.save(tmp_path / "usual")))
    checkpoint.tensors |= dict.fromkeys(names, checkpoint.tensors.pop(EMBEDDING))
    assert_same_bits(decode(models.load(checkpoint.save(tmp_path / "other"))), expected)


@pytest.mark.parametrize("tied", [False, True])
def test_step_weight_bytes_count_stored_dtypes_and_no_lookup_table(tied, tmp_path):
    checkpoint = tiny_models.llama(ml_dtypes.bfloat16, tie_word_embeddings=tied)
    read = [tensor for name, tensor in checkpoint.tensors.items() if tied or name != EMBEDDING]
    assert models.load(checkpoint.save(tmp_path)).step_weight_bytes == sum(t.nbytes for t in read)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(encoding, folder):
    (folder / "config.json").write_text(json.dumps(tiny_models.LLAMA), encoding)
    assert models.load(folder).context_length == 200


@pytest.mark.parametrize(
    ("base", "options", "named"),
    [
        (tiny_models.LLAMA, {"model_type": "gemma"}, "model_type = 'gemma'"),
        (tiny_models.LLAMA, {"architectures": ["LlamaForTokenClassification"]}, "ForToken"),
        (tiny_models.LLAMA, {"hidden_act": "relu"}, "hidden_act = 'relu'"),
        (tiny_models.LLAMA, {"rope_scaling": {"type": "dynamic", "factor": 2}}, "dynamic"),
        (tiny_models.LLAMA, {"rope_parameters": {"rope_type": "proportional"}}, "proportional"),
        (tiny_models.LLAMA, {"rope_parameters": {"mrope_section": [1]}}, "mrope_section"),
        (tiny_models.LLAMA, {"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary"),
        (tiny_models.LLAMA, {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        (tiny_models.LLAMA, {"rope_interleaved": True}, "rope_interleaved"),
        (tiny_models.LLAMA, {"sliding_window": 8}, "sliding_window"),
        (tiny_models.LLAMA, {"layer_types": ["linear_attention"] * 2}, "layer_types"),
        (tiny_models.LLAMA, {"quantization_config": {"bits": 4}}, "quantization_config"),
        (tiny_models.LLAMA, {"auto_map": {"AutoModel": "custom.Model"}}, "auto_map"),
        (tiny_models.LLAMA, {"is_causal": False}, "is_causal"),
        (tiny_models.GPT2, {"activation_function": "mish"}, "activation_function = 'mish'"),
        (tiny_models.LLAMA, {"attention_chunk_size": 8}, "attention_chunk_size"),
        (tiny_models.LLAMA, {"transformers_weights": "b.safetensors"}, "transformers_weights"),
        (tiny_models.LLAMA, {"configuration_files": ["config.5.json"]}, "configuration_files"),
        (tiny_models.GPT2, {"is_encoder_decoder": True}, "is_encoder_decoder"),
        (tiny_models.GPT2, {"sliding_window": 8}, "sliding_window"),
        (tiny_models.GPT2, {"num_beams": 4}, "num_beams"),
        (tiny_models.GPT2, {"add_cross_attention": True}, "add_cross_attention"),
    ],
)
def test_options_are_refused_by_name_before_weights_are_sought(base, options, named, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(base | options))
    with pytest.raises(ops.NotSupportedError, match=named):
        models.load(tmp_path)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("model_type", None),
        ("hidden_size", None),
        ("hidden_size", "32"),
        ("num_hidden_layers", 0),
        ("num_key_value_heads", 3),
        ("head_dim", 7),
        ("rms_norm_eps", None),
        ("rms_norm_eps", float("nan")),
        ("tie_word_embeddings", "false"),
        ("rope_scaling", "linear"),
        ("eos_token_id", "</s>"),
        ("repetition_penalty", 0),
    ],
)
def test_bad_values_name_their_file_and_key(key, value, folder):
    (folder / "config.json").write_text(json.dumps(tiny_models.LLAMA | {key: value}))
    with pytest.raises(ValueError, match=f"config.json: {key} .*must be"):
        models.load(folder)


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("model.norm.weight", None, "lacks the tensor norm.weight"),
        ("model.norm.weight", np.ones(31, "f4"), r"norm.weight has the shape \[31\].*\[32\]"),
        ("model.norm.weight", np.ones(32, "i1"), "norm.weight has the dtype I8"),
        ("norm.weight", np.ones(32, "f4"), "norm.weight twice"),
        ("model.layers.0.self_attn.q_norm.weight", np.ones(8, "f4"), "no use for: .*q_norm"),
        ("model.layers.0.mlp.up_proj.bias", np.ones(40, "f4"), "no use for: .*up_proj.bias"),
        ("\x1b[2J\n", np.ones(1, "f4"), r"no use for: \\x1b\[2J\\n$"),
        ("lm_head.weight", np.ones((256, 32), "f4"), "differs.*tie_word_embeddings"),
    ],
)
def test_bad_tensors_are_named(name, tensor, message, tmp_path):
    checkpoint = tiny_models.llama(tie_word_embeddings=True)
    checkpoint.tensors[name] = tensor
    if tensor is None:
        del checkpoint.tensors[name]
    with pytest.raises(ValueError, match=message):
        models.load(checkpoint.save(tmp_path))


@pytest.mark.parametrize(
    "file", ["config.json", "model.safetensors.index.json", "part-1.safetensors"]
)
def test_a_missing_file_is_named(file, tmp_path):
    (tiny_models.llama().save(tmp_path, shards=2) / file).unlink()
    with pytest.raises(FileNotFoundError, match=file):
        models.load(tmp_path)


@pytest.mark.parametrize(
    "file", ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"]
)
@pytest.mark.parametrize("content", [b"", b"[]", b'{"a": ', b"\xff\xc0 version 1"])
def test_a_broken_file_is_named(file, content, folder):
    (folder / file).write_bytes(content)
    with pytest.raises(ValueError, match=file):
        models.load(folder)


def test_a_key_with_control_characters_is_escaped(folder):
    config = tiny_models.LLAMA | {"rope_parameters": {"\x1b[2J": 1}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ops.NotSupportedError, match=r": \\x1b\[2J = 1"):
        models.load(folder)


def test_paths_that_are_no_folder(folder):
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        models.load(str(folder / "absent"))
    with pytest.raises(NotADirectoryError, match="give the folder"):
        models.load(folder / "model.safetensors")


def test_a_hub_name_fetches_files_of_one_revision(folder, monkeypatch):
    def download(name, file, revision):
        assert (name, revision) == ("someone/tiny", "v2")
        if not (folder / file).exists():
            raise hub_errors.EntryNotFoundError(file)
        return str(folder / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    model = models.load("someone/tiny", revision="v2")
    assert_same_bits(decode(model), decode(models.load(folder)))


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (hub_errors.RepositoryNotFoundError, "someone/tiny is neither a folder nor a model"),
        (hub_errors.GatedRepoError, "someone/tiny is gated"),
        (hub_errors.LocalEntryNotFoundError, "someone/tiny is not a folder.*neither cached"),
        (RuntimeError, "cannot download config.json of someone/tiny"),
    ],
)
def test_hub_failures_name_the_model(kind, message, monkeypatch):
    def download(*args, **kwargs):
        raise kind.__new__(kind)  # The constructors want an HTTP response.

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(OSError, match=message):
        models.load("someone/tiny")


@pytest.mark.parametrize("package", ["safetensors", "tokenizers", "huggingface_hub"])
def test_a_missing_package_names_the_extra(package, folder, monkeypatch):
    tiny_models.byte_tokenizer().save(str(folder / "tokenizer.json"))
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=rf"{package}.*infiniops\[models\]"):
        models.load("someone/tiny" if package == "huggingface_hub" else folder)


def test_a_fresh_process_loads_bfloat16_without_torch(tmp_path):
    script = (
        "import sys; from infini import models; models.load(sys.argv[1]).generate([[1]], 2);"
        "print(sorted({'torch', 'transformers', 'huggingface_hub'} & sys.modules.keys()))"
    )
    folder = tiny_models.llama(ml_dtypes.bfloat16).save(tmp_path)
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True) == "[]\n"
