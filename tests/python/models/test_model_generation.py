"""`generate`, `stream`, sessions and the seeded Llama."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny_models
from decoding import PROMPT, decode
from tokenizers import Tokenizer, decoders, pre_tokenizers
from tokenizers.models import WordLevel

from infini import models, ops


@pytest.fixture
def model():
    return models.seeded_llama(tiny_models.LLAMA)


def reciter(folder, text, **options):
    tokenizer = tiny_models.byte_tokenizer()
    tokens = tokenizer.encode(text).ids
    return models.load(tiny_models.save_reciter(folder, tokenizer, tokens, **options))


def test_generate_returns_the_new_tokens_of_each_prompt(model):
    prompts = [PROMPT, [7], list(range(40))]
    expected = [decode(model, prompt, steps=31)[0] for prompt in prompts]
    assert model.generate(prompts) == expected
    assert model.generate(np.array([PROMPT]), 1) == [expected[0][:1]]
    assert model.generate(prompts, 0) == [[], [], []]
    assert model.generate([]) == []


def test_one_recording_serves_all_steps_and_all_calls(model, monkeypatch):
    graphs = []
    monkeypatch.setattr(
        ops, "capture", lambda **options: graphs.append(ops.Graph(**options)) or graphs[-1]
    )
    first = model.generate([PROMPT], 40)
    model.generate([[1], [2, 3]], 20)
    assert model.generate([PROMPT] * 3, 100)[2][:40] == first[0]
    assert len(graphs) == 1


def test_threads_share_a_model(model):
    prompts = [list(range(i, 2 * i + 1)) for i in range(24)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda prompt: model.generate([prompt])[0], prompts))
    assert together == model.generate(prompts)


def test_streams_interleave_and_may_be_abandoned(model):
    expected = model.generate([[1], [2]])
    abandoned = model.stream([3])
    next(abandoned)
    pairs = zip(model.stream([1]), model.stream([2]), strict=True)
    assert list(pairs) == list(zip(*expected, strict=True))


def test_end_of_sequence_tokens_of_either_config(tmp_path):
    stop, comma = tiny_models.byte_tokenizer().encode(".,").ids
    model = reciter(tmp_path, "one, two. three", eos_token_id=stop)
    assert model.generate(["on", "one, two"]) == ["e, two", ""]
    assert model.generate([model.encode("on")]) == [model.encode("e, two.")]
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [comma, 255]}))
    assert models.load(tmp_path).generate(["on", "one, t"], 9) == ["e", "wo. three"]
    (tmp_path / "generation_config.json").write_text("{}")
    assert models.load(tmp_path).generate(["on"]) == ["e, two"]


def test_text_streams_in_whole_characters(tmp_path):
    model = reciter(tmp_path, "é: 日本🙂x")
    assert list(model.stream("é:", 12)) == [" ", "日", "本", "🙂", "x"]
    assert model.generate(["é:"], 5) == [" 日\N{REPLACEMENT CHARACTER}"]
    assert model.decode(model.encode("日本")) == "日本"


def test_words_keep_their_spaces_and_prompts_are_not_truncated(tmp_path):
    tokenizer = Tokenizer(WordLevel({"▁a": 0, "▁b": 1, "c": 2, "▁d": 3}, "c"))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.enable_truncation(1)
    model = models.load(tiny_models.save_reciter(tmp_path, tokenizer, [0, 0, 1, 2, 3]))
    assert list(model.stream("a a", 3)) == [" b", "c", " d"]


@pytest.mark.parametrize(
    ("prompts", "count", "kind", "message"),
    [
        ([[]], 1, ValueError, "empty"),
        ([""], 1, ValueError, "empty"),
        ([[1, 256]], 1, ValueError, "256 is outside the vocabulary of 256"),
        ([[-1]], 1, ValueError, "-1 is outside"),
        ([[1.0]], 1, TypeError, "integer, not 1.0"),
        ([1, 2], 1, TypeError, "list of token ids, not int"),
        ("text", 1, TypeError, "list of prompts"),
        (["text"], 1, ValueError, "no tokenizer.json"),
        ([[1] * 190], 11, ValueError, "190 tokens and 11 new ones.*200"),
        ([[1]], -1, ValueError, "max_new_tokens is -1"),
        ([[1]], 2.5, TypeError, "max_new_tokens is 2.5"),
    ],
)
def test_bad_requests(prompts, count, kind, message, model):
    with pytest.raises(kind, match=message):
        model.generate(prompts, count)


def test_a_session_can_be_fed_a_text(model):
    session = model.session(len(PROMPT))
    session.prefill(PROMPT[:2])
    for token in PROMPT[2:-1]:
        session.step(token)
    with pytest.raises(ValueError, match="vocabulary"):
        session.step(-1)
    tokens, logits = decode(model, steps=0)
    assert session.step(PROMPT[-1]) == tokens[0]
    np.testing.assert_array_equal(session.logits(), logits[0])


def test_a_session_keeps_within_its_cache(model):
    with pytest.raises(ValueError, match="context is 200"):
        model.session(201)
    session = model.session(10)
    for early in (session.step, session.logits):
        with pytest.raises(ValueError, match="call prefill first"):
            early()
    with pytest.raises(ValueError, match="17 tokens, but the session holds 16"):
        session.prefill([1] * 17)
    session.prefill([1] * 15)
    session.step()
    with pytest.raises(ValueError, match="full"):
        session.step()


def test_a_seeded_llama_is_repeatable_and_varied(model):
    (tokens,) = model.generate([PROMPT])
    assert len(set(tokens)) > 16
    assert models.seeded_llama(tiny_models.LLAMA).generate([PROMPT]) == [tokens]
    assert models.seeded_llama(tiny_models.LLAMA, seed=1).generate([PROMPT]) != [tokens]


def test_a_seeded_llama_has_the_dtype_asked_for(model):
    half = models.seeded_llama(tiny_models.LLAMA, dtype=ops.bfloat16)
    assert 2 * half.step_weight_bytes == model.step_weight_bytes
    with pytest.raises(ValueError, match="dtype is int8"):
        models.seeded_llama(tiny_models.LLAMA, dtype=ops.int8)
