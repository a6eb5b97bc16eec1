"""The generation engine, on a decoder that a user wrote. tests/cpp/ has its scheduler alone."""

import gc
import queue
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import user_decoder
from user_decoder import CONTEXT, PAGE, VOCAB, WORDS, greedy, step_graph

from infini import models, ops
from infini.models import Engine, Sampling

SECONDS = 60  # Only catches a hang.
_random = np.random.default_rng(1)
PROMPTS = [_random.integers(1, VOCAB, size=n).tolist() for n in (9, 1, 30, 4, 17, 8)]
PROMPT = PROMPTS[0]


@pytest.fixture
def engine():
    return Engine(step_graph())


def run(engine, prompts, count, samplings=None):
    """All are queued before the first step."""
    requests = [
        engine.submit(prompt, count, sampling, background=False)
        for prompt, sampling in zip(prompts, samplings or [None] * len(prompts), strict=True)
    ]
    return [request.result() for request in requests]


def mask_of(ids):
    return np.packbits(np.isin(np.arange(64), ids), bitorder="little").view(np.int32)


@pytest.mark.parametrize(
    "options",
    [{}, {"step_tokens": 3}, {"cache_tokens": 44}, {"cache_tokens": 44, "prefix_cache_tokens": 0}],
    ids=["plain", "chunked", "preempted", "recomputed"],
)
def test_tokens_are_the_choices_of_float64(options, device):
    engine = Engine(step_graph(device=device), **options)
    assert run(engine, PROMPTS, 14) == [greedy(prompt, 14) for prompt in PROMPTS]
    counts = engine.statistics()
    assert (counts.preemptions > 0) == ("cache_tokens" in options)
    assert (counts.running, counts.waiting, counts.pages_used) == (0, 0, 0)
    assert (counts.finished["length"], counts.generated_tokens) == (6, 6 * 14)


def test_a_sampled_request_gives_what_it_gives_alone():
    samplings = [
        Sampling(2.0, seed=1),
        Sampling(3.0, 20, 0.9, 0.05, seed=2),
        Sampling(1.0, seed=3, repetition_penalty=1.5, presence_penalty=1, frequency_penalty=0.5),
    ] * 2
    prompts = [PROMPT + prompt[:9] for prompt in PROMPTS]
    alone = [
        run(Engine(step_graph()), [prompt], 20, [sampling])[0]
        for prompt, sampling in zip(prompts, samplings, strict=True)
    ]
    crowded = Engine(step_graph(), cache_tokens=60, step_tokens=5)
    assert run(crowded, prompts, 20, samplings) == alone
    assert run(crowded, prompts[::-1], 20, samplings[::-1]) == alone[::-1]
    assert crowded.statistics().preemptions > 0 < crowded.statistics().cached_tokens


def test_a_second_turn_feeds_in_only_what_is_new():
    steps = []
    engine = Engine(step_graph(watch=steps.append))
    second = PROMPT + run(engine, [PROMPT], 9)[0] + [7, 8]
    steps.clear()
    request = engine.submit(second, 1)
    assert request.result() == greedy(second, 1)
    assert (request.prompt_tokens, request.cached_tokens, steps) == (20, 16, [[second[16:]]])
    # Equal pages after another start are other pages.
    other = [PROMPT[0] + 1, *second[1:]]
    request = engine.submit(other, 3)
    assert (request.result(), request.cached_tokens) == (greedy(other, 3), 0)


def test_a_weight_that_changes_meets_no_stale_page():
    words, prompt = ops.tensor(WORDS[::-1]), list(range(10 * PAGE))
    engine = Engine(step_graph(words=words))
    assert run(engine, [prompt], 20) != [greedy(prompt, 20)]
    words[...] = WORDS
    assert run(engine, [prompt], 20) == [greedy(prompt, 20)]


def test_the_models_repetition_penalty_is_the_default_of_any_sampling():
    engine = Engine(step_graph(repetition_penalty=[3.0]))
    samplings = [Sampling(0.5, repetition_penalty=penalty) for penalty in (None, 3, 1)]
    by_default, stated, without = run(engine, [PROMPT] * 3, 20, samplings)
    assert by_default == stated != without


def test_the_prefix_cache_is_bounded():
    engine = Engine(step_graph(), prefix_cache_tokens=6 * PAGE)
    for first in range(VOCAB):
        run(engine, [[first] * (3 * PAGE)], 1)
    assert engine.statistics().pages_cached == 6 + 3
    assert engine.statistics().prefix_evictions == 3 * VOCAB - 9


