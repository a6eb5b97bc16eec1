"""The options in a model's files, beside transformers and sentence-transformers."""

import json

import numpy as np
import pytest
import tiny_models
import tiny_tokenizers
from decoding import PROMPT
from tiny_tokenizers import llama, save_encoder, unigram, word_piece

from infini import models

pytestmark = pytest.mark.reference

TEXTS = [
    " a cab ",
    "Cé CAB cab. 日本 ?",
    "a[SEP]b [sep] [MASK] <mask> c</s>a </s> a<s>b",
    "a  b ' c . <new>ab <NEW> b<|endoftext|>",
    "a b c d e f g h i j k l m n o p q r s t u v w x y z",
]
NEW_TOKEN = {"content": "<new>", "lstrip": True, "normalized": True, "special": False}
FOR_EVERY_CLASS = [
    {},
    {"split_special_tokens": True},
    {"additional_special_tokens": ["ab", "<new>"]},
    {"extra_special_tokens": {"image_token": "<new>"}},
    {"pad_token": {"__type": "AddedToken", "content": "<new>", "rstrip": True}},
    {"added_tokens_decoder": {"900": NEW_TOKEN}},
    {"add_bos_token": False, "add_eos_token": True},
    {"add_prefix_space": True},
    {"add_prefix_space": False},
    {"legacy": True},
    {"clean_up_tokenization_spaces": True},
]
FOR_WORD_PIECE = [
    {"do_lower_case": False},
    {"do_lower_case": False, "strip_accents": True},
    {"strip_accents": False, "tokenize_chinese_chars": False},
    {"unk_token": "[MASK]", "cls_token": "[PAD]"},
]


