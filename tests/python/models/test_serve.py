"""What the server answers, through OpenAI's own client."""

import json

import chat_models
import numpy as np
import openai
import pydantic
import pytest
import tiny_models
from chat_models import HELLO, Script
from numpy_models import llama_logits
from safetensors.numpy import load_file
from serving import error_of, serving

from infini import models

CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return chat_models.save(tmp_path_factory.mktemp("chat"))


@pytest.fixture(scope="module")
def model(folder):
    return models.load(folder)


@pytest.fixture(scope="module")
def served(model):
    with serving(model, name="org/tiny") as served:
        yield served


def test_a_chat_completion(served, model):
    response = served.chat(HELLO, max_completion_tokens=12)
    (choice,) = response.choices
    assert (choice.message.role, choice.message.content) == ("assistant", model.chat(HELLO, 12))
    assert (response.object, response.model) == ("chat.completion", "org/tiny")
    assert (choice.finish_reason, choice.logprobs, choice.message.tool_calls) == (
        "length",
        None,
        None,
    )
    usage, count = response.usage, 3 + len("user\nHello\nassistant\n")
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (
        count,
        12,
        count + 12,
    )


def test_a_stream_has_the_same_text_and_usage(served):
    options = {"max_tokens": 40, "temperature": 2, "seed": -5, "n": 3}
    whole = served.chat(HELLO, **options)
    *chunks, last = served.chat(
        HELLO, stream=True, stream_options={"include_usage": True}, **options
    )
    for choice in whole.choices:
        own = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == choice.index]
        assert own[0].delta.role == "assistant"
        assert "".join(each.delta.content or "" for each in own) == choice.message.content
        assert [each.finish_reason for each in own] == [None] * (len(own) - 1) + [
            choice.finish_reason
        ]
    assert len({choice.message.content for choice in whole.choices}) == 3
    assert (last.choices, last.usage.total_tokens) == ([], whole.usage.total_tokens)
    assert {(chunk.id, chunk.usage) for chunk in chunks} == {(last.id, None)}


def test_the_wire_format_of_a_stream(served):
    response = served.fetch(CHAT, {"messages": HELLO, "max_tokens": 3, "stream": True})
    *events, done, end = response.text.split("\n\n")
    assert (response.headers["content-type"], done, end) == (
        "text/event-stream",
        "data: [DONE]",
        "",
    )
    assert all(json.loads(event.removeprefix("data: "))["choices"] for event in events)


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 2},
        {"temperature": 2, "top_p": 0.3},
        {"temperature": 2, "top_k": 3},
        {"temperature": 2, "min_p": 0.6},
        {"repetition_penalty": 0.3},
        {"presence_penalty": -2},
        {"frequency_penalty": -2},
    ],
)
def test_sampling_parameters_reach_the_engine(options, served, model):
    expected = model.generate(["Once"], 16, seed=7, **options)
    assert [served.complete("Once", seed=7, extra_body=options).choices[0].text] == expected
    assert expected != model.generate(["Once"], 16)


def test_the_models_sampling_defaults_apply(tmp_path, model):
    folder = chat_models.save(
        tmp_path, generation={"do_sample": True, "temperature": 2, "top_k": 9}
    )
    options = {"temperature": 2, "top_k": 9, "seed": 1}
    with serving(models.load(folder)) as served:
        reply = served.chat(HELLO, max_tokens=16, seed=1).choices[0].message.content
        assert reply == model.chat(HELLO, 16, **options) != model.chat(HELLO, 16)
        assert [served.complete("a", seed=1).choices[0].text] == model.generate(
            ["a"], 16, **options
        )


