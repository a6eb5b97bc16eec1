"""What `generation_config.json` changes."""

import itertools
import json

import numpy as np
import pytest
import tiny_models
from decoding import PROMPT, decode
from numpy_models import llama_logits

from infini import models, ops

PROMPTS = [PROMPT, [9], list(range(150)), [4, 4, 4]]
# Qwen2.5-Instruct's, but for the token ids.
QWEN = {"do_sample": True, "repetition_penalty": 1.1, "temperature": 0.7, "top_p": 0.8, "top_k": 20}


def load(folder, options, **load_options):
    tiny_models.llama().save(folder)
    (folder / "generation_config.json").write_text(json.dumps(options))
    return models.load(folder, **load_options)


def penalized_choices(prompt, new, penalty):
    """Float64's choice after each start of `new`."""
    tokens = prompt + new[:-1]
    logits = llama_logits(tiny_models.llama(), tokens)
    for position, row in enumerate(logits):
        seen = list(set(tokens[: position + 1]))
        row[seen] = np.where(row[seen] < 0, row[seen] * penalty, row[seen] / penalty)
    return logits[len(prompt) - 1 :].argmax(-1).tolist()


@pytest.mark.parametrize("penalty", [1.1, 2, 0.5])
def test_the_repetition_penalty_applies_alone_and_batched(penalty, tmp_path):
    model = load(tmp_path, QWEN | {"repetition_penalty": penalty})
    batched = model.generate(PROMPTS, 40)
    for prompt, new in zip(PROMPTS, batched, strict=True):
        assert new == penalized_choices(prompt, new, penalty) == list(model.stream(prompt, 40))
    assert batched != load(tmp_path, {}).generate(PROMPTS, 40)


def test_the_penalty_on_the_device(device, tmp_path):
    model = load(tmp_path, {"repetition_penalty": 0.5}, device=device)
    (new,) = model.generate([PROMPT], 4)
    assert new == penalized_choices(PROMPT, new, 0.5)


def test_a_penalized_sequence_changes_between_decoding_alone_and_in_company(tmp_path):
    model, options = load(tmp_path, {"repetition_penalty": 3}), {"temperature": 0.5, "seed": 1}
    expected = model.generate(PROMPTS, 45, **options)[0]
    stream, tokens = model.stream(PROMPT, 45, **options), []
    for _ in range(3):
        tokens += itertools.islice(stream, 15)
        model.generate([[1, 2]], 5)
    assert tokens == expected


def test_config_json_stands_in_only_for_an_absent_file(tmp_path):
    folder = tiny_models.llama(repetition_penalty=2).save(tmp_path)
    (new,) = models.load(folder).generate([PROMPT])
    assert new == penalized_choices(PROMPT, new, 2)
    (folder / "generation_config.json").write_text("{}")
    (plain,) = models.load(folder).generate([PROMPT])
    assert new != plain == penalized_choices(PROMPT, plain, 1)


def test_a_session_runs_the_bare_network(tmp_path):
    tokens, _ = decode(load(tmp_path, {"repetition_penalty": 2}))
    assert tokens == penalized_choices(PROMPT, tokens, 1)


def test_neutral_values_and_sampling_defaults_leave_a_call_greedy(tmp_path):
    options = QWEN | {"repetition_penalty": 1.0, "num_beams": 1, "min_p": 0.2, "max_length": 9}
    model = load(tmp_path, options | {"suppress_tokens": None})
    (new,) = model.generate([PROMPT])
    assert new == penalized_choices(PROMPT, new, 1)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"temperature": 5}, {"temperature": 5, "top_k": 20, "top_p": 0.8}),
        ({"top_k": 9}, {"temperature": 3, "top_k": 9, "top_p": 0.8}),
        ({"top_k": 0, "top_p": 0.9}, {"temperature": 3, "top_p": 0.9}),
        ({"temperature": 5, "top_p": 1}, {"temperature": 5, "top_k": 20}),
    ],
)
def test_a_call_that_samples_takes_its_other_options_from_the_model(given, meant, tmp_path):
    model, plain = load(tmp_path, {"temperature": 3, "top_k": 20, "top_p": 0.8}), load(tmp_path, {})
    expected = plain.generate([PROMPT], seed=1, **meant)
    assert expected != plain.generate([PROMPT], seed=1, **given)
    assert model.generate([PROMPT], seed=1, **given) == expected
    assert [list(model.stream(PROMPT, seed=1, **given))] == expected


@pytest.mark.parametrize(
    ("key", "value", "error"),
    [
        ("min_p", 2, ValueError),
        ("typical_p", 0.5, ops.NotSupportedError),
        ("top_k", -1, ValueError),
        ("top_p", 2, ValueError),
    ],
)
def test_a_filter_that_cannot_be_applied_refuses_only_sampling(key, value, error, tmp_path):
    model = load(tmp_path, {key: value})
    (new,) = model.generate([PROMPT], temperature=0)
    assert new == penalized_choices(PROMPT, new, 1)
    with pytest.raises(error, match=f"generation_config.json: {key} "):
        model.generate([PROMPT], temperature=1)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("bad_words_ids", [[1]]),
        ("cache_implementation", "quantized"),
        ("forced_eos_token_id", 0),
        ("min_new_tokens", 5),
        ("no_repeat_ngram_size", 3),
        ("num_beams", 4),
        ("stop_strings", ["."]),
        ("suppress_tokens", [1]),
    ],
)
def test_other_options_are_refused_by_name(key, value, tmp_path):
    with pytest.raises(ops.NotSupportedError, match=f"generation_config.json: {key} = "):
        load(tmp_path, {key: value})
