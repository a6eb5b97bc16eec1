"""Continuous batching and sampling."""

import itertools
import os
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from decoding import PROMPT, decode
from numpy_models import gpt2_logits, llama_logits

from infini import models

LONG_LLAMA = tiny_models.LLAMA | {"max_position_embeddings": 1000}
_random = np.random.default_rng(0)
PROMPTS = [_random.integers(256, size=n).tolist() for n in (3, 150, 1, 16, 17, 129, 40, 2, 31, 5)]


@pytest.fixture
def model():
    return models.seeded_llama(LONG_LLAMA)


def greedy(model, prompts, count):
    """By sessions, which share neither steps nor pages."""
    return [decode(model, prompt, count - 1)[0] for prompt in prompts]


@pytest.mark.parametrize(
    ("checkpoint", "reference"),
    [
        (tiny_models.llama(), llama_logits),
        (tiny_models.llama(model_type="mistral", sliding_window=5), llama_logits),
        (tiny_models.gpt2(), gpt2_logits),
    ],
    ids=["llama", "window", "gpt2"],
)
def test_batched_tokens_are_the_choices_of_float64(checkpoint, reference, tmp_path):
    results = models.load(checkpoint.save(tmp_path), max_batch=4).generate(PROMPTS, 20)
    for prompt, new in zip(PROMPTS, results, strict=True):
        assert new == reference(checkpoint, prompt + new[:-1])[-20:].argmax(-1).tolist()


@pytest.mark.parametrize("limits", [{}, {"max_batch": 3}, {"cache_tokens": 192}])
@pytest.mark.parametrize("options", [{}, {"temperature": 20, "top_k": 50, "top_p": 0.9}])
def test_a_sequence_gives_the_same_tokens_in_any_batch(limits, options, model):
    seeds = range(2**64 - len(PROMPTS), 2**64)
    alone = [
        list(model.stream(prompt, 30, seed=seed, **options))
        for prompt, seed in zip(PROMPTS, seeds, strict=True)
    ]
    other = models.seeded_llama(LONG_LLAMA, **limits)
    assert other.generate(PROMPTS, 30, seed=seeds, **options) == alone
    assert other.generate(PROMPTS[::-1], 30, seed=seeds[::-1], **options) == alone[::-1]


def test_long_prompts_go_in_chunks_beside_decoding(model):
    prompts = [[1], [2] * 300, [3, 4]]
    assert model.generate(prompts, 4) == greedy(model, prompts, 4)
    assert model.statistics().steps == 6


def test_a_sequence_joins_as_soon_as_another_leaves(tmp_path):
    tokenizer = tiny_models.byte_tokenizer()
    tokens = tokenizer.encode("abcdef.").ids
    folder = tiny_models.save_reciter(tmp_path, tokenizer, tokens, eos_token_id=tokens[-1])
    model = models.load(folder, max_batch=2)
    assert model.generate(["a", "abcde", "abc"]) == ["bcdef", "f", "def"]
    assert model.statistics().steps == 6


def test_a_full_cache_loses_no_request():
    model = models.seeded_llama(LONG_LLAMA, cache_tokens=64)
    prompts = [[1] * 20, [3], [2] * 40, [4] * 34]
    assert model.generate(prompts, 24) == greedy(model, prompts, 24)
    assert model.statistics().preemptions > 0
    with pytest.raises(ValueError, match=r"63 tokens and 2 new ones.*cache of 64.*cache_tokens"):
        model.generate([[1], [1] * 63], 2)
    assert len(model.submit([1] * 60).result()) == 4


@pytest.mark.parametrize(("prefix_cache_tokens", "found"), [(8192, 288), (0, 0)])
def test_a_second_turn_finds_the_first_in_the_cache(prefix_cache_tokens, found):
    model = models.seeded_llama(LONG_LLAMA, prefix_cache_tokens=prefix_cache_tokens)
    first = PROMPTS[1] + PROMPTS[5]
    second = first + model.generate([first], 10)[0] + PROMPT
    request = model.submit(second, 20, logprobs=1)
    tokens, logits = decode(model, second, 19)
    best = logits.max(-1) - np.logaddexp.reduce(logits.astype(np.float64), -1)
    assert [(token.id, token.logprob) for token in request] == [
        (token, pytest.approx(logprob, abs=1e-5))
        for token, logprob in zip(tokens, best, strict=True)
    ]
    assert request.cached_tokens == found


