"""Chat templates in the manner of five families, with the tokens that each needs."""

from dataclasses import dataclass

import tiny_models
import tiny_tokenizers
from tokenizers import AddedToken, processors


@dataclass(frozen=True)
class Family:
    template: str
    special: tuple  # The first begins a text, and the second ends one.
    added: tuple = ()
    sentencepiece: bool = False
    strips_after: bool = False

    def tokenizer(self):
        tokenizer = tiny_tokenizers.llama() if self.sentencepiece else tiny_models.byte_tokenizer()
        tokenizer.add_special_tokens(
            [AddedToken(text, rstrip=self.strips_after, normalized=False) for text in self.special]
        )
        tokenizer.add_tokens([AddedToken(text, normalized=False) for text in self.added])
        start = [(self.special[0], tokenizer.token_to_id(self.special[0]))]
        tokenizer.post_processor = processors.TemplateProcessing([start[0][0], "$A"], None, start)
        return tokenizer

    @property
    def config(self):
        return {
            "tokenizer_class": "LlamaTokenizer"
            if self.sentencepiece
            else "PreTrainedTokenizerFast",
            "chat_template": self.template,
            "bos_token": self.special[0],
            "eos_token": self.special[1],
        }


LLAMA3 = Family(
    """{{- bos_token }}
{%- set today = date_string if date_string is defined else strftime_now("%Y") %}
{{- "<|start_header_id|>system<|end_header_id|>\\n\\nThe year is " ~ today ~ ".\\n" }}
{%- for tool in tools or [] %}
    {{- tool | tojson(indent=4) ~ "\\n\\n" }}
{%- endfor %}
{{- "<|eot_id|>" }}
{%- for turn in messages %}
    {%- set speaker = "ipython" if turn.role == "tool" else turn.role %}
    {{- "<|start_header_id|>" + speaker + "<|end_header_id|>\\n\\n" }}
    {%- if "tool_calls" in turn %}
        {%- if turn.tool_calls | length != 1 %}
            {{- raise_exception("one call at a time") }}
        {%- endif %}
        {%- set wanted = turn.tool_calls[0].function %}
        {{- '{"name": "' + wanted.name + '", "parameters": ' + wanted.arguments | tojson + "}" }}
    {%- else %}
        {{- turn.content | trim }}
    {%- endif %}
    {{- "<|eot_id|>" }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- "<|start_header_id|>assistant<|end_header_id|>\\n\\n" }}
{%- endif %}""",
    (
        "<|begin_of_text|>",
        "<|end_of_text|>",
        "<|eot_id|>",
        "<|start_header_id|>",
        "<|end_header_id|>",
        "<|python_tag|>",
    ),
)

QWEN3 = Family(
    """{%- if tools %}
<|im_start|>system
Tools:
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}
Put each call between <tool_call> and </tool_call>.<|im_end|>
{% endif %}
{%- set seen = namespace(question=0) %}
{%- for turn in messages %}
    {%- if turn.role != "user" or turn.content.startswith("<tool_response>") %}
        {%- continue %}
    {%- endif %}
    {%- set seen.question = loop.index0 %}
{%- endfor %}
{%- for turn in messages %}
    {%- if turn.role == "tool" %}
        {{- "<|im_start|>user\\n<tool_response>\\n" + turn.content + "\\n</tool_response>" }}
    {%- elif turn.role == "assistant" %}
        {{- "<|im_start|>assistant\\n" }}
        {%- generation %}
        {%- if "</think>" in turn.content and loop.index0 < seen.question %}
            {{- turn.content.split("</think>")[-1].lstrip() }}
        {%- else %}
            {{- turn.content }}
        {%- endif %}
        {%- for call in turn.tool_calls or [] %}
            {{- '<tool_call>\\n{"name": "' ~ call.function.name ~ '", "arguments": ' }}
            {{- call.function.arguments | tojson ~ "}\\n</tool_call>" }}
        {%- endfor %}
        {%- endgeneration %}
    {%- else %}
        {{- "<|im_start|>" + turn.role + "\\n" + (turn.name ~ ": " if turn.name else "") }}
        {{- turn.content | replace("/think", "") }}
    {%- endif %}
    {{- "<|im_end|>\\n" }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- "<|im_start|>assistant\\n" }}
    {%- if enable_thinking is false %}{{ "<think>\\n\\n</think>\\n\\n" }}{% endif %}
{%- endif %}""",
    ("<|endoftext|>", "<|im_end|>", "<|im_start|>"),
    ("<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"),
)

