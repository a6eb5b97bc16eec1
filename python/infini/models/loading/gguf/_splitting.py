"""How byte-level BPE splits a text. GGUF has only a name for that, in `tokenizer.ggml.pre`.

The patterns are those of the models' own `tokenizer.json`.
"""

from dataclasses import dataclass

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_DIGIT, _THREE_DIGITS = r"\p{N}", r"\p{N}{1,3}"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def _by_words(digits: str) -> str:
    return "|".join([_CONTRACTION, _LEAD + r"\p{L}+", digits, _SYMBOLS + r"[\r\n]*", _SPACES])


def _by_case(ending: str, digits: str) -> str:
    words = [f"{_LEAD}{_UPPER}*{_LOWER}+{ending}", f"{_LEAD}{_UPPER}+{_LOWER}*{ending}"]
    return "|".join([*words, digits, _SYMBOLS + r"[\r\n/]*", _SPACES])


@dataclass(frozen=True)
class Splitting:
    patterns: tuple[str, ...]  # Each splits the pieces of the one before.
    whole_words: bool = False  # A piece that is a token is taken without merging.
    adds_bos: bool = False  # This and `nfc` apply to older files, which lack their keys.
    nfc: bool = False


_SINGLE_DIGITS = Splitting((_DIGIT, _GPT2))
_LLAMA3 = Splitting((_by_words(_THREE_DIGITS),), whole_words=True, adds_bos=True)
_QWEN2 = Splitting((_by_words(_DIGIT),), nfc=True)

SPLITTINGS = {
    "dbrx": Splitting(_LLAMA3.patterns),
    "deepseek-r1-qwen": _QWEN2,
    "gpt-2": Splitting((_GPT2,)),
    "gpt-4o": Splitting((_by_case(f"{_CONTRACTION}?", _THREE_DIGITS),)),
    "llama-bpe": _LLAMA3,
    "llama-v3": _LLAMA3,
    "llama3": _LLAMA3,
    "qwen2": _QWEN2,
    "refact": _SINGLE_DIGITS,
    "smaug-bpe": Splitting(_LLAMA3.patterns),
    "smollm": _SINGLE_DIGITS,
    "starcoder": _SINGLE_DIGITS,
    "tekken": Splitting((_by_case("", _DIGIT),), whole_words=True, adds_bos=True),
}
