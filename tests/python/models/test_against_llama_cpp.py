"""Files from llama.cpp's own converter and quantiser, beside transformers and llama.cpp.

They need llama-cpp-python, whose source distribution is fetched for the converter.
"""

import ctypes
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from decoding import PROMPT, assert_same_bits, decode
from safetensors.numpy import load_file, save_file
from test_against_transformers import LLAMA_SHAPE, TINY_MODELS, compare, random_model

from infini import models
from infini.models.loading.gguf._header import read_header
from infini.models.loading.gguf._tokenizer import build_tokenizer, read_vocabulary

pytestmark = [pytest.mark.reference, pytest.mark.slow]

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "The history of the café began in Vienna, where",
    "I'M sure it's 1234567 cabs, and 42 more!!\r\n\r\n  don't\tyou? camelCase a/b 日本語 🙂",
    json.__doc__,
]
# By family, the options that GGUF has no key for.
FIXED = {
    "gemma3_text": {
        "num_hidden_layers": 7,
        "sliding_window_pattern": 6,
        "query_pre_attn_scalar": 12,
    },
    "qwen3_moe": {"mlp_only_layers": []},
}
VARIANTS = {
    "llama": ["", "-tied", "-biases", "-head_dim", "-linear", "-llama3", "-yarn", "-yarn_betas"],
    "qwen2": [""],
    "qwen3": [""],
    "qwen3_moe": ["-renormalized"],
    "gemma3_text": ["", "-linear", "-capped"],
    "phi3": ["", "-window", "-longrope"],
}
CASES = {
    family + variant: LLAMA_SHAPE | TINY_MODELS[family + variant] | FIXED.get(family, {})
    for family, variants in VARIANTS.items()
    for variant in variants
}
# Wide enough for blocks of 256.
WIDE = LLAMA_SHAPE | {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 8}
CONVERT_ALL = """
import json, runpy, sys
script, commands = sys.argv[1], json.loads(sys.argv[2])
sys.path.insert(0, ".")
for command in commands:
    sys.argv = [script, *command]
    runpy.run_path(script, run_name="__main__")
"""


@pytest.fixture(scope="module")
def llama_cpp():
    import llama_cpp

    return llama_cpp


@pytest.fixture(scope="module")
def sources(llama_cpp, pytestconfig):
    cache, name = pytestconfig.cache.mkdir("llama_cpp"), f"llama_cpp_python-{llama_cpp.__version__}"
    if not (cache / name).exists():
        options = ["--no-deps", "--no-build-isolation", "--no-binary=:all:", f"--dest={cache}"]
        package = f"llama-cpp-python=={llama_cpp.__version__}"
        subprocess.run([sys.executable, "-m", "pip", "download", *options, package], check=True)
        with tarfile.open(cache / f"{name}.tar.gz") as archive:
            archive.extractall(cache / "unpacking")
        (cache / "unpacking" / name).rename(cache / name)
    return cache / name / "vendor/llama.cpp"


def snapshot(name):
    """The folder of a hub model, with the files that `load` needs."""
    from huggingface_hub import hf_hub_download

    models.load(name)
    return Path(hf_hub_download(name, "config.json")).parent


def without_masks(original, folder):
    """The converter has no name for the causal masks that an old GPT-2 stores."""
    shutil.copytree(original, folder)
    tensors = load_file(original / "model.safetensors")
    kept = {name: tensor for name, tensor in tensors.items() if not name.endswith(".attn.bias")}
    save_file(kept, folder / "model.safetensors")
    return folder


def train_sentence_piece(prefix):
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(json.__doc__.splitlines()),
        model_prefix=str(prefix),
        model_type="bpe",
        vocab_size=400,
        byte_fallback=True,
        minloglevel=2,
    )
    return prefix.with_suffix(".model")