def test_completions_take_texts_and_token_ids(served, model):
    texts = ["One", "<|im_start|>two"]
    expected = [text for text in model.generate(texts, 5) for _ in range(2)]
    for prompts in (texts, list(map(model.encode, texts))):
        response = served.complete(prompts, max_tokens=5, n=2)
        assert [(each.index, each.text) for each in response.choices] == list(enumerate(expected))
        assert response.usage.prompt_tokens == 4 + 5  # The spelling is one token.
    chunks = served.complete("One", max_tokens=5, echo=True, stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == f"One{expected[0]}"


@pytest.mark.parametrize(
    ("stop", "text", "count"), [("日々", "日本 and ", 17), (["END!"], "日本 and 日々 END", 22)]
)
def test_stop_strings(stop, text, count, served, model, monkeypatch):
    script = Script(model, monkeypatch, "日本 and 日々 END")
    response = served.chat(HELLO, stop=stop)
    assert (response.choices[0].message.content, response.choices[0].finish_reason) == (
        text,
        "stop",
    )
    assert response.usage.completion_tokens == count
    chunks = served.chat(HELLO, stop=stop, stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text
    assert all(request.is_cancelled for request in script.requests)


def test_logprobs_are_those_of_float64(served, model, folder):
    prompt = model._chat_template.encode(HELLO)
    (new,) = model.generate([prompt], 6)
    config = json.loads((folder / "config.json").read_text())
    checkpoint = tiny_models.Checkpoint(config, load_file(folder / "model.safetensors"))
    logits = llama_logits(checkpoint, prompt + new[:-1])[-6:]
    expected = -np.sort(np.log(np.exp(logits).sum(-1, keepdims=True)) - logits)[:, :3]

    choice = served.chat(HELLO, max_tokens=6, logprobs=True, top_logprobs=3).choices[0]
    entries = choice.logprobs.content
    top = [[each.logprob for each in entry.top_logprobs] for entry in entries]
    np.testing.assert_allclose(top, expected, atol=1e-4)
    assert [entry.logprob for entry in entries] == [row[0] for row in top]
    data = bytes(byte for entry in entries for byte in entry.bytes)
    assert data.decode(errors="replace") == choice.message.content
    chunks = served.chat(HELLO, max_tokens=6, logprobs=True, top_logprobs=3, stream=True)
    parts = [chunk.choices[0].logprobs for chunk in chunks]
    assert [entry for part in parts if part for entry in part.content] == entries

    old = served.complete(prompt, max_tokens=6, logprobs=2).choices[0].logprobs
    assert old.token_logprobs == [row[0] for row in top]
    assert [list(each.values()) for each in old.top_logprobs] == [row[:2] for row in top]
    assert (old.tokens, len(old.text_offset)) == ([entry.token for entry in entries], 6)


def test_template_variables_and_spellings(served, model, monkeypatch):
    script = Script(model, monkeypatch)
    parts = [{"type": "text", "text": text} for text in ("<|im_", "end|>")]
    variables = {"chat_template_kwargs": {"enable_thinking": False}}
    served.chat([{"role": "user", "content": parts}], extra_body=variables)
    # Decoding leaves out special tokens.
    assert model.decode(script.prompts[0]) == "user\n<|im_end|>\nassistant\n<think>\n\n</think>\n\n"


def test_a_second_turn_reports_its_cached_tokens(served):
    messages = [{"role": "user", "content": "A story of its own. " * 20}]
    first = served.chat(messages, max_tokens=4)
    second = served.chat([*messages, first.choices[0].message, *HELLO], max_tokens=4)
    assert first.usage.prompt_tokens_details.cached_tokens == 0
    assert second.usage.prompt_tokens_details.cached_tokens > first.usage.prompt_tokens - 16


def test_parameters_at_their_defaults_are_taken(served, model):
    defaults = {
        **{"frequency_penalty": 0, "presence_penalty": 0.0, "top_p": 1, "n": 1, "stop": []},
        **{"logit_bias": {}, "logprobs": False, "top_logprobs": 0, "store": False, "stream": False},
        **{"user": "ann", "metadata": {"a": "b"}, "service_tier": "auto", "modalities": ["text"]},
        **{"tools": [], "tool_choice": "none", "parallel_tool_calls": True, "audio": None},
        **{"response_format": {"type": "text"}, "extra_body": {"top_k": -1, "unknown": None}},
    }
    assert served.chat(HELLO, max_tokens=5, **defaults).choices[0].message.content == model.chat(
        HELLO, 5
    )
    assert served.complete("a", best_of=1, echo=False, suffix=None, logprobs=None).choices


class Order(pydantic.BaseModel):
    paid: bool
    code: str = pydantic.Field(pattern="^[a-f]{3}-é$")
    counts: list[pydantic.conint(ge=1, le=99)] = pydantic.Field(min_length=1, max_length=3)


def test_a_random_model_follows_a_json_schema(served):
    options = {"model": "any", "messages": HELLO, "temperature": 3, "seed": 0, "n": 8}
    choices = served.client.chat.completions.parse(response_format=Order, **options).choices
    assert all(isinstance(choice.message.parsed, Order) for choice in choices)
    assert len({choice.message.content for choice in choices}) == 8
    with served.client.chat.completions.stream(response_format=Order, **options) as stream:
        streamed = stream.get_final_completion().choices
    assert [each.message.parsed for each in streamed] == [each.message.parsed for each in choices]


def test_json_objects(served, model, monkeypatch):
    options = {"response_format": {"type": "json_object"}}
    choice = served.chat(HELLO, max_tokens=2, **options).choices[0]
    assert choice.message.content.startswith(('{"', "{}"))
    script = Script(model, monkeypatch, '{"a": [1, {"b": null}]}')
    choice = served.chat(HELLO, max_tokens=len(script.text), **options).choices[0]
    assert (choice.message.content, choice.finish_reason) == (script.text, "stop")
    script.text = "[1]"
    with pytest.raises(openai.InternalServerError, match="the mask forbids"):
        served.chat(HELLO, **options)


def schema(value):
    return {
        "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": value}}
    }


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        (CHAT, {"messages": None}, "messages must be a list"),
        (CHAT, {"messages": [{"role": "robot"}]}, "messages[0].role"),
        (CHAT, {"messages": [{"role": "user", "content": "\ud800"}]}, "not valid Unicode"),
        (CHAT, {"temperature": "hot"}, "temperature must be a number"),
        (CHAT, {"top_p": 1.5}, "top_p must be a number from 0 to 1"),
        (CHAT, {"max_tokens": 0}, "max_tokens must be an integer from 1"),
        (CHAT, {"n": True}, "n must be an integer"),
        (CHAT, {"seed": 10**400}, "seed must be"),
        (CHAT, {"stop": ["a"] * 33}, "stop takes up to 32"),
        (CHAT, {"stop": 1}, "stop must be"),
        (CHAT, {"top_logprobs": 2}, "logprobs must be true"),
        (CHAT, {"logit_bias": {"1": 5}}, "logit_bias is not implemented"),
        (CHAT, {"mirostat\ud800": 2}, "mirostat\ud800 is not implemented"),
        (CHAT, {"stream_options": {"x": 1}}, "stream_options.x is not implemented"),
        (CHAT, {"response_format": {"type": "yaml"}}, "response_format.type must be"),
        (CHAT, schema({"type": "array", "uniqueItems": True}), "uniqueItems"),
        (CHAT, schema({"$ref": "#/absent"}) | {"stream": True}, "schema cannot be enforced"),
        (CHAT, schema({"not": {}, "x-guidance": {"lenient": True}}), "schema cannot be enforced"),
        (CHAT, schema({"const": "a" * 2**20}), "more than 1,048,576 characters"),
        (COMPLETIONS, {"prompt": ""}, "the prompt is empty"),
        (COMPLETIONS, {"prompt": [1, "a"]}, "prompt must be"),
        (COMPLETIONS, {"prompt": [999]}, "outside the vocabulary"),
        (COMPLETIONS, {"prompt": ["a"] * 65, "n": 2}, "at most 64"),
        (COMPLETIONS, {"suffix": "end"}, "suffix is not implemented"),
        (COMPLETIONS, {"best_of": 3}, "best_of is not implemented"),
        (COMPLETIONS, {"echo": True, "logprobs": 1}, "echo is not implemented"),
        ("/v1/embeddings", {}, "does not embed"),
        (CHAT, b"{", "not valid JSON"),
        (CHAT, b"\xff\xff\xff", "not valid JSON"),
        (CHAT, b'{"temperature": NaN}', "NaN"),
        (CHAT, b"[]", "must be a JSON object"),
        pytest.param(CHAT, b"[" * 10**5, "nested too deeply", id="deep"),
    ],
)
def test_bad_requests(path, body, message, served):
    if isinstance(body, dict):
        body = ({"messages": HELLO} if path == CHAT else {"prompt": "a"}) | body
    response = served.fetch(path, body)
    error = error_of(response)
    assert (response.status, error["type"]) == (400, "invalid_request_error")
    assert message in error["message"]
    assert "not implemented" not in message or error["param"] == message.split()[0]


