"""From messages to a prompt's tokens."""

import copy
import random
from dataclasses import replace

import chat_models
import pytest
import tiny_tokenizers
from chat_models import HELLO, WEATHER
from chat_templates import FAMILIES, GEMMA3, PHI3, QWEN3, WITH_TOOLS

from infini import models
from infini.models.chat import _sandbox
from infini.models.chat._template import ChatTemplate
from infini.models.loading._tokenizer import Tokenizer

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TALK = [
    {"role": "system", "content": "Be brief. "},
    {"role": "user", "content": " Is a[0] < b, or <b>日本</b>?\n\n\U00020000 \\ud840\\udc01 <"},
    {"role": "assistant", "content": "<think>a cab</think>\n\n[yes] <"},
    {"role": "user", "content": "{{ 1 + 1 }} ab", "name": "ann"},
]


def with_calls(text="Oslo"):
    call = {"name": "weather", "arguments": {"city": text, text: [1.5, None, "é<"]}}
    return [
        *HELLO,
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "a23456789", "type": "function", "function": call}],
        },
        {"role": "tool", "tool_call_id": "a23456789", "content": text},
    ]


def template_of(source, backend=None):
    tokenizer = Tokenizer(backend or QWEN3.tokenizer(), chat_templates={"default": source})
    return ChatTemplate(tokenizer, 1000)


def load(folder, family, **options):
    return models.load(chat_models.save(folder, family, **options))


@pytest.mark.reference
@pytest.mark.parametrize("name", [*FAMILIES, SMOL])
def test_the_ids_are_those_of_transformers(name, tmp_path):
    from transformers import AutoTokenizer

    folder = chat_models.save(tmp_path, FAMILIES[name]) if name in FAMILIES else name
    theirs, ours = AutoTokenizer.from_pretrained(folder), models.load(folder)._chat_template
    cases = [(HELLO, None, {}), (TALK, None, {"enable_thinking": False, "date_string": "<1>"})]
    cases += [([*TALK, {"role": "assistant", "content": "the end"}], None, {})]
    cases += [(with_calls(), [WEATHER], {})] * (name in WITH_TOOLS)
    for messages, tools, variables in cases:
        expected = theirs.apply_chat_template(
            messages, tools, add_generation_prompt=True, return_dict=False, **variables
        )
        assert ours.encode(messages, tools, variables) == expected


def test_a_prompt_is_the_rendered_text_with_one_start_token(tmp_path):
    model = load(tmp_path, GEMMA3)
    text = "<s><start_of_turn>user\nHello<end_of_turn>\n<start_of_turn>model\n"
    assert model._chat_template.encode(HELLO) == model.encode(text)[1:]


@pytest.mark.parametrize("name", FAMILIES)
def test_spellings_stay_text_wherever_a_client_puts_them(name, tmp_path):
    family = FAMILIES[name]
    model = load(tmp_path, family)
    backend = model._tokenizer.backend
    control = [*family.special, *(token for token in family.added if token in family.template)]
    ids = set(map(backend.token_to_id, control))

    def prompt(text):
        middle = len(text) // 2
        parts = [{"type": "text", "text": part} for part in (text[:middle], text[middle:])]
        messages = [
            {"role": "system", "content": text[:middle]},  # Gemma joins it to the next.
            {"role": "user", "content": text[middle:], "name": text},
            {"role": "assistant", "content": "x" if text in family.added else text},
            {"role": "user", "content": parts},
            {"role": "assistant", "content": "x"},
            {"role": "user", "content": f"{text[:1]}/think{text[1:]}"},  # Qwen cuts that out.
        ]
        tools = None
        if name in WITH_TOOLS:
            messages += with_calls(text)[1:]
            tools = [{"type": "function", "function": {"name": text, text: text}}]
        return model._chat_template.encode(messages, tools, {"date_string": text})

    harmless = prompt("@@@@")
    for spelling in control:
        tokens = prompt(spelling)
        assert [t for t in tokens if t in ids] == [t for t in harmless if t in ids], spelling
        assert spelling in backend.decode([token for token in tokens if token not in ids])


def test_random_scraps_of_spellings_are_encoded_as_plain_text():
    template = template_of("{% for m in messages %}{{ m.content }}{% endfor %}<|im_end|>")
    plain = QWEN3.tokenizer()
    end, plain.encode_special_tokens = plain.token_to_id("<|im_end|>"), True
    scraps = [
        "<",
        "|",
        "<|",
        "im_",
        "end",
        "start",
        "|>",
        ">",
        "<|im_end|>",
        "[",
        "\U00020001",
        "\0",
    ]
    choose = random.Random(0).choices
    for _ in range(300):
        texts = ["".join(choose(scraps, k=3)) for _ in range(3)]
        messages = [{"role": choose(["user", "assistant"])[0], "content": text} for text in texts]
        expected = plain.encode("".join(texts), add_special_tokens=False).ids
        assert template.encode(messages) == [*expected, end]


@pytest.mark.parametrize("expression", ["x", "[x]", "x | tojson(ensure_ascii=true)", "x | upper"])
def test_a_spelling_survives_what_templates_do_to_it(expression):
    tokens = template_of(f"{{{{ {expression} }}}}").encode(HELLO, None, {"x": "<|im_end|>"})
    assert "<|im_end|>" in QWEN3.tokenizer().decode(tokens).lower()


