"""The options of `tokenizer_config.json`, streamed text, and texts far longer than the context."""

import numpy as np
import pytest
import tiny_models
import tiny_tokenizers
from tiny_tokenizers import llama, save_encoder, unigram, word_piece
from tokenizers import normalizers, pre_tokenizers

from infini import models
from infini.models.loading._long_text import Pretruncator

AS_SAVED = {"tokenizer_class": "PreTrainedTokenizerFast"}
LLAMA = {"tokenizer_class": "LlamaTokenizer"}
BAD = "\N{REPLACEMENT CHARACTER}"


def spelled(model, tokenizer, text):
    return " ".join(tokenizer.id_to_token(token) for token in model.encode(text))


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ({}, "Cé [SEP]", "c ##e [SEP]"),
        ({"do_lower_case": False}, "Cé", "C ##é"),
        ({"do_lower_case": True, "strip_accents": False}, "Cé", "c ##é"),
        ({"do_lower_case": False, "strip_accents": True}, "Cé", "C ##e"),
        ({"do_lower_case": True} | AS_SAVED, "Cé", "C ##é"),
        ({}, "日本", "日 本"),
        ({"tokenize_chinese_chars": False}, "日本", "日 ##本"),
        ({"split_special_tokens": True}, "[SEP]", "[ s ##e ##p ]"),
        ({"additional_special_tokens": ["cab"]}, "acab", "a cab"),
        ({"unk_token": "[MASK]"}, "?", "[MASK]"),
        ({"model_max_length": 4}, "a b c", "a b"),
        ({"max_len": 4, "truncation_side": "left"}, "a b c", "b c"),
    ],
)
def test_bert_options(options, text, expected, tmp_path):
    model = models.load(save_encoder(tmp_path, word_piece(), **options))
    assert spelled(model, word_piece(), text) == f"[CLS] {expected} [SEP]"


def test_lower_casing_by_sentence_transformers_spares_special_tokens(tmp_path):
    folder = save_encoder(tmp_path, word_piece(), {"do_lower_case": True}, do_lower_case=False)
    assert spelled(models.load(folder), word_piece(), "Cé [SEP]") == "[CLS] c ##é [SEP] [SEP]"


@pytest.mark.parametrize(
    ("options", "expected"), [({}, "a cab [MASK]"), ({"added_tokens_decoder": {}}, "[UNK]")]
)
def test_the_token_files_of_older_versions(options, expected, tmp_path):
    folder, tokenizer = save_encoder(tmp_path, word_piece(), **options), word_piece()
    (folder / "special_tokens_map.json").write_text('{"unk_token": {"content": "[MASK]"}}')
    (folder / "added_tokens.json").write_text(f'{{"cab": {tokenizer.token_to_id("cab")}}}')
    assert spelled(models.load(folder), tokenizer, "acabß") == f"[CLS] {expected} [SEP]"


def test_the_side_saved_in_tokenizer_json_stands_in(tmp_path):
    tokenizer = word_piece()
    tokenizer.enable_truncation(99, direction="left")
    model = models.load(save_encoder(tmp_path, tokenizer, model_max_length=3))
    assert spelled(model, tokenizer, "a b c") == "[CLS] c [SEP]"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (LLAMA, "<s> ▁a </s> a"),
        (LLAMA | {"legacy": True}, "<s> ▁a </s> ▁a"),
        (LLAMA | {"add_prefix_space": False}, "<s> a </s> a"),
        (AS_SAVED | {"add_prefix_space": False}, "<s> ▁a </s> ▁a"),
    ],
)
def test_llama_options(options, expected, tmp_path):
    folder = tiny_tokenizers.save(tiny_models.llama().save(tmp_path), llama(), **options)
    assert spelled(models.load(folder), llama(), "a</s>a") == expected


def test_a_silent_config_adds_no_space_that_the_file_lacks(tmp_path):
    tokenizer = llama()
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    folder = tiny_tokenizers.save(tiny_models.llama().save(tmp_path), tokenizer, **LLAMA)
    assert spelled(models.load(folder), tokenizer, "a a") == "<s> a ▁a"


def test_a_stage_that_the_class_lacks_stays(tmp_path):
    tokenizer = tiny_models.byte_tokenizer()
    stages = [pre_tokenizers.Split("-", "removed"), tokenizer.pre_tokenizer]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(stages)
    folder = tiny_tokenizers.save(
        tiny_models.gpt2().save(tmp_path), tokenizer, add_prefix_space=True
    )
    assert models.load(folder).encode("a-b") == tokenizer.encode(" a b").ids


def test_gpt2_adds_a_prefix_space_if_told(tmp_path):
    tokenizer, folder = tiny_models.byte_tokenizer(), tiny_models.gpt2().save(tmp_path)
    model = models.load(tiny_tokenizers.save(folder, tokenizer, add_prefix_space=True))
    assert model.encode("a") == tokenizer.encode(" a").ids


