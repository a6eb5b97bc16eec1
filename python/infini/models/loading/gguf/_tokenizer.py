"""Building a tokenizer of the `tokenizers` package from a GGUF file's keys."""

import math
from typing import Any

from infini.models.loading._config import Config
from infini.models.loading._extra import require
from infini.models.loading._tokenizer import Tokenizer
from infini.models.loading.gguf._splitting import SPLITTINGS
from infini.models.loading.gguf._vocabulary import PREFIX, TokenType, Vocabulary

_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"  # As SentencePiece writes it.
_TEMPLATE = "tokenizer.chat_template"
_MAX_PIECE_LENGTH = 512  # SentencePiece's own limit. Finding a piece's merges is quadratic in it.
_ROLES = {
    "bos": "bos_token",
    "eos": "eos_token",
    "unknown": "unk_token",
    "seperator": "sep_token",  # Sic.
    "padding": "pad_token",
    "cls": "cls_token",
    "mask": "mask_token",
}
_KNOWN_KEYS = (
    "add_bos_token",
    "add_eos_token",
    "add_sep_token",
    "add_space_prefix",
    "clean_spaces",
    "eos_token_ids",
    "merges",
    "metaspace.prepend_scheme",
    "model",
    "normalizer.lowercase",
    "normalizer.nfc",
    "normalizer.strip_accents",
    "pre",
    "scores",
    "token_type",
    "token_type_count",
    "tokens",
)
# In Phi-3's own files, every other added token swallows the whitespace after it.
_PHI3_KEEPS_SPACES = ("<unk>", "<s>", "<|endoftext|>")


def read_vocabulary(keys: Config, rows: int) -> Vocabulary | None:
    if keys.get(PREFIX + "model", "none") in ("none", "no_vocab"):
        return None
    keys.choice(PREFIX + "model", _BACKENDS)
    for key in keys:
        is_known = key.removeprefix(PREFIX) in _KNOWN_KEYS or key.endswith("_token_id")
        if key.startswith(PREFIX) and not is_known:
            keys.allow_only(key, False, [])
    return Vocabulary(keys, rows)


def build_tokenizer(vocabulary: Vocabulary) -> Tokenizer:
    keys = vocabulary.keys
    backend = keys.choice(PREFIX + "model", _BACKENDS)(require("tokenizers"), vocabulary)
    templates = {"default": keys.text(_TEMPLATE)} if _TEMPLATE in keys else {}
    for key in keys:
        if key.startswith(f"{_TEMPLATE}."):
            templates[key.removeprefix(f"{_TEMPLATE}.")] = keys.text(key)
    roles = {name: vocabulary.role(role) for role, name in _ROLES.items()}
    is_word_piece = keys.get(PREFIX + "model") == "bert"  # Cleaning up corrupts the others' text.
    return Tokenizer(
        backend,
        cleans_up=is_word_piece and keys.flag(PREFIX + "clean_spaces", False),
        chat_templates=templates,
        special_tokens={
            name: backend.id_to_token(token) for name, token in roles.items() if token is not None
        },
    )


def _byte_level_bpe(tokenizers: Any, vocabulary: Vocabulary) -> Any:
    keys = vocabulary.keys
    if PREFIX + "pre" not in keys:
        raise ValueError(
            f"{keys.source}: {PREFIX}pre is missing, so it is not known how to split a text;"
            " convert the model again, with a newer converter"
        )
    splitting = keys.choice(PREFIX + "pre", SPLITTINGS)
    keys.allow_only(PREFIX + "add_space_prefix", False)
    ids = vocabulary.numbered(vocabulary.tokens)
    merges = []
    for merge in keys.list_of(PREFIX + "merges", str):
        left, _, right = merge.partition(" ")
        if not (left in ids and right in ids and left + right in ids):
            raise ValueError(f"{keys.source}: {PREFIX}merges has {merge!r}, which is of no tokens")
        merges.append((left, right))
    model = tokenizers.models.BPE(ids, merges, ignore_merges=splitting.whole_words)
    backend, stages = tokenizers.Tokenizer(model), tokenizers.pre_tokenizers
    backend.normalizer = tokenizers.normalizers.Sequence(
        _normalizers(tokenizers, keys, splitting.nfc)
    )
    splits = [stages.Split(tokenizers.Regex(each), "isolated") for each in splitting.patterns]
    to_bytes = stages.ByteLevel(add_prefix_space=False, use_regex=False)
    backend.pre_tokenizer = stages.Sequence([*splits, to_bytes])
    backend.decoder = tokenizers.decoders.ByteLevel()
    _add_tokens(tokenizers, backend, vocabulary)
    _add_bos_and_eos(tokenizers, backend, vocabulary, splitting.adds_bos, None, None)
    return backend


