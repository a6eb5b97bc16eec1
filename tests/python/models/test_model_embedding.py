"""`model.embed`, and what it reads from the files of sentence-transformers."""

import json
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import tiny_models
from numpy_models import bert_hidden_states

from infini import models, ops

_random = np.random.default_rng(0)
TOKEN_LISTS = [_random.integers(256, size=n).tolist() for n in (5, 1, 130, 700, 16, 2, 49, 300)]
NO_MEAN = {"pooling_mode_mean_tokens": False}


@pytest.fixture
def model(tmp_path):
    return models.load(tiny_models.save_sentence_model(tmp_path))


def batcher_counts(model):
    return model._backbone.batcher()[0].statistics()


def assert_close(vectors, expected):
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, expected, rtol=0, atol=2e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_a_plain_bert_gives_the_mean_of_float64(dtype, tmp_path):
    checkpoint = tiny_models.bert(dtype)
    expected = [bert_hidden_states(checkpoint, tokens).mean(0) for tokens in TOKEN_LISTS]
    assert_close(models.load(checkpoint.save(tmp_path)).embed(TOKEN_LISTS), expected)


@pytest.mark.parametrize("mode", ["cls", "mean"])
def test_lengths_in_one_bucket_share_an_exec(mode, tmp_path):
    folder = tiny_models.save_sentence_model(tmp_path, ["Pooling"], {"pooling_mode": mode})
    model = models.load(folder)
    for length in (49, 50, 54):
        model.embed([[1] * length])
    assert batcher_counts(model)["cache_misses"] == 1


@pytest.mark.parametrize("modules", [["Pooling"], ["Pooling", "Normalize"]], ids="+".join)
@pytest.mark.parametrize(
    ("pooling", "rows"),
    [
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}, slice(None)),
        (NO_MEAN | {"pooling_mode_cls_token": True}, slice(1)),
        ({"pooling_mode": "cls"}, slice(1)),
    ],
)
def test_pooling_and_normalising_follow_the_files(modules, pooling, rows, tmp_path):
    model = models.load(tiny_models.save_sentence_model(tmp_path, modules, pooling))
    token_lists = [[3, 1, 4, 1], [5, 9], [2, 6, 5, 3, 5, 8]]
    expected = np.array(
        [bert_hidden_states(tiny_models.bert(), t)[rows].mean(0) for t in token_lists]
    )
    if "Normalize" in modules:
        expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert_close(model.embed(token_lists), expected)


def test_texts_are_lowered_and_cut_as_the_files_say(tmp_path):
    folder = tiny_models.save_sentence_model(tmp_path, max_seq_length=6, do_lower_case=True)
    model, four = models.load(folder), tiny_models.byte_tokenizer().encode(" abc").ids
    assert model.context_length == 6
    np.testing.assert_array_equal(
        model.embed([" ABcdefg", ""]), model.embed([[256, *four, 257], [256, 257]])
    )


@pytest.mark.parametrize(("limit", "expected"), [(9, 9), (10**30, 700)])
def test_the_tokenizers_limit_stands_in(limit, expected, tmp_path):
    tiny_models.save_sentence_model(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"model_max_length": limit}))
    assert len(models.load(tmp_path).encode("x" * 1000)) == expected


@pytest.mark.parametrize(("truncate_dim", "width"), [(5, 5), (99, 24)])
def test_truncate_dim_cuts_the_normalised_vector(truncate_dim, width, model, tmp_path):
    config = {"truncate_dim": truncate_dim}
    (tmp_path / "config_sentence_transformers.json").write_text(json.dumps(config))
    cut = models.load(tmp_path)
    assert cut.width == width
    np.testing.assert_array_equal(cut.embed(["a", "bc"]), model.embed(["a", "bc"])[:, :width])


def test_a_texts_bits_depend_on_nothing_else(model, set_threads):
    token_lists = TOKEN_LISTS + [[token, 1] for token in range(256)]
    set_threads(1)
    alone = np.concatenate([model.embed([tokens]) for tokens in token_lists])
    set_threads(3)
    assert np.isfinite(alone).all()
    np.testing.assert_array_equal(model.embed(token_lists), alone)
    np.testing.assert_array_equal(model.embed(reversed(token_lists)), alone[::-1])


