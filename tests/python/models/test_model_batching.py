"""Continuous batching and sampling."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny_models
from decoding import PROMPT, decode
from numpy_models import gpt2_logits, llama_logits
from replays import Replays

from infini import models, ops

LONG_LLAMA = tiny_models.LLAMA | {"max_position_embeddings": 1000}
_random = np.random.default_rng(0)
PROMPTS = [_random.integers(256, size=n).tolist() for n in (3, 150, 1, 16, 17, 129, 40, 2, 31, 5)]


@pytest.fixture
def replays(monkeypatch):
    return Replays(monkeypatch)


@pytest.fixture
def model():
    return models.seeded_llama(LONG_LLAMA)


def shares(step):
    """How many tokens each sequence fed in."""
    if not step:  # One that decodes alone.
        return [1]
    return [count for count in np.diff(step["query_starts"]).tolist() if count]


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


def test_long_prompts_go_in_chunks_beside_decoding(model, replays):
    model.generate([[1], [2] * 300, [3, 4]], 4)
    fed = [[1, 127], [1, 127], [1, 46, 2], [1, 1, 1], [1, 1], [1, 1]]
    assert list(map(shares, replays.inputs)) == fed
    assert [len(step["last_rows"]) for step in replays.inputs] == [1, 1, 3, 3, 2, 2]


def test_a_sequence_joins_as_soon_as_another_leaves(tmp_path, replays):
    tokenizer = tiny_models.byte_tokenizer()
    tokens = tokenizer.encode("abcdef.").ids
    folder = tiny_models.save_reciter(tmp_path, tokenizer, tokens, eos_token_id=tokens[-1])
    assert models.load(folder, max_batch=2).generate(["a", "abcde", "abc"]) == ["bcdef", "f", "def"]
    assert list(map(shares, replays.inputs)) == [[1, 5], [1, 1], [1, 3], [1, 1], [1, 1], [1, 1]]


def test_a_full_cache_makes_requests_wait_in_order(replays):
    model = models.seeded_llama(LONG_LLAMA, cache_tokens=64)
    prompts = [[1] * 20, [2] * 40, [3], [4] * 62]
    results = model.generate(prompts, 2)
    assert list(map(shares, replays.inputs)) == [[20], [1], [1, 40], [1, 1], [62], [1]]
    assert results == greedy(model, prompts, 2)
    with pytest.raises(ValueError, match=r"63 tokens and 2 new ones.*cache of 64.*cache_tokens"):
        model.generate([[1], [1] * 63], 2)


def test_the_cache_grows_under_a_running_sequence(model):
    stream = model.stream(PROMPT, 30)
    begun = [next(stream) for _ in range(10)]
    assert model.generate([[5] * 600], 3) == greedy(model, [[5] * 600], 3)
    assert [begun + list(stream)] == greedy(model, [PROMPT], 30)


def test_a_request_that_memory_cannot_hold_fails_alone(model, monkeypatch):
    def small_zeros(shape, *arguments, **options):
        if np.ndim(shape) and shape[0] > 16:  # The cache starts at 16 pages.
            raise MemoryError
        return zeros(shape, *arguments, **options)

    expected, zeros = greedy(model, [PROMPT], 30), ops.zeros
    monkeypatch.setattr(ops, "zeros", small_zeros)
    stream = model.stream(PROMPT, 30)
    first = next(stream)
    with pytest.raises(MemoryError):
        model.generate([[5] * 600])
    assert [[first, *stream]] == model.generate([PROMPT], 30) == expected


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


def test_a_paused_stream_holds_nobody_up_and_a_closed_one_leaves(replays):
    model = models.seeded_llama(LONG_LLAMA, max_batch=1)
    expected = greedy(model, [[1], [2]], 5)
    paused = model.stream([1], 5)
    first = next(paused)
    assert model.generate([[2]], 5) == expected[1:]
    assert [first, *paused] == expected[0]

    closed = model.stream([1], 500)
    next(closed)
    closed.close()
    replays.inputs.clear()
    assert model.generate([[2]], 5) == expected[1:]
    assert len(replays.inputs) == 5


def test_threads_join_each_others_steps(model, replays, monkeypatch):
    prompts = [[token] for token in range(6)]
    replays.hold_first_until_waiting(monkeypatch, threads=1)
    with ThreadPoolExecutor(2) as pool:
        halves = list(pool.map(model.generate, (prompts[:3], prompts[3:])))
    assert len(replays.inputs) <= 33
    assert halves[0] + halves[1] == greedy(model, prompts, 32)


def test_an_interrupt_ends_only_its_own_call(model, replays):
    expected = greedy(model, [PROMPT], 20)
    stream = model.stream(PROMPT, 20)
    first = next(stream)
    replays.fail_at(len(replays.inputs) + 3, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        model.generate([[1], [2]])
    assert [[first, *stream]] == expected
    assert shares(replays.inputs[-1]) == [1]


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


def test_steps_in_one_bucket_share_an_exec(model, monkeypatch):
    replays = Replays(monkeypatch)
    for length in (19, 20):
        model.generate([[1] * length, [2] * length], 1)
    assert [len(inputs["tokens"]) for inputs in replays.inputs] == [38, 40]
    assert replays.graph.cache_info().execs == 1
