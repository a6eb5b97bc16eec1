"""Tokenizers from a GGUF file's keys, beside those that the files were made from."""

import io
import json

import gguf
import gguf_files
import pytest
import tiny_models
import tiny_tokenizers
from tokenizers import Regex, Tokenizer, decoders, normalizers, pre_tokenizers, trainers
from tokenizers.models import BPE

from infini import models

Type = gguf.TokenType
TEXTS = [
    "I'M sure it's 1234567 cabs,   and  42 more!!\r\n\r\n  don't\tyou? ",
    " aab  ab Café cafe\u0301 日本 🙂 camelCase a/b\n",
    "def f(x):\n        return x  # 1 + 20",
    "  ",
    "",
]


def loaded(folder, keys, vocab_size=256):
    checkpoint = tiny_models.llama(num_hidden_layers=1, tie_word_embeddings=True)
    checkpoint.tensors["model.embed_tokens.weight"].resize((vocab_size, 32), refcheck=False)
    return models.load(gguf_files.converted(checkpoint).update(keys).save(folder / "a.gguf"))


def listed(tokenizer):
    """Its tokens and their types."""
    added = tokenizer.get_added_tokens_decoder()
    kinds = {i: Type.CONTROL if each.special else Type.USER_DEFINED for i, each in added.items()}
    ids = range(tokenizer.get_vocab_size())
    return list(map(tokenizer.id_to_token, ids)), [int(kinds.get(i, Type.NORMAL)) for i in ids]


def assert_same(model, original, texts):
    for text in texts:
        ids = original.encode(text).ids
        assert model.encode(text) == ids
        assert model.decode(ids) == original.decode(ids)


@pytest.mark.parametrize(
    "pre", ["gpt-2", "smollm", pytest.param("qwen2", marks=pytest.mark.reference)]
)
def test_byte_level_bpe(pre, tmp_path):
    original = Tokenizer(BPE())
    stages = [pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=pre != "qwen2")]
    if pre == "smollm":
        stages.insert(0, pre_tokenizers.Digits(individual_digits=True))
    elif pre == "qwen2":
        from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

        stages.insert(0, pre_tokenizers.Split(Regex(PRETOKENIZE_REGEX), "isolated"))
        original.normalizer = normalizers.NFC()
    # Trained on whole texts, so that merges cross any wrong boundary.
    original.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=330, initial_alphabet=alphabet, show_progress=False)
    original.train_from_iterator(TEXTS, trainer)
    original.pre_tokenizer, original.decoder = pre_tokenizers.Sequence(stages), decoders.ByteLevel()
    original.add_special_tokens(["<|im_end|>"])
    original.add_tokens(["<think>"])
    tokens, types = listed(original)
    merges = [" ".join(pair) for pair in json.loads(original.to_str())["model"]["merges"]]
    keys = gguf_files.tokenizer_keys(
        "gpt2", [*tokens, "[PAD332]"], token_type=[*types, 5], merges=merges, pre=pre
    )
    model = loaded(tmp_path, keys, vocab_size=340)
    assert_same(model, original, [*TEXTS, "a<|im_end|> b <think>\n", "[PAD332]"])
    assert model.decode([332, 339]) == ""


@pytest.mark.reference
@pytest.mark.parametrize("adds_space", [True, False])
def test_sentence_piece(adds_space, tmp_path):
    import sentencepiece

    saved = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*TEXTS[::2], *json.__doc__.splitlines()]),
        model_writer=saved,
        model_type="bpe",
        vocab_size=500,
        byte_fallback=True,
        add_dummy_prefix=adds_space,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    original = sentencepiece.SentencePieceProcessor(model_proto=saved.getvalue())
    keys = gguf_files.tokenizer_keys(
        "llama",
        [original.id_to_piece(i) for i in range(500)],
        scores=[original.get_score(i) for i in range(500)],
        token_type=[2, 3, 3, *[6] * 256, *[1] * 241],
        add_space_prefix=adds_space,
    )
    model = loaded(tmp_path, keys, vocab_size=500)
    for text in [*TEXTS, json.__doc__]:
        assert model.encode(text) == original.encode(text, add_bos=True)
        assert model.decode(model.encode(text)) == text