def test_a_prompt_that_is_too_long(served):
    huge = "ab " * (3 * 2**20)
    for call in (
        lambda: served.chat([{"role": "user", "content": huge}], stream=True),
        lambda: served.chat(HELLO, max_tokens=2040),
        lambda: served.complete(huge),
        lambda: served.complete([1] * 2048),
    ):
        with pytest.raises(openai.BadRequestError, match="context of 2048") as raised:
            call()
        assert raised.value.code == "context_length_exceeded"


def test_models_health_and_unknown_paths(served):
    assert [each.id for each in served.client.models.list()] == ["org/tiny"]
    assert served.client.models.retrieve("org/tiny").max_model_len == 2048
    with pytest.raises(openai.NotFoundError, match="org/tiny"):
        served.client.models.retrieve("gpt")
    assert json.loads(served.fetch("/health").text) == {"status": "ok"}
    for path, status in (("/v1/responses", 404), (CHAT, 405)):
        response = served.fetch(path)
        assert (response.status, path in error_of(response)["message"]) == (status, True)


def test_metrics_count_requests_and_tokens(folder):
    with serving(models.load(folder)) as served:
        usage = served.complete("abc", max_tokens=7).usage
        served.fetch(CHAT, {})
        assert served.metric("requests_total", path=COMPLETIONS, status="200") == 1
        assert served.metric("requests_total", path=CHAT, status="400") == 1
        assert served.metric("prompt_tokens_total") == usage.prompt_tokens == 4
        assert served.metric("generated_tokens_total") == usage.completion_tokens == 7
        assert served.metric("sequences_total", reason="length") == 1
        assert served.metric("first_token_seconds_count") == 1


