"""Tool calls, in each family's format."""

import json
from dataclasses import replace

import chat_models
import openai
import pytest
from chat_models import CLOCK, HELLO, WEATHER, Script
from chat_templates import FAMILIES, GEMMA3, QWEN3, WITH_TOOLS
from serving import serving

from infini import models

TOOLS = [WEATHER, CLOCK]
STRICT = [{**WEATHER, "function": WEATHER["function"] | {"strict": True}}, CLOCK]
OSLO, TIME = ("weather", {"city": "Oslo"}), ("clock", {})


def written(family, *calls):
    """As the family's models write them."""
    objects = [json.dumps({"name": name, "arguments": arguments}) for name, arguments in calls]
    return {
        "llama3": "; ".join(objects).replace('"arguments"', '"parameters"'),
        "mistral": f"[TOOL_CALLS] [{', '.join(objects)}]",
        "new_mistral": "".join(f"[TOOL_CALLS]{name}[ARGS]{json.dumps(a)}" for name, a in calls),
    }.get(family, "\n".join(f"<tool_call>\n{each}\n</tool_call>" for each in objects))


@pytest.fixture(scope="module", params=WITH_TOOLS)
def served(request, tmp_path_factory):
    model = models.load(chat_models.save(tmp_path_factory.mktemp("tools"), FAMILIES[request.param]))
    with serving(model) as served:
        served.model, served.family = model, request.param
        yield served


def outcome(choice):
    calls = [call.function for call in choice.message.tool_calls or []]
    parsed = [(call.name, json.loads(call.arguments)) for call in calls]
    return choice.message.content or "", parsed, choice.finish_reason


def ask(served, tools=TOOLS, **options):
    """The text, the calls and the finish reason, which a stream must give too."""
    whole = outcome(served.chat(HELLO, tools=tools, **options).choices[0])
    state = openai.lib.streaming.chat.ChatCompletionStreamState()
    for chunk in served.chat(HELLO, tools=tools, stream=True, **options):
        state.handle_chunk(chunk)
    assert outcome(state.current_completion_snapshot.choices[0]) == whole
    return whole


def test_calls_are_read_from_a_reply(served, monkeypatch):
    tricky = ("weather", {"city": '}</tool_call> "é" ]'})
    script = Script(served.model, monkeypatch, written(served.family, tricky, TIME))
    assert ask(served) == ("", [tricky, TIME], "tool_calls")
    assert ask(served, parallel_tool_calls=False) == ("", [tricky], "tool_calls")
    assert "Tells the time" in served.model.decode(script.prompts[0])
    is_llama = served.family == "llama3"
    script.text = ("<|python_tag|>" if is_llama else "I look.\n\n") + written(served.family, OSLO)
    assert ask(served) == ("" if is_llama else "I look.", [OSLO], "tool_calls")


def test_what_is_no_call_stays_text(served, monkeypatch):
    script = Script(served.model, monkeypatch)
    whole = written(served.family, OSLO)
    unknown, broken = whole.replace("weather", "launch"), whole.replace('"Oslo"', "Oslo")
    for script.text in ("Fine,  thanks <tool \n", '{"a": 1}', f"So {unknown}", unknown, broken):
        text, calls, reason = ask(served)
        assert (text.replace("] ", "]"), calls, reason) == (
            script.text.replace("] ", "]"),
            [],
            "stop",
        )
    script.text = whole
    text, calls, reason = ask(served, max_tokens=15)
    assert (whole[:5] in text, calls, reason) == (True, [], "length")
    assert ask(served, tool_choice="none")[1:] == ([], "stop")
    assert "Tells the time" not in served.model.decode(script.prompts[-1])


def test_a_call_that_is_only_drafted_in_reasoning_stays_text(served, monkeypatch):
    thought = f"<think>Not {written(served.family, TIME)} now.</think>"
    script = Script(served.model, monkeypatch, thought)
    assert ask(served)[1:] == ([], "stop")
    if served.family != "llama3":  # Its calls are the whole reply.
        script.text = thought + written(served.family, OSLO)
        assert ask(served, parallel_tool_calls=False)[1:] == ([OSLO], "tool_calls")


def test_numbers_in_arguments_are_not_rounded(served, monkeypatch):
    numbers = "[1234567890123456789.25, 1e400]"
    Script(served.model, monkeypatch, written(served.family, OSLO).replace('"Oslo"', numbers))
    call = served.chat(HELLO, tools=TOOLS).choices[0].message.tool_calls[0]
    assert call.function.arguments == f'{{"city": {numbers}}}'