GEMMA3 = Family(
    """{{ bos_token }}
{%- set has_system = messages[0]["role"] == "system" -%}
{%- for turn in (messages[1:] if has_system else messages) -%}
    {%- if turn["content"] == "the end" %}{% break %}{% endif -%}
    {%- if (turn["role"] == "user") != loop.index is odd -%}
        {{ raise_exception("user and assistant must take turns, not " ~ turn["content"]) }}
    {%- endif -%}
    {{ "<start_of_turn>" + {"assistant": "model"}.get(turn["role"], "user") + "\\n" }}
    {%- if loop.first and has_system %}{{ messages[0]["content"] }}{% endif -%}
    {{ turn["content"] | trim + "<end_of_turn>\\n" }}
{%- endfor -%}
{%- if add_generation_prompt %}{{ "<start_of_turn>model\\n" }}{% endif -%}""",
    ("<s>", "</s>", "<start_of_turn>", "<end_of_turn>"),
    ("\n\n", "<b>"),
    sentencepiece=True,
)

PHI3 = Family(
    "{% for turn in messages %}{{ '<|' + turn['role'] + '|>\\n' + turn['content'] + '<|end|>\\n' }}"
    "{% endfor %}{{ '<|assistant|>\\n' if add_generation_prompt else eos_token }}",
    ("<s>", "</s>", "<|system|>", "<|user|>", "<|assistant|>", "<|end|>"),
    sentencepiece=True,
    strips_after=True,
)

_MISTRAL = """{{- bos_token }}
{%- if tools %}{{ "[AVAILABLE_TOOLS] " + tools | tojson + "[/AVAILABLE_TOOLS]" }}{% endif %}
{%- for turn in messages %}
    {%- if turn.role in ("user", "system") %}
        {{- "[INST] " + turn.content + "[/INST]" }}
    {%- elif turn.role == "tool" %}
        {{- "[TOOL_RESULTS] " + turn.content + "[/TOOL_RESULTS]" }}
    {%- elif turn.tool_calls is defined %}
        {%- if turn.tool_calls | map(attribute="id") | map("length") | reject("eq", 9) | list %}
            {{- raise_exception("an id has nine characters") }}
        {%- endif %}
        CALLS{{ eos_token }}
    {%- else %}
        {{- " " + turn.content | trim + eos_token }}
    {%- endif %}
{%- endfor %}"""
_MISTRAL_TOKENS = ("<s>", "</s>", "[TOOL_CALLS]", "[ARGS]")
_MISTRAL_TOKENS += tuple(
    f"[{end}{name}]" for name in ("INST", "AVAILABLE_TOOLS", "TOOL_RESULTS") for end in ("", "/")
)
MISTRAL = Family(
    _MISTRAL.replace(
        "CALLS{",
        '{{- "[TOOL_CALLS] " + turn.tool_calls | map(attribute="function") | list | tojson }}{',
    ),
    _MISTRAL_TOKENS,
    sentencepiece=True,
)
NEW_MISTRAL = Family(
    _MISTRAL.replace(
        "CALLS{",
        "{%- for call in turn.tool_calls %}[TOOL_CALLS]{{ call.function.name }}[ARGS]"
        "{{- call.function.arguments | tojson }}{% endfor %}{",
    ),
    _MISTRAL_TOKENS,
)
# Its markers are plain text.
HERMES = Family(QWEN3.template, QWEN3.special)

FAMILIES = {
    "llama3": LLAMA3,
    "qwen3": QWEN3,
    "gemma3": GEMMA3,
    "phi3": PHI3,
    "mistral": MISTRAL,
    "new_mistral": NEW_MISTRAL,
    "hermes": HERMES,
}
WITH_TOOLS = ["llama3", "qwen3", "mistral", "new_mistral", "hermes"]