@pytest.mark.parametrize(
    ("model_type", "name", "make"),
    [
        ("bert", None, word_piece),
        ("bert", "DistilBertTokenizerFast", word_piece),
        ("bert", "PreTrainedTokenizerFast", word_piece),
        ("gpt2", "BertTokenizer", word_piece),
        ("bert", "XLMRobertaTokenizer", unigram),
        ("gpt2", None, tiny_models.byte_tokenizer),
        ("llama", "GPT2Tokenizer", tiny_models.byte_tokenizer),
        ("llama", "LlamaTokenizer", tiny_models.byte_tokenizer),
        ("llama", "LlamaTokenizer", llama),
        ("llama", None, llama),
        ("mistral", "LlamaTokenizer", llama),
    ],
)
def test_tokenizer_options(model_type, name, make, tmp_path):
    from transformers import AutoTokenizer

    checkpoint = {"bert": tiny_models.bert, "gpt2": tiny_models.gpt2}.get(
        model_type, tiny_models.llama
    )
    checkpoint(model_type=model_type).save(tmp_path)
    for options in FOR_EVERY_CLASS + (FOR_WORD_PIECE if make is word_piece else []):
        tiny_tokenizers.save(tmp_path, make(), tokenizer_class=name, **options)
        model, reference = models.load(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
        for text in TEXTS:
            # transformers gives a class's default tokens new ids, which no model has.
            if make is tiny_models.byte_tokenizer and ("<|" in text or "<new>" in str(options)):
                continue
            tokens = reference.encode(text)
            assert model.encode(text) == tokens, (options, text)
            expected = reference.decode(tokens, skip_special_tokens=True)
            assert model.decode(tokens) == expected, (options, text)


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"config_sentence_transformers.json": {"truncate_dim": 7}},
        {"tokenizer_config.json": {"truncation_side": "left", "model_max_length": 9}},
        {"tokenizer_config.json": {"do_lower_case": False, "strip_accents": True}},
        {
            "tokenizer_config.json": {"do_lower_case": False},
            "sentence_bert_config.json": {"do_lower_case": True, "max_seq_length": 16},
        },
        {"1_Pooling/config.json": {"word_embedding_dimension": 24, "pooling_mode": "cls"}},
        {"special_tokens_map.json": {"unk_token": "[MASK]", "pad_token": {"content": "c"}}},
        {"special_tokens_map.json": {"additional_special_tokens": ["cab"]}},
        {"added_tokens.json": {"<new>": 900}},
        {
            "tokenizer.json": json.loads(unigram().to_str()),
            "tokenizer_config.json": {"tokenizer_class": "TokenizersBackend", "pad_token": "<pad>"},
        },
    ],
)
def test_files_that_sentence_transformers_reads_and_saves(files, tmp_path):
    from sentence_transformers import SentenceTransformer

    folder = save_encoder(tmp_path / "written", word_piece())
    modules = json.loads((folder / "modules.json").read_text())
    defaults = {
        "modules.json": [module | {"name": str(i)} for i, module in enumerate(modules)],
        "1_Pooling/config.json": {"word_embedding_dimension": 24},
    }
    for name, content in (defaults | files).items():
        (folder / name).write_text(json.dumps(content))
    SentenceTransformer(str(folder)).save(str(tmp_path / "saved"), create_model_card=False)
    for each in (folder, tmp_path / "saved"):
        expected = SentenceTransformer(str(each)).encode(TEXTS)
        np.testing.assert_allclose(models.load(each).embed(TEXTS), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"])
def test_published_encoders(name):
    from sentence_transformers import SentenceTransformer

    texts = [
        *TEXTS,
        "Far too long, and so cut. " * 5000,
        "x" * 50000 + " and a tail",
        "日本語" * 9000,
    ]
    expected = SentenceTransformer(name).encode(texts)
    np.testing.assert_allclose(models.load(name).embed(texts), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("config", "generation_config"),
    [
        ({}, {"repetition_penalty": 1.3, "do_sample": True, "top_k": 20}),
        ({"repetition_penalty": 1.3}, None),
        ({"repetition_penalty": 1.3}, {}),
        ({"eos_token_id": list(range(128))}, {"eos_token_id": 255}),
        (
            {
                "original_max_position_embeddings": 16,
                "rope_scaling": {
                    "rope_type": "llama3",
                    "factor": 8.0,
                    "low_freq_factor": 1.0,
                    "high_freq_factor": 4.0,
                    "original_max_position_embeddings": 128,
                },
            },
            {},
        ),
    ],
)
def test_generate_equals_greedy_generate(config, generation_config, tmp_path):
    import torch
    from transformers import AutoModelForCausalLM

    tiny_models.llama(**config).save(tmp_path)
    if generation_config is not None:
        (tmp_path / "generation_config.json").write_text(json.dumps(generation_config))
    reference, prompt = AutoModelForCausalLM.from_pretrained(tmp_path), torch.tensor([PROMPT])
    expected = reference.generate(
        prompt, attention_mask=torch.ones_like(prompt), do_sample=False, max_new_tokens=60
    )
    assert models.load(tmp_path).generate([PROMPT], 60) == expected[:, len(PROMPT) :].tolist()


def test_sampling_draws_from_the_distribution_of_generate(tmp_path):
    import torch
    from transformers import AutoModelForCausalLM

    options = {"do_sample": True, "repetition_penalty": 0.5, "temperature": 2.0, "top_p": 0.7}
    (tiny_models.llama().save(tmp_path) / "generation_config.json").write_text(json.dumps(options))
    reference, prompt = AutoModelForCausalLM.from_pretrained(tmp_path), torch.tensor([PROMPT])
    output = reference.generate(
        prompt, top_k=12, max_new_tokens=1, output_scores=True, return_dict_in_generate=True
    )
    expected, draws = output.scores[0][0].softmax(-1).numpy(), 2000
    tokens = models.load(tmp_path).generate([PROMPT] * draws, 1, top_k=12, seed=range(draws))
    shares = np.bincount(np.ravel(tokens), minlength=len(expected)) / draws
    np.testing.assert_array_equal(shares > 0, expected > 0)
    np.testing.assert_allclose(shares, expected, rtol=0, atol=0.04)  # Over 3.5 standard deviations.