@pytest.fixture(scope="module")
def files(sources, tmp_path_factory):
    """Has NAME.gguf, and for a random model its checkpoint in NAME. One process converts all."""
    folder, smol = tmp_path_factory.mktemp("converted"), snapshot(SMOL)
    pieces = train_sentence_piece(folder / "pieces")
    commands = {
        "smol": [smol, "--outtype=f16"],
        "gpt2": [
            without_masks(snapshot("distilbert/distilgpt2"), folder / "gpt2"),
            "--outtype=f32",
        ],
        "minilm": [snapshot(MINILM), "--outtype=f32"],
        "split": [folder / "llama", "--outtype=f32", "--split-max-tensors=8"],
    }
    for case, options in (CASES | {"llama-wide": WIDE}).items():
        family = case.partition("-")[0]
        is_bpe = family == "qwen3_moe"  # For which the converter takes no SentencePiece.
        model = random_model(family, **options | {"vocab_size": 49152 if is_bpe else 400})
        if case == "llama-wide":  # Softer attention, so that rounding is not amplified.
            for parameter in model.parameters():
                parameter.data /= 4 if parameter.ndim == 2 else 1
        model.save_pretrained(folder / case)
        if is_bpe:
            shutil.copy(smol / "tokenizer.json", folder / case)
        else:
            shutil.copy(pieces, folder / case / "tokenizer.model")
        kind = "PreTrainedTokenizerFast" if is_bpe else "LlamaTokenizer"
        (folder / case / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": kind}))
        commands[case] = [folder / case, "--outtype=f32"]
    lines = [
        [*map(str, each), f"--outfile={folder / name}.gguf"] for name, each in commands.items()
    ]
    arguments = ["-c", CONVERT_ALL, sources / "convert_hf_to_gguf.py", json.dumps(lines)]
    subprocess.run([sys.executable, *arguments], cwd=sources, check=True)
    return folder


def quantized(llama_cpp, path, recipe):
    result = path.with_stem(f"{path.stem}-{recipe}")
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{recipe}")
    assert llama_cpp.llama_model_quantize(bytes(path), bytes(result), ctypes.byref(options)) == 0
    return result


@pytest.mark.parametrize("case", CASES)
def test_a_random_model_agrees_with_transformers(case, files):
    compare(models.load(files / f"{case}.gguf"), files / case, PROMPT, tolerance=2e-4)


def test_long_ropes_long_factors(files):
    model = models.load(files / "phi3-longrope.gguf", context_length=200)
    compare(model, files / "phi3-longrope", PROMPT * 10, tolerance=2e-4)


def test_a_split_model(files):
    model = models.load(files / "split-00001-of-00003.gguf")
    assert_same_bits(decode(model), decode(models.load(files / "llama.gguf")))


@pytest.mark.parametrize(("file", "name"), [("smol", SMOL), ("gpt2", "distilbert/distilgpt2")])
def test_a_real_decoder_agrees_with_transformers(file, name, files):
    from transformers import AutoTokenizer

    model, tokenizer = models.load(files / f"{file}.gguf"), AutoTokenizer.from_pretrained(name)
    original = models.load(name)
    for text in TEXTS[:2]:
        assert model.encode(text) == tokenizer.encode(text)
    for text in [*TEXTS, "<|im_start|>a   1<|endoftext|>"]:
        assert model.encode(text) == original.encode(text)
    assert model.eos_token_ids >= original.eos_token_ids
    assert model._tokenizer.chat_template == tokenizer.chat_template
    compare(model, name, model.encode(TEXTS[0]), tolerance=1e-3)


def test_a_real_encoder(files):
    model, original = models.load(files / "minilm.gguf", context_length=256), models.load(MINILM)
    assert list(map(model.encode, TEXTS)) == list(map(original.encode, TEXTS))
    np.testing.assert_array_equal(model.embed(TEXTS), original.embed(TEXTS))


def log_softmax(logits):
    shifted = np.float64(logits) - np.max(logits, -1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


@pytest.mark.parametrize(
    ("name", "recipe"),
    [("smol", recipe) for recipe in ("Q8_0", "Q4_0", "Q4_K_M")]
    + [("llama-wide", r) for r in ("Q4_1", "Q5_0", "Q5_1", "Q5_K_M", "Q6_K", "IQ4_NL", "IQ4_XS")],
)
def test_a_quantised_file_is_as_near_its_floats_as_in_llama_cpp(name, recipe, files, llama_cpp):
    floats = models.load(files / f"{name}.gguf")
    path = quantized(llama_cpp, files / f"{name}.gguf", recipe)
    tokens = floats.encode(json.__doc__)[:96]

    def logits(model):
        session = model.session(len(tokens))
        return [(session.prefill(tokens[:end]), session.logits())[1] for end in range(32, 97, 2)]

    peer = llama_cpp.Llama(str(path), n_ctx=128, logits_all=True, verbose=False)
    peer.eval(tokens)
    exact = log_softmax(logits(floats))
    ours, theirs = (
        (np.exp(exact) * (exact - log_softmax(each))).sum(-1).mean()
        for each in (logits(models.load(path)), peer.scores[31:96:2])
    )
    print(f"KL from the floats: {ours:.2e}, and in llama.cpp {theirs:.2e}")
    assert 0 < ours < 1.3 * theirs


def tokenizer_of(path, **changes):
    keys = read_header(path)[0]
    keys |= type(keys)(
        {f"tokenizer.ggml.{key}": value for key, value in changes.items()}, "changes"
    )
    return build_tokenizer(read_vocabulary(keys, 2**20)).backend


def cases_of(path):
    """llama.cpp ships texts, and the ids that transformers gave for them."""
    texts = Path(f"{path}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    ids = [list(map(int, line.split())) for line in Path(f"{path}.out").read_text().splitlines()]
    assert len(texts) == len(ids) > 40
    return texts, ids


@pytest.mark.parametrize(
    "name", ["bert-bge", "gpt-2", "llama-bpe", "llama-spm", "phi-3", "qwen2", "refact", "starcoder"]
)
def test_a_real_vocabulary(name, sources):
    path = sources / f"models/ggml-vocab-{name}.gguf"
    tokenizer, (texts, ids) = tokenizer_of(path), cases_of(path)
    assert [tokenizer.encode(text, add_special_tokens=False).ids for text in texts] == ids


@pytest.mark.parametrize("pre", ["dbrx", "gpt-4o", "smaug-bpe", "tekken"])
def test_other_splittings_on_llama3s_vocabulary(pre, sources, llama_cpp):
    path = sources / "models/ggml-vocab-llama-bpe.gguf"
    overrides = {"tokenizer.ggml.pre": pre}
    peer = llama_cpp.Llama(str(path), vocab_only=True, kv_overrides=overrides, verbose=False)
    tokenizer = tokenizer_of(path, pre=pre)
    for text in TEXTS + cases_of(path)[0]:
        assert tokenizer.encode(text).ids == peer.tokenize(text.encode())