def _sentence_piece(tokenizers: Any, vocabulary: Vocabulary) -> Any:
    keys, normalizers, decoders = vocabulary.keys, tokenizers.normalizers, tokenizers.decoders
    model = tokenizers.models.BPE(
        vocabulary.numbered(vocabulary.tokens),
        _merges_from_scores(vocabulary),
        unk_token=vocabulary.tokens[vocabulary.required_role("unknown", 0)],
        fuse_unk=True,
        byte_fallback=True,
    )
    backend, stages = tokenizers.Tokenizer(model), _normalizers(tokenizers, keys, nfc=False)
    architecture = keys.get("general.architecture")
    adds_space = keys.flag(PREFIX + "add_space_prefix", architecture != "gemma3")
    if adds_space and (scheme_key := PREFIX + "metaspace.prepend_scheme") in keys:
        keys.allow_only(scheme_key, "first", "always", "never")
        adds_space = keys.get(scheme_key) != "never"
        backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(
            _SPACE, keys.get(scheme_key), split=False
        )
    else:  # As SentencePiece does, for each stretch of text between special tokens.
        stages += [normalizers.Prepend(_SPACE)] if adds_space else []
        stages.append(normalizers.Replace(" ", _SPACE))
    backend.normalizer = normalizers.Sequence(stages)
    to_text = [decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse()]
    backend.decoder = decoders.Sequence([*to_text, decoders.Strip(" ", left=int(adds_space))])
    _add_tokens(tokenizers, backend, vocabulary, is_phi3=architecture == "phi3")
    _add_bos_and_eos(tokenizers, backend, vocabulary, True, 1, 2)
    return backend


def _word_piece(tokenizers: Any, vocabulary: Vocabulary) -> Any:
    def original(text: str, kind: int) -> str:
        """GGUF marks the start of a word, where WordPiece marks its other pieces."""
        if text.startswith(_SPACE):
            return text[1:]
        return "##" + text if kind == TokenType.NORMAL else text

    keys = vocabulary.keys
    texts = list(map(original, vocabulary.tokens, vocabulary.types))
    unknown = texts[vocabulary.required_role("unknown", 100)]
    model = tokenizers.models.WordPiece(vocabulary.numbered(texts), unk_token=unknown)
    backend = tokenizers.Tokenizer(model)
    lower_case = keys.flag(PREFIX + "normalizer.lowercase", True)
    backend.normalizer = tokenizers.normalizers.BertNormalizer(
        lowercase=lower_case,
        strip_accents=keys.flag(PREFIX + "normalizer.strip_accents", lower_case),
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    backend.decoder = tokenizers.decoders.WordPiece()
    _add_tokens(tokenizers, backend, vocabulary)
    first = vocabulary.required_role("bos" if vocabulary.role("cls") is None else "cls", 101)
    last = vocabulary.required_role("seperator", 102)
    backend.post_processor = tokenizers.processors.BertProcessing(
        (texts[last], last), (texts[first], first)
    )
    return backend


_BACKENDS = {"gpt2": _byte_level_bpe, "llama": _sentence_piece, "bert": _word_piece}


def _merges_from_scores(vocabulary: Vocabulary) -> list[tuple[str, str]]:
    """SentencePiece joins the neighbours that give the piece with the highest score."""
    scores = {
        piece: score
        for piece, score, kind in zip(
            vocabulary.tokens, vocabulary.scores(), vocabulary.types, strict=True
        )
        if kind == TokenType.NORMAL
    }
    if max(map(len, scores), default=0) > _MAX_PIECE_LENGTH:
        raise vocabulary.keys.invalid(PREFIX + "tokens", f"of up to {_MAX_PIECE_LENGTH} characters")
    if len(set(scores.values())) == 1:
        # Converted without scores. Earlier pieces merge first, but runs of spaces last.
        scores = {
            piece: -rank if piece.strip(_SPACE) else -math.inf for rank, piece in enumerate(scores)
        }
    merges = [
        (piece[:cut], piece[cut:])
        for piece in scores
        for cut in range(1, len(piece))
        if piece[:cut] in scores and piece[cut:] in scores
    ]
    # Runs of spaces share a score. Longer parts go first among those, as in transformers.
    merges.sort(key=lambda pair: (-scores[pair[0] + pair[1]], -len(pair[0]), -len(pair[1])))
    return merges


def _normalizers(tokenizers: Any, keys: Config, nfc: bool) -> list[Any]:
    keys.allow_only(PREFIX + "normalizer.strip_accents", False)
    stages = [tokenizers.normalizers.NFC()] if keys.flag(PREFIX + "normalizer.nfc", nfc) else []
    if keys.flag(PREFIX + "normalizer.lowercase", False):
        stages.append(tokenizers.normalizers.Lowercase())
    return stages


def _add_tokens(
    tokenizers: Any, backend: Any, vocabulary: Vocabulary, *, is_phi3: bool = False
) -> None:
    """Those that are matched before a text is split."""
    added = []
    for token, kind in enumerate(vocabulary.types):
        if kind in (TokenType.UNKNOWN, TokenType.CONTROL, TokenType.USER_DEFINED):
            text, special = backend.id_to_token(token), kind != TokenType.USER_DEFINED
            rstrip = is_phi3 and text not in _PHI3_KEEPS_SPACES
            added.append(
                tokenizers.AddedToken(text, special=special, normalized=False, rstrip=rstrip)
            )
    backend.add_tokens(added)


def _add_bos_and_eos(
    tokenizers: Any,
    backend: Any,
    vocabulary: Vocabulary,
    adds_bos: bool,
    default_bos: int | None,
    default_eos: int | None,
) -> None:
    ends = {}
    for role, adds, default in (("bos", adds_bos, default_bos), ("eos", False, default_eos)):
        if vocabulary.keys.flag(f"{PREFIX}add_{role}_token", adds):
            token = vocabulary.required_role(role, default)
            ends[role] = {"id": role, "ids": [token], "tokens": [vocabulary.tokens[token]]}
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        [part for part in ("bos", "$A", "eos") if part == "$A" or part in ends],
        special_tokens=list(ends.values()),
    )