@pytest.mark.parametrize("scheme", [None, "first", "always"])
def test_sentence_piece_without_scores_and_around_special_tokens(scheme, tmp_path):
    original = tiny_tokenizers.llama()
    if scheme:
        original.normalizer = normalizers.Sequence([])
        original.pre_tokenizer = pre_tokenizers.Metaspace("▁", scheme, split=False)
    tokens, types = listed(original)
    keys = gguf_files.tokenizer_keys("llama", tokens, token_type=types, scores=[-1e3] * len(types))
    model = loaded(tmp_path, keys | {"tokenizer.ggml.metaspace.prepend_scheme": scheme})
    assert_same(model, original, [*TEXTS, "ab</s>ab <s> ab"])


def test_without_scores_runs_of_spaces_merge_last(tmp_path):
    tokens = ["<unk>", "<s>", "</s>", "▁▁", "▁b", "▁", "a", "b"]
    keys = gguf_files.tokenizer_keys("llama", tokens, scores=[-1e3] * 8)
    assert [tokens[id] for id in loaded(tmp_path, keys).encode("a  b")[2:]] == ["a", "▁", "▁b"]


def test_gemma_as_google_converts_it(tmp_path):
    tokens = ["<unk>", "<s>", "</s>", "<start_of_turn>", "▁", "a", "[PAD]"]
    keys = gguf_files.tokenizer_keys(
        "llama", tokens, token_type=[2, 3, 3, 1, 1, 1, 5], scores=[0.0] * 7, padding_token_id=6
    )
    keys |= {".mm.tokens_per_image": 256, ".vision.block_count": 27}
    keys["tokenizer.ggml.seperator_token_id"] = -1
    file = gguf_files.converted(tiny_models.gemma3()).update(keys).save(tmp_path / "a.gguf")
    assert models.load(file).encode("<start_of_turn>a") == [1, 3, 5]


@pytest.mark.parametrize("lowercase", [None, False])
def test_word_piece(lowercase, tmp_path):
    original = tiny_tokenizers.word_piece(lowercase is None)
    tokens, types = listed(original)
    marked = [*tokens[:5], *(t[2:] if t.startswith("##") else f"▁{t}" for t in tokens[5:])]
    roles = {"unknown_token_id": 1, "bos_token_id": 2, "seperator_token_id": 3}
    keys = gguf_files.tokenizer_keys("bert", marked, token_type=types, **roles)
    keys["tokenizer.ggml.normalizer.lowercase"] = lowercase
    assert_same(loaded(tmp_path, keys), original, [*TEXTS, "cab [MASK] aab"])


def test_end_tokens_and_what_a_template_needs(tmp_path):
    tokens = ["<unk>", "<s>", "</s>", "<turn>", "<call>", "<end_of_turn>", "<|im_end|>", "<pad>"]
    keys = gguf_files.tokenizer_keys(
        "llama", tokens, token_type=[2, 3, 3, 3, 3, 3, 1, 3], scores=[0.0] * 8, add_eos_token=True
    )
    for role, token in {"bos": 1, "eos": 2, "eot": 3, "eom": 4, "padding": 7}.items():
        keys[f"tokenizer.ggml.{role}_token_id"] = token
    keys |= {"tokenizer.chat_template": "usual", "tokenizer.chat_template.tool_use": "tools"}
    model = loaded(tmp_path, keys | {"tokenizer.ggml.eos_token_ids": [0, 2]})
    assert model.eos_token_ids == {0, 2, 3, 4, 5, 6}
    assert model.encode("<|im_end|>") == [1, 6, 2]  # Though its type says that it is ordinary.
    assert model.encode("<turn>") == [1, 3, 2]
    tokenizer = model._tokenizer
    assert (tokenizer.chat_template, tokenizer.chat_templates) == ("usual", {"tool_use": "tools"})
    assert tokenizer.special_tokens == {
        "bos_token": "<s>",
        "eos_token": "</s>",
        "pad_token": "<pad>",
    }


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pre": None}, "pre is missing"),
        ({"merges": ["b a"]}, "merges has 'b a'"),
        ({"tokens": ["a", "b", "ab", "a"]}, "tokens has 'a' twice"),
        ({"tokens": ["a"] * 257}, r"\.\.\., but must be 1 to 256 tokens"),
        ({"token_type": [1]}, "token_type .* a list of 3 numbers"),
        ({"eos_token_id": 3}, "eos_token_id is 3, but must be at most 2"),
        ({"add_bos_token": True}, "bos_token_id is missing"),
    ],
)
def test_a_broken_vocabulary_is_named(changes, message, tmp_path):
    options = {"tokens": ["a", "b", "ab"], "pre": "gpt-2", "merges": ["a b"]} | changes
    with pytest.raises(ValueError, match=message):
        loaded(tmp_path, gguf_files.tokenizer_keys("gpt2", **options))