def test_a_schema_may_spell_control_tokens(served):
    value = "".join(map(str, served.model._tokenizer.backend.get_added_tokens_decoder().values()))
    format = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"const": value}}}
    assert (
        json.loads(served.chat(HELLO, response_format=format).choices[0].message.content) == value
    )


def test_a_call_and_its_result_go_back_to_the_model(served, monkeypatch):
    script = Script(served.model, monkeypatch, written(served.family, OSLO))
    message = served.chat(HELLO, tools=TOOLS).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "9 degrees"}
    served.chat([*HELLO, message, result], tools=TOOLS)
    prompt = served.model._tokenizer.backend.decode(script.prompts[1], skip_special_tokens=False)
    assert prompt.index(script.text) < prompt.index("9 degrees")


def test_a_random_model_is_made_to_call(served):
    options = {"tools": TOOLS, "temperature": 5, "seed": 0, "n": 12}
    allowed = [TIME] + [
        ("weather", {"city": city} | hot)
        for city in ("Oslo", "Rome")
        for hot in ({}, {"hot": True}, {"hot": False})
    ]
    named = {"type": "function", "function": {"name": "weather"}}
    for choice, names in (("required", {"weather", "clock"}), (named, {"weather"})):
        outcomes = list(map(outcome, served.chat(HELLO, tool_choice=choice, **options).choices))
        assert {(text, reason) for text, _, reason in outcomes} == {("", "tool_calls")}
        calls = [call for _, calls, _ in outcomes for call in calls]
        assert all(call in allowed for call in calls)
        assert {name for name, _ in calls} == names
        assert len(calls) >= 12 if choice == "required" else len(calls) == 12


def test_strict_tools_allow_text_or_right_calls(served, monkeypatch):
    script = Script(served.model, monkeypatch, "Fine <b>.")
    assert ask(served, STRICT) == ("Fine <b>.", [], "stop")
    before = {"llama3": "", "qwen3": "<think>So</think>"}.get(served.family, "So")
    script.text = before + written(served.family, OSLO)
    if served.family == "mistral":  # Its tokenizer starts a text with a space.
        script.text = script.text.removeprefix(before)
        before = ""
    assert ask(served, STRICT) == (before, [OSLO], "tool_calls")
    script.text = script.text.replace("Oslo", "Bern")
    with pytest.raises(openai.InternalServerError, match="the mask forbids"):
        ask(served, STRICT)


def test_an_answer_in_json_or_a_call(served, monkeypatch):
    options = {"response_format": {"type": "json_object"}}
    script = Script(served.model, monkeypatch, written(served.family, TIME))
    assert ask(served, **options) == ("", [TIME], "tool_calls")
    if served.family != "mistral":
        script.text = '{"a": 1}'
        assert ask(served, **options) == (script.text, [], "stop")


@pytest.mark.parametrize(
    "family", [GEMMA3, replace(QWEN3, template=QWEN3.template.replace('{"name": "', "<function="))]
)
def test_a_template_without_a_known_format_is_refused(family, tmp_path):
    call = {"id": "a", "type": "function", "function": {"name": "clock", "arguments": "{}"}}
    with serving(models.load(chat_models.save(tmp_path, family))) as served:
        with pytest.raises(openai.BadRequestError, match="cannot call tools") as raised:
            served.chat(HELLO, tools=TOOLS)
        assert raised.value.param == "tools"
        with pytest.raises(openai.BadRequestError, match="cannot call tools"):
            served.chat([*HELLO, {"role": "assistant", "tool_calls": [call]}])
        assert served.chat(HELLO, tools=TOOLS, tool_choice="none", max_tokens=1).choices
        for options, message in (
            ({"tools": [{"type": "custom"}]}, r"tools\[0\].type must be"),
            ({"tools": [CLOCK, CLOCK]}, r"tools\[1\].function.name must be unique"),
            ({"tools": [{"function": {"name": 'a"\nstart: "'}}]}, "name must be"),
            ({"tool_choice": "required"}, "that tools lacks"),
            (
                {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "a"}}},
                "lacks",
            ),
        ):
            with pytest.raises(openai.BadRequestError, match=message):
                served.chat(HELLO, **options)