def test_the_cache_commits_only_the_memory_that_it_uses():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    # Its cache starts with room for 512 MiB.
    wide = {"head_dim": 256, "num_attention_heads": 8, "num_key_value_heads": 8}
    model = models.seeded_llama(LONG_LLAMA | wide, cache_tokens=10**6)
    before = resident_bytes()
    model.generate([PROMPT], 4)
    assert resident_bytes() - before < 64 << 20


def test_a_sampled_sequence_changes_between_decoding_alone_and_in_company(model):
    options = {"temperature": 20, "seed": 3}
    expected = model.generate([[9] * 40, PROMPT], 60, **options)[1]
    stream, tokens = model.stream(PROMPT, 60, **options), []
    for _ in range(4):
        tokens += itertools.islice(stream, 15)
        model.generate([[1, 2]], 5)
    assert tokens == expected


def test_padding_writes_no_cache_slot(model):
    """Nine tokens are padded, and the first of them is in slot 0."""
    prompts = [[200], *([token] for token in range(1, 9))]
    assert model.generate(prompts, 8) == [model.generate([prompt], 8)[0] for prompt in prompts]


def test_a_paused_stream_holds_nobody_up_and_a_closed_one_leaves():
    model = models.seeded_llama(LONG_LLAMA, max_batch=1)
    expected = greedy(model, [[1], [2]], 5)
    paused = model.stream([1], 5)
    first = next(paused)
    assert model.generate([[2]], 5) == expected[1:]
    assert [first, *paused] == expected[0]

    closed = model.stream([1], 500)
    next(closed)
    closed.close()
    before = model.statistics().steps
    assert model.generate([[2]], 5) == expected[1:]
    assert model.statistics().steps == before + 5


@pytest.mark.parametrize(
    "options", [{"temperature": 0.7}, {"top_k": 4}, {"temperature": 2, "top_p": 0.3}]
)
def test_draws_follow_the_models_distribution(options, tmp_path):
    checkpoint, draws = tiny_models.llama(), 3000
    logits = llama_logits(checkpoint, PROMPT)[-1] / options.get("temperature", 1)
    ranked = np.argsort(-logits)[: options.get("top_k")]
    weights = np.exp(logits[ranked])
    kept = (weights.cumsum() - weights) / weights.sum() < options.get("top_p", 2)
    expected = np.zeros(len(logits))
    expected[ranked[kept]] = weights[kept] / weights[kept].sum()

    model = models.load(checkpoint.save(tmp_path))
    tokens = model.generate([PROMPT] * draws, 1, seed=range(draws), **options)
    counts = np.bincount(np.ravel(tokens), minlength=len(logits))
    assert not counts[expected == 0].any()
    assert (np.abs(counts - draws * expected) <= 4 * np.sqrt(draws * expected) + 2).all()


def test_seeds(model):
    def sample(**options):
        return model.generate([PROMPT] * 2, temperature=1e6, **options)

    first, duplicate = sample(seed=1)
    assert first == duplicate
    assert len(set(first)) > 20, "each token needs a draw of its own"
    assert sample(seed=[2, 1])[0] != first == sample(seed=[2, 1])[1]
    assert len({tuple(new) for new in sample() + sample()}) == 4
    assert sample(top_k=1) == model.generate([PROMPT] * 2)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"temperature": -1}, ValueError, "temperature is -1"),
        ({"temperature": float("nan")}, ValueError, "temperature is nan"),
        ({"temperature": "1"}, TypeError, "temperature is '1'"),
        ({"top_k": -1}, ValueError, "top_k is -1"),
        ({"top_k": 0.5}, TypeError, "top_k is 0.5"),
        ({"top_p": 90}, ValueError, "top_p is 90"),
        ({"min_p": 2}, ValueError, "min_p is 2"),
        ({"repetition_penalty": 0}, ValueError, "repetition_penalty is 0"),
        ({"frequency_penalty": float("inf")}, ValueError, "frequency_penalty is inf"),
        ({"topk": 1}, TypeError, "topk"),
        ({"seed": -1}, ValueError, "seed is -1"),
        ({"seed": 2**64}, ValueError, "below 2"),
        ({"seed": [1, 2]}, ValueError, "2 seeds for 1 prompts"),
    ],
)
def test_bad_sampling_options(options, kind, message, model):
    with pytest.raises(kind, match=message):
        model.generate([PROMPT], **options)


@pytest.mark.parametrize("limit", ["cache_tokens", "max_batch"])
def test_bad_limits(limit):
    with pytest.raises(ValueError, match=f"{limit} is 0"):
        models.seeded_llama(LONG_LLAMA, **{limit: 0})