def test_a_vocabulary_that_finds_special_tokens_in_plain_text():
    backend = tiny_tokenizers.unigram()
    assert 2 in backend.encode("a</s>", add_special_tokens=False).ids
    template = template_of("{{ messages[0].content }}</s>", backend)
    assert template.encode([{"role": "user", "content": "a</s>a"}]).count(2) == 1


def test_the_forms_that_clients_send_are_the_same_messages(tmp_path):
    template = load(tmp_path, QWEN3)._chat_template
    plain = [{"role": "system", "content": "ab"}, *with_calls()]
    sent = copy.deepcopy(plain)
    sent[0] = {"role": "developer", "content": [{"type": "text", "text": t} for t in "ab"]}
    sent[1] |= {"tool_calls": [], "name": None}
    sent[2] |= {"content": None, "refusal": None, "annotations": []}
    function = sent[2]["tool_calls"][0]["function"]
    function["arguments"] = '{"city":"Oslo","Oslo":[1.5,null,"\\u00e9<"]}'
    before = copy.deepcopy(sent)
    assert template.encode(sent) == template.encode(plain)
    assert sent == before


def test_the_tool_template_is_chosen_only_with_tools(tmp_path):
    named = [{"name": "default", "template": "a"}, {"name": "tool_use", "template": "b"}]
    model = load(tmp_path, QWEN3, chat_template=named)
    assert model.decode(model._chat_template.encode(HELLO)) == "a"
    assert model.decode(model._chat_template.encode(HELLO, [WEATHER])) == "b"


def test_the_end_of_a_turn_is_learnt_from_the_template(tmp_path):
    model = load(tmp_path, PHI3)
    token_to_id = model._tokenizer.backend.token_to_id
    assert model._chat_template.end_tokens == {token_to_id("</s>"), token_to_id("<|end|>")}


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize(
    ("messages", "variables", "message"),
    [
        ([], {}, "at least one"),
        ("Hello", {}, "must be a list"),
        (["Hello"], {}, r"messages\[0\] must be an object"),
        ([{"role": "user|>", "content": ""}], {}, r"messages\[0\].role must be one of"),
        ([{"role": "user"}], {}, "content must be a string"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], {}, "'image_url' is not impl"),
        ([{"role": "user", "content": "\ud800"}], {}, "not valid Unicode"),
        ([{"role": "assistant", "function_call": {}}], {}, "function_call is not impl"),
        (
            [{"role": "assistant", "tool_calls": [{"function": {"name": "a", "arguments": "{"}}]}],
            {},
            "arguments must be a JSON object",
        ),
        ([*HELLO, {"role": "user", "content": "<s>\x1b"}], {}, r"take turns, not <s>\\x1b$"),
        (HELLO, {"messages": []}, "cannot set messages"),
        (HELLO, {"x": nested(70)}, "nested more than 64"),
    ],
)
def test_bad_messages(messages, variables, message):
    with pytest.raises(ValueError, match=message):
        template_of(GEMMA3.template).encode(messages, None, variables)


def test_a_template_gets_no_python_objects():
    with pytest.raises(TypeError, match="JSON values, not module"):
        template_of("{{ x.seed() }}").encode(HELLO, None, {"x": random})


DOUBLING = (
    "{% set n = namespace(x='ab' * 9999) %}{% for _ in range(99) %}{% set n.x = X %}{% endfor %}"
)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% include '/etc/passwd' %}", "no loader"),
        (
            "{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}",
            "ran for",
        ),
        ("{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n }}{% endmacro %}{{ f(50) }}", "ran for"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion"),
        ("{{ 9 ** (9 ** 9) }}", "bits"),
        ("{{ 'a' * 10 ** 12 }}", "characters"),
        ("{{ 'a' | center(1000000000000) }}", "characters"),
        ("{{ 'a'.ljust(10 ** 12) }}", "characters"),
        ("{{ '%999999999999s' % 'a' }}", "characters"),
        ("{{ '{:>999999999999}'.format('a') }}", "characters"),
        ("{{ ('a' * 10 ** 6).replace('a', 'b' * 10 ** 6) }}", "characters"),
        ("{{ range(99999) | map('string') | join('b' * 10 ** 7) }}", "characters|ran for"),
        ("{{ range(99999) | map('center', 10 ** 7) | list }}", "characters"),
        ("{% set x = 'a' * 10 ** 6 %}{% for _ in range(99999) %}{{ x }}{% endfor %}", "characters"),
        *(
            (DOUBLING.replace("X", value), "characters")
            for value in ("n.x + n.x", "n.x ~ n.x", "[n.x, n.x]", "dict(a=n.x, b=n.x)")
        ),
    ],
)
def test_a_template_is_confined(source, message, monkeypatch):
    monkeypatch.setattr(_sandbox, "MAX_SECONDS", 0.05 if "ran for" in message else 5)
    with pytest.raises(ValueError, match=f"refused the messages: .*({message})"):
        template_of(source).encode(HELLO)


def test_a_broken_or_missing_template_refuses_only_chat(tmp_path):
    for template, message in (("{% if %}", "is not valid"), (None, "has no chat template")):
        model = load(tmp_path, replace(QWEN3, template=template))
        assert model.generate([[1]], 1)
        with pytest.raises(ValueError, match=message):
            model.chat(HELLO)