def test_the_cache_grows_under_a_running_request(device):
    """A CPU's starts at 16,384 tokens, and a GPU's at 256."""
    engine = Engine(step_graph(device=device), cache_tokens=10**5, prefix_cache_tokens=10**5)
    paused = engine.submit(PROMPT, 5, masked=True)
    paused.allow(mask_of(range(VOCAB)))
    first = next(iter(paused)).id
    for _ in range(200 if device == "cpu" else 4):
        run(engine, [_random.integers(VOCAB, size=88).tolist()], 1)
    assert engine.statistics().pages_cached * PAGE > (16384 if device == "cpu" else 256)
    paused.allow(mask_of(range(VOCAB)))
    assert [first, next(iter(paused)).id] == greedy(PROMPT, 2)
    assert engine.statistics().preemptions == 0


def test_penalties(device):
    def adjust(scores, new):
        seen = list(set(PROMPT + new))
        scores[seen] = np.where(scores[seen] < 0, scores[seen] * 1.3, scores[seen] / 1.3)
        times = np.bincount(new, minlength=VOCAB)
        return scores + 2 * (times > 0) - 0.7 * times

    sampling = Sampling(repetition_penalty=1.3, presence_penalty=-2, frequency_penalty=0.7)
    results = run(Engine(step_graph(device=device)), [PROMPT] * 2, 30, [None, sampling])
    assert results == [greedy(PROMPT, 30), greedy(PROMPT, 30, adjust)]
    assert results[0] != results[1]


@pytest.mark.parametrize(
    ("top_k", "top_p", "min_p"),
    [(0, 1, 0.3), (3, 1, 0.05), (0, 0.5, 0.3), (0, 0.95, 0.3), (20, 0.6, 0.3), (0, 1, 1)],
)
def test_min_p_follows_top_k_and_top_p(top_k, top_p, min_p):
    weights = np.exp(user_decoder.logits(PROMPT) / 4)
    ranked = np.argsort(-weights)[: top_k or None]
    shares = weights[ranked] / weights[ranked].sum()
    kept = ranked[(shares.cumsum() - shares < top_p) & (shares >= min_p * shares[0])]
    samplings = [Sampling(4.0, top_k, top_p, min_p, seed) for seed in range(400)]
    drawn = run(Engine(step_graph(32)), [PROMPT] * 400, 1, samplings)
    assert set(np.ravel(drawn)) == set(kept)


def test_log_probabilities_are_the_models_own(device):
    engine, tokens = Engine(step_graph(device=device)), list(PROMPT)
    sampling = Sampling(3.0, seed=1, repetition_penalty=2)
    for token in engine.submit(PROMPT, 6, sampling, logprobs=3):
        expected = user_decoder.logits(tokens)
        expected -= np.logaddexp.reduce(expected)
        assert token.logprob == pytest.approx(expected[token.id], abs=1e-4)
        assert [best for best, _ in token.top_logprobs] == np.argsort(-expected)[:3].tolist()
        assert dict(token.top_logprobs) == pytest.approx(
            {best: expected[best] for best, _ in token.top_logprobs}, abs=1e-4
        )
        tokens.append(token.id)
    assert tokens[len(PROMPT) :] == engine.submit(PROMPT, 6, sampling).result()
    assert list(engine.submit(PROMPT, 1)) == [models.Token(greedy(PROMPT, 1)[0], None, ())]


def test_each_token_obeys_its_mask(device):
    def allowed(new):
        return list(range(len(new) % 3, VOCAB, 3))

    def adjust(scores, new):
        return np.where(np.isin(np.arange(VOCAB), allowed(new)), scores, -np.inf)

    request, new = Engine(step_graph(device=device)).submit(PROMPT, 8, masked=True), []
    request.allow(mask_of(allowed(new)))
    for token in request:
        new.append(token.id)
        request.allow(mask_of(allowed(new)))
    assert new == greedy(PROMPT, 8, adjust)


def test_a_request_that_waits_for_its_mask_gives_up_its_place():
    engine, everything = Engine(step_graph(1)), mask_of(range(VOCAB))
    stalled = engine.submit(PROMPT, 2, masked=True)
    stalled.allow(everything)
    first = next(iter(stalled)).id
    assert engine.submit([3], 4).result() == greedy([3], 4)
    stalled.allow(everything)
    assert stalled.result() == greedy(PROMPT, 2) == [first, greedy(PROMPT, 2)[1]]