def test_threads_share_a_model(model):
    texts = [f"text {number}" * number for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        vectors = list(pool.map(lambda text: model.embed([text])[0], texts))
    np.testing.assert_array_equal(vectors, model.embed(texts))


def test_the_texts_of_a_call_share_replays(model):
    model.embed([[token] for token in range(256)])
    assert max(batcher_counts(model)["batch_sizes"]) == 64


def test_an_old_pre_training_checkpoint_loads(tmp_path):
    checkpoint = tiny_models.bert()
    expected = models.load(checkpoint.save(tmp_path / "new")).embed(TOKEN_LISTS[:2])
    checkpoint.tensors = {
        f"bert.{name}".replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): value
        for name, value in checkpoint.tensors.items()
    }
    checkpoint.tensors["cls.predictions.bias"] = np.ones(258, np.float32)
    checkpoint.tensors["bert.embeddings.position_ids"] = np.arange(700)
    old = models.load(checkpoint.save(tmp_path / "old"))
    np.testing.assert_array_equal(old.embed(TOKEN_LISTS[:2]), expected)


@pytest.mark.parametrize(
    ("file", "content", "named"),
    [
        ("config.json", tiny_models.BERT | {"position_embedding_type": "relative_key"}, "relative"),
        ("config.json", tiny_models.BERT | {"is_decoder": True}, "is_decoder"),
        ("config.json", tiny_models.BERT | {"hidden_act": "relu"}, "relu"),
        (
            "modules.json",
            [{"type": "Transformer"}, {"type": "Pooling"}, {"type": "Dense"}],
            "Dense",
        ),
        ("1_Pooling/config.json", NO_MEAN | {"pooling_mode_max_tokens": True}, "by \\w+max_tokens"),
        ("1_Pooling/config.json", {"pooling_mode_cls_token": True}, "mean_tokens and"),
        ("config_sentence_transformers.json", {"default_prompt_name": "query"}, "default_prompt"),
        ("config_sentence_transformers.json", {"model_type": "SparseEncoder"}, "SparseEncoder"),
        (
            "modules.json",
            [{"type": "mine.Transformer"}, {"type": "sentence_transformers.models.Pooling"}],
            "mine.Transformer",
        ),
        ("sentence_bert_config.json", {"transformer_task": "fill-mask"}, "transformer_task"),
        ("sentence_bert_config.json", {"modality_config": {"message": {}}}, "modality_config"),
        ("sentence_bert_config.json", {"tokenizer_args": {"do_lower_case": 1}}, "tokenizer_args"),
        ("sentence_bert_config.json", {"processing_kwargs": {"text": {}}}, "processing_kwargs"),
        ("tokenizer_config.json", {"tokenizer_class": "RoFormerTokenizer"}, "RoFormer"),
        ("tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["a.B", None]}}, "auto_map"),
    ],
)
def test_other_options_are_refused_by_name(file, content, named, tmp_path):
    (tiny_models.save_sentence_model(tmp_path) / file).write_text(json.dumps(content))
    with pytest.raises(ops.NotSupportedError, match=named):
        models.load(tmp_path)


@pytest.mark.parametrize(
    ("texts", "kind", "message"),
    [
        ("text", TypeError, "list of texts"),
        ([[]], ValueError, "empty"),
        (["fine", [258]], ValueError, "258 is outside"),
        ([[1] * 701], ValueError, "701 token ids exceed.*700"),
        ([None], TypeError, "not NoneType"),
    ],
)
def test_bad_texts(texts, kind, message, model):
    with pytest.raises(kind, match=message):
        model.embed(texts)


def test_each_kind_of_model_refuses_the_others_work(model):
    assert model.embed([]).shape == (0, 24)
    with pytest.raises(ops.NotSupportedError, match="is an encoder"):
        model.generate(["text"])
    with pytest.raises(ops.NotSupportedError, match="is a decoder"):
        models.seeded_llama(tiny_models.LLAMA).embed([[1]])