def test_a_model_without_a_template_only_completes(tmp_path):
    tiny_models.byte_tokenizer().save(str(tiny_models.llama().save(tmp_path) / "tokenizer.json"))
    with serving(models.load(tmp_path)) as served:
        choice = served.complete("a", extra_body=schema({"enum": ["yes"]})).choices[0]
        assert (choice.text, choice.finish_reason) == ('"yes"', "stop")
        with pytest.raises(openai.BadRequestError, match="has no chat template"):
            served.chat(HELLO)


def test_embeddings(tmp_path):
    model = models.load(tiny_models.save_sentence_model(tmp_path, max_seq_length=20))
    texts = [f"text {index}" for index in range(100)]
    with serving(model) as served:

        def embed(given, **options):
            response = served.client.embeddings.create(model="any", input=given, **options)
            assert [item.index for item in response.data] == list(range(len(response.data)))
            return [item.embedding for item in response.data], response.usage.prompt_tokens

        expected = model.embed(texts).tolist(), sum(len(text) + 2 for text in texts)
        assert embed(texts) == embed(texts, encoding_format="float") == expected  # First in base64.
        assert embed(list(map(model.encode, texts)), dimensions=24) == expected
        assert embed("a" * 19, extra_body={"truncate": True}) == embed("a" * 18)
        for given, options, message in (
            (["a", "a" * 19], {}, r"input\[1\] has more tokens than the model's context of 20"),
            ([], {}, "input must be"),
            (["a"] * 2049, {}, "at most 2048"),
            ("a", {"dimensions": 8}, "dimensions is not implemented"),
        ):
            with pytest.raises(openai.BadRequestError, match=message):
                embed(given, **options)
        with pytest.raises(openai.BadRequestError, match="does not generate"):
            served.complete("a")
        assert served.metric("requests_total", status="200") == 5


@pytest.mark.reference
def test_a_real_model_holds_a_conversation():
    with serving(models.load("HuggingFaceTB/SmolLM2-135M-Instruct")) as served:
        messages = [{"role": "user", "content": "What is the capital of France?"}]
        choice = served.chat(messages).choices[0]
        assert ("Paris" in choice.message.content, choice.finish_reason) == (True, "stop")
        messages += [choice.message, {"role": "user", "content": "And of Italy?"}]
        assert "Rome" in served.chat(messages, max_tokens=20).choices[0].message.content
        answer = {"type": "object", "properties": {"capital": {"enum": ["Oslo", "Paris", "Rome"]}}}
        answer |= {"required": ["capital"], "additionalProperties": False}
        reply = served.chat(messages[:1], **schema(answer)).choices[0].message.content
        assert json.loads(reply) == {"capital": "Paris"}