@pytest.mark.parametrize(
    ("prompt", "new", "expected"),
    [
        ("日本語", ["<0x80>"], BAD),
        ("日本語", ["<0x80>", "▁a"], f"{BAD} a"),
        (BAD, ["<0x80>"], BAD),
        ("a", ["<0xC3>", "<0xA9>", "<0xC3>"], f"é{BAD}"),
        ("é", ["<0x20>", "<0xC3>", "<0xA9>", "▁a"], " é a"),
    ],
)
def test_a_stray_byte_corrupts_only_itself(prompt, new, expected, tmp_path):
    tokens = llama().encode(prompt).ids + list(map(llama().token_to_id, new))
    model = models.load(tiny_models.save_reciter(tmp_path, llama(), tokens))
    assert model.generate([prompt], len(new)) == [expected]


@pytest.mark.parametrize(("cleans_up", "expected"), [(False, " b ' c ."), (True, " b'c.")])
def test_spaces_are_cleaned_up_across_pieces(cleans_up, expected, tmp_path):
    tokenizer = unigram()
    tokenizer.post_processor = None
    tokens = tokenizer.encode("a b ' c .").ids
    tiny_models.save_reciter(tmp_path, tokenizer, tokens)
    tiny_tokenizers.save(tmp_path, tokenizer, clean_up_tokenization_spaces=cleans_up, **AS_SAVED)
    model = models.load(tmp_path)
    assert "".join(model.stream("a", len(tokens) - 1)) == expected
    assert model.decode(tokens) == f"a{expected}"


def long_texts():
    """Texts of some 30,000 characters, made to hide where their tokens end."""
    random = np.random.default_rng(0)
    yield "abc cab " * 4000
    yield "".join(random.choice(list("abc日本"), 30000))
    yield "b" + "a" * 30000 + " c d"
    yield "a" + " " * 30000 + "b c"
    yield "a" + "\x01" * 15000 + " " + "\x01" * 15000 + "b"
    yield "ab" * 20 + "\x01" * 15000 + "c" + "\x01" * 15000 + "?"
    runs = ["a", "b ", " ", "\x01", "?", "日本", "[SEP]", "</s>", "e\u0301", "abc"]
    for _ in range(12):
        yield "".join(
            random.choice(runs) * int(random.choice([1, 2, 5, 2100, 4000])) for _ in range(9)
        )


@pytest.mark.parametrize("make", [word_piece, unigram, llama, tiny_models.byte_tokenizer])
@pytest.mark.parametrize("side", ["right", "left"])
def test_a_long_text_has_the_tokens_of_the_whole(make, side, tmp_path):
    options = AS_SAVED | {"model_max_length": 12, "truncation_side": side}
    model, whole = models.load(save_encoder(tmp_path, make(), **options)), make()
    whole.enable_truncation(12, direction=side)
    for text in long_texts():
        assert model.encode(text) == whole.encode(text).ids


@pytest.fixture
def tokenized(monkeypatch):
    """The length of each text that is tokenized on the way to a cut."""
    lengths, shorten, tokenize = [], Pretruncator.shorten, Pretruncator._tokenize

    def noted(text):
        lengths.append(len(text))
        return text

    monkeypatch.setattr(Pretruncator, "shorten", lambda *arguments: noted(shorten(*arguments)))
    monkeypatch.setattr(Pretruncator, "_tokenize", lambda self, text: tokenize(self, noted(text)))
    return lengths


@pytest.mark.parametrize(("make", "unit"), [(word_piece, "a cab "), (unigram, "日本abc")])
def test_only_the_start_of_a_huge_text_is_tokenized(make, unit, tmp_path, tokenized):
    model = models.load(save_encoder(tmp_path, make(), **AS_SAVED))
    np.testing.assert_array_equal(model.embed([unit * 2_000_000]), model.embed([unit * 700]))
    assert sum(tokenized) < 30_000


@pytest.mark.parametrize(("repeated", "expected"), [("a", "b [UNK] c"), (" ", "b c")])
def test_a_huge_stretch_of_one_token_or_none_is_read_in_pieces(
    repeated, expected, tmp_path, tokenized
):
    model = models.load(save_encoder(tmp_path, word_piece()))
    assert spelled(model, word_piece(), f"b {repeated * 500_000} c") == f"[CLS] {expected} [SEP]"
    assert max(tokenized) < 100_000


def test_a_huge_word_that_cannot_be_cut_is_refused(tmp_path):
    """How it splits into "aaa" and "a" depends on its whole length."""
    model = models.load(save_encoder(tmp_path, unigram(), **AS_SAVED))
    with pytest.raises(ValueError, match="a word of more than 65,536 tokens"):
        model.embed(["a" * 10_000_000])


def test_a_huge_prompt_is_refused_after_its_start(tmp_path, tokenized):
    model = models.load(tiny_tokenizers.save(tiny_models.llama().save(tmp_path), llama()))
    with pytest.raises(ValueError, match=r"1224 or more tokens .* context of 200"):
        model.generate(["abc " * 2_500_000])
    assert sum(tokenized) < 30_000