def test_an_empty_mask_ends_only_its_request(engine):
    other = engine.submit(PROMPT, 4, background=False)
    request = engine.submit(PROMPT, 4, masked=True, background=False)
    request.allow(mask_of([5]))
    with pytest.raises(ValueError, match="has a mask for its next token already"):
        request.allow(mask_of([6]))
    engine.submit(PROMPT, 1, background=False).result()
    request.allow(mask_of([]))
    assert other.result() == greedy(PROMPT, 4)
    assert ([token.id for token in request.poll()], request.finish_reason) == ([5], None)
    with pytest.raises(ValueError, match="mask allows none"):
        request.poll()
    assert (request.poll(), request.finish_reason) == ([], "error")


def test_nan_ends_only_its_request_and_spoils_no_page(device):
    words = user_decoder.WORDS.copy()
    words[0] = np.nan
    engine = Engine(
        step_graph(device=device, words=words), step_tokens=10
    )  # The NaN is in a chunk.
    bad, good = (engine.submit(p, 3, background=False) for p in ([*PROMPT, 0, 1], PROMPTS[3]))
    assert good.result() == greedy(PROMPTS[3], 3)
    with pytest.raises(OverflowError, match="logits are NaN"):
        bad.result()
    shares_its_start = engine.submit(PROMPT, 3)
    assert (shares_its_start.result(), shares_its_start.cached_tokens) == (greedy(PROMPT, 3), 8)


def test_a_request_that_fails_a_step_fails_alone():
    def watch(step):
        if [0, 0] in step:
            raise KeyError("two zeros")

    engine = Engine(step_graph(watch=watch))
    requests = [engine.submit(p, 5, background=False) for p in (PROMPT, [0, 0], [4], [5, 6])]
    bad = requests.pop(1)
    for _ in range(2):
        with pytest.raises(KeyError, match="two zeros"):
            bad.result()
    assert [each.result() for each in requests] == [greedy(p, 5) for p in (PROMPT, [4], [5, 6])]
    assert engine.statistics().pages_used == 0


def test_how_a_request_ends():
    expected = greedy(PROMPT, CONTEXT - len(PROMPT))
    stop = next(token for token in expected if token != expected[0])
    engine = Engine(step_graph(stop_tokens=[stop]))

    def ending(*arguments, **options):
        request = engine.submit(PROMPT, *arguments, **options)
        return request.result(), request.finish_reason

    assert ending() == (expected[: expected.index(stop) + 1], "stop")
    assert ending(stop_tokens=[]) == (expected, "length")
    assert ending(0) == ([], "length")
    assert ending(timeout=0) == ending(timeout=0.01, masked=True) == ([], "timeout")
    finished = {"stop": 1, "length": 2, "cancelled": 0, "timeout": 2, "error": 0}
    assert engine.statistics().finished == finished


def test_a_cancelled_or_dropped_request_frees_its_pages(engine):
    cancelled, dropped = (engine.submit(PROMPT, 50, background=False) for _ in range(2))
    first = next(iter(cancelled))
    assert engine.statistics().running == 2
    cancelled.cancel()
    del dropped
    gc.collect()
    assert (first.id, cancelled.poll()) == (*greedy(PROMPT, 1), [])
    assert cancelled.finish_reason == "cancelled"
    assert (engine.statistics().pages_used, engine.statistics().finished["cancelled"]) == (0, 2)


def test_a_full_queue_refuses(engine):
    waiting = engine.submit(PROMPT, 2, max_waiting=1, background=False)
    with pytest.raises(ops.QueueFullError, match="1 requests are waiting"):
        engine.submit(PROMPT, 2, max_waiting=1)
    assert waiting.result() == greedy(PROMPT, 2)
    assert (engine.statistics().submitted, engine.statistics().refused) == (1, 1)


def test_polling_after_each_notification_misses_nothing(engine):
    news, tokens = queue.SimpleQueue(), {index: [] for index in range(len(PROMPTS))}
    requests = [
        engine.submit(prompt, 20, notify=lambda index=index: news.put(index))
        for index, prompt in enumerate(PROMPTS)
    ]
    while not all(request.finish_reason for request in requests):
        index = news.get(timeout=SECONDS)
        tokens[index] += [token.id for token in requests[index].poll()]
    assert list(tokens.values()) == [greedy(prompt, 20) for prompt in PROMPTS]


