"""Where a checkpoint keeps its chat templates."""

import pytest
import tiny_models
import tiny_tokenizers

from infini import models


@pytest.mark.parametrize(
    ("options", "files", "expected"),
    [
        ({}, {}, (None, {})),
        ({"chat_template": "a"}, {"chat_template.json": '{"chat_template": "b"}'}, ("a", {})),
        ({}, {"chat_template.json": '{"chat_template": "b"}'}, ("b", {})),
        ({"chat_template": [{"name": "rag", "template": "r"}]}, {}, (None, {"rag": "r"})),
        (
            {"chat_template": "a"},
            {"chat_template.jinja": "j", "additional_chat_templates/tool_use.jinja": "t"},
            ("j", {"tool_use": "t"}),
        ),
    ],
)
def test_the_templates_of_a_checkpoint(options, files, expected, tmp_path):
    options |= {"tokenizer_class": "LlamaTokenizer", "eos_token": {"content": "<unk>"}}
    tiny_tokenizers.save(tiny_models.llama().save(tmp_path), tiny_tokenizers.llama(), **options)
    (tmp_path / "additional_chat_templates").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    tokenizer = models.load(tmp_path)._tokenizer
    assert (tokenizer.chat_template, tokenizer.chat_templates) == expected
    assert tokenizer.special_tokens == {
        "unk_token": "<unk>",
        "bos_token": "<s>",
        "eos_token": "<unk>",
    }
