"""A tiny tokenizer of each family, as older versions of transformers saved them."""

import json

import tiny_models
from tokenizers import Tokenizer, decoders, normalizers, pre_tokenizers, processors
from tokenizers.models import BPE, Unigram, WordPiece

LETTERS = "abcdefghijklmnopqrstuvwxyzABCé日本.'"


def word_piece(lowercase=False):
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*special, *LETTERS, "[", "]", *(f"##{letter}" for letter in LETTERS), "cab", "##ab"]
    tokenizer = Tokenizer(WordPiece(_numbered(pieces), unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.add_special_tokens(special)
    return tokenizer


def llama():
    """With byte fallback. It lacks those that UTF-8 seldom uses."""
    special = ["<unk>", "<s>", "</s>"]
    pieces = [*special, *(f"<0x{byte:02X}>" for byte in range(0xF1)), *"▁abc", "▁a", "ab", "▁▁"]
    merges = [("▁", "a"), ("a", "b"), ("▁", "▁")]
    tokenizer = Tokenizer(BPE(_numbered(pieces), merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    stages = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*stages, decoders.Strip(" ", left=1)])
    tokenizer.add_special_tokens(special)
    return tokenizer


def unigram():
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    pieces = [*special, "▁", *LETTERS, "▁a", "aaa", "ab", "bca", "日本", "本日本"]
    tokenizer = Tokenizer(Unigram([(piece, -1.0 - i / 99) for i, piece in enumerate(pieces)], 3))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    tokenizer.add_special_tokens(special)
    return tokenizer


def save(folder, tokenizer, **options):
    """Adds the tokenizer's two files to a model's folder."""
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(options))
    return folder


def save_encoder(folder, tokenizer, sentence_options=(), **options):
    tiny_models.save_sentence_model(folder, **dict(sentence_options))
    return save(folder, tokenizer, **options)


def _numbered(pieces):
    return {piece: index for index, piece in enumerate(pieces)}