def test_a_request_joins_the_steps_of_another_thread():
    steps, stepping, has_joined = [], threading.Event(), threading.Event()

    def watch(step):
        steps.append(list(map(len, step)))
        stepping.set()
        assert has_joined.wait(SECONDS)

    engine = Engine(step_graph(watch=watch))
    first = engine.submit(PROMPT, 3)
    assert stepping.wait(SECONDS)
    second = engine.submit([1, 2], 2, background=False)
    has_joined.set()
    assert [first.result(), second.result()] == [greedy(PROMPT, 3), greedy([1, 2], 2)]
    assert steps == [[9], [1, 2], [1, 1]]


def test_a_step_cannot_wait_for_its_own_engine():
    engine = Engine(step_graph(watch=lambda step: engine.submit([1], background=False).result()))
    with pytest.raises(ops.NotSupportedError, match="its own engine"):
        engine.submit(PROMPT, 1, background=False).result()


def test_the_interpreter_exits_under_running_requests():
    script = (
        "from user_decoder import step_graph; from infini import models\n"
        "engine = models.Engine(step_graph(watch=len))\n"
        "requests = [engine.submit([1], notify=int) for _ in range(500)]\n"
        "next(iter(requests[0]))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, capture_output=True
    )
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("arguments", "options", "kind", "message"),
    [
        (([],), {}, ValueError, "empty"),
        (([VOCAB],), {}, ValueError, "50 is outside"),
        (
            ([1] * 90, 7),
            {},
            ValueError,
            "90 tokens and 7 new ones exceed the model's context of 96",
        ),
        (([1] * 96,), {}, ValueError, "96 tokens and 1 new ones"),
        (([1], 2**70), {}, ValueError, "exceed"),
        (([1], 1, Sampling(top_k=-1)), {}, ValueError, "top_k is -1"),
        (([1], 1, {"top_k": 1}), {}, TypeError, "must be a Sampling, not dict"),
        (([1], 1, Sampling(presence_penalty=1e300)), {}, ValueError, "presence_penalty is inf"),
        (([1],), {"stop_tokens": [-1]}, ValueError, "-1 is outside"),
        (([1],), {"logprobs": 65}, ValueError, "logprobs is 65"),
        (([1],), {"timeout": -1}, ValueError, "timeout is -1"),
    ],
)
def test_bad_requests(arguments, options, kind, message, engine):
    with pytest.raises(kind, match=message):
        engine.submit(*arguments, **options)
    assert engine.statistics().submitted == 0


def test_a_graph_that_asks_for_too_much_is_refused():
    with pytest.raises(ValueError, match="65537 sequences, but the limit is 65536"):
        Engine(step_graph(2**16 + 1))
    with pytest.raises(ValueError, match="block table would have 1073741824 entries"):
        Engine(step_graph(context_length=[2**30]))


def test_bad_masks(engine):
    with pytest.raises(ValueError, match="takes no mask"):
        engine.submit(PROMPT).allow(mask_of([1]))
    request = engine.submit(PROMPT, masked=True)
    with pytest.raises(ValueError, match="1 words, but a vocabulary of 50 needs 2"):
        request.allow(np.int32([1]))
    with pytest.raises(TypeError, match="mask is bool"):
        request.allow(np.ones(VOCAB, bool))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"slots": None}, "no input 'slots'"),
        ({"slots": (("tokens",), "int32")}, r"'slots' is int32 \[tokens\], but must be int64"),
        ({"key_starts": ((4,), "int32")}, r"must be int32 \[3\]"),
        ({"mask": (("tokens",), "bool")}, "fills only 7"),
        ({"cache": None}, "no cache"),
        ({"cache2": (("pages", 8), "float32")}, r"must be float32 \[pages, 4\]"),
        ({"context_length": None}, "no state 'context_length'"),
        ({"cache_sum": ((1,), "float32")}, "writes the state 'cache_sum'"),
        ({}, "'context_length' holds 0"),
    ],
)
def test_a_graph_that_breaks_the_contract_is_refused_by_name(changes, message):
    ports = dict.fromkeys(("tokens", "positions", "slots"), (("tokens",), "int64"))
    ports |= dict.fromkeys(("query_starts", "key_starts"), ((3,), "int32"))
    ports |= {"block_table": ((2, "width"), "int32"), "last_rows": (("choices",), "int64")}
    ports |= {"cache": (("pages", 4), "float32"), "context_length": ((1,), "int64")}
    with ops.capture() as graph:
        for name, port in (ports | changes).items():
            tensor = port and (graph.state if name[0] == "c" else graph.input)(name, *port)
            if port and name.startswith("cache"):
                tensor += 1
        graph.output(ops.zeros((graph.extent("choices"), 5)), "logits")
    with pytest.raises(ValueError, match=f"no step graph: .*{message}"):
        Engine(graph)
