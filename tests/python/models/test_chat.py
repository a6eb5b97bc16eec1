"""`model.chat` and `infiniops chat`."""

import io
import itertools
import os
import random
import re
import signal
import subprocess
import sys

import chat_models
import pytest
import tiny_models
from chat_models import HELLO, Script
from chat_templates import LLAMA3, QWEN3

from infini import models, ops
from infini.cli import _chat, _generate, main
from infini.models.chat._reply import Splitter

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HELLO_TEXT = "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"


@pytest.fixture
def model(tmp_path):
    return models.load(chat_models.save(tmp_path))


def generated(model, count=12, **options):
    """The reply to HELLO, by way of `generate`."""
    (new,) = model.generate([model.encode(HELLO_TEXT)[1:]], count, **options)
    end = model._tokenizer.backend.token_to_id("<|im_end|>")
    return model.decode(list(itertools.takewhile(end.__ne__, new)))


def test_a_reply_continues_the_rendered_prompt(model):
    assert model.chat(HELLO, 12) == "".join(model.chat(HELLO, 12, stream=True)) == generated(model)
    assert len(generated(model)) > 5


@pytest.mark.parametrize(
    ("config", "given", "meant"),
    [
        ({"do_sample": True}, {}, {"temperature": 1}),
        ({"temperature": 3, "min_p": 0.7}, {}, {"temperature": 3, "min_p": 0.7}),
        ({"do_sample": True, "temperature": 3}, {"top_k": 4}, {"temperature": 3, "top_k": 4}),
        ({"do_sample": True, "temperature": 3}, {"temperature": 0}, {}),
        ({"do_sample": False, "temperature": 3}, {}, {}),
        ({"do_sample": True, "temperature": 0}, {}, {}),
        ({"repetition_penalty": 0.1}, {}, {"repetition_penalty": 0.1}),
    ],
)
def test_chat_takes_the_models_sampling_defaults(config, given, meant, model, tmp_path):
    configured = models.load(chat_models.save(tmp_path / "other", generation=config))
    expected = generated(model, seed=3, **meant)
    assert configured.chat(HELLO, 12, seed=3, **given) == expected
    assert (expected != generated(model)) == bool(meant)
    assert "repetition_penalty" in config or generated(configured) == generated(model)


def test_a_filter_that_is_not_implemented_refuses_chat(tmp_path):
    model = models.load(
        chat_models.save(tmp_path, generation={"do_sample": True, "typical_p": 0.5})
    )
    with pytest.raises(ops.NotSupportedError, match="typical_p"):
        model.chat(HELLO)


@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        (None, "日本 and 日々 END"),
        ("日々", "日本 and "),
        (["END", " an"], "日本"),
        ("END!", "日本 and 日々 END"),
        (["", "日"], ""),
    ],
)
def test_stop_strings_span_tokens(stop, expected, model, monkeypatch):
    script = Script(model, monkeypatch, "日本 and 日々 END")
    assert model.chat(HELLO, stop=stop) == expected
    assert script.requests[0].is_cancelled


def test_a_stop_string_is_found_however_the_text_is_cut():
    rng = random.Random(0)
    for _ in range(2000):
        pieces = ["".join(rng.choices("ab", k=rng.randrange(4))) for _ in range(5)]
        markers = ["".join(rng.choices("ab", k=rng.randrange(2, 6))) for _ in range(2)]
        splitter, shown, text = Splitter(markers), "", "".join(pieces)
        for piece in pieces:
            shown += splitter.add(piece) if splitter.rest is None else ""
        starts = (text[:end] for end in range(len(text) + 1))
        first = next((start for start in starts if start.endswith(tuple(markers))), None)
        expected = text if first is None else min(first.removesuffix(each) for each in markers)
        assert shown + splitter.finish() == expected


def test_the_end_of_a_turn_ends_a_reply_though_the_config_lacks_it(tmp_path):
    tokenizer = tiny_models.byte_tokenizer()
    tokenizer.add_special_tokens(["!"])
    tiny_models.save_reciter(tmp_path, tokenizer, tokenizer.encode("Hello!yes!more").ids)
    (tmp_path / "chat_template.jinja").write_text(
        "{% for m in messages %}{{ m.content }}!{% endfor %}"
    )
    assert models.load(tmp_path).chat(HELLO) == "yes"


def test_the_next_turn_finds_its_history_in_the_prefix_cache(tmp_path):
    model = models.load(chat_models.save(tmp_path, LLAMA3))
    messages = [{"role": "user", "content": "A long story. " * 30}]
    reply = model.chat(messages, 5)
    first = model.statistics()
    model.chat([*messages, {"role": "assistant", "content": reply}, *HELLO], 5)
    assert model.statistics().cached_tokens > first.prompt_tokens - 16 > 400


def test_a_conversation_must_fit_the_context(model):
    with pytest.raises(ValueError, match=r"3072 or more tokens and .* exceed .* 2048"):
        model.chat([{"role": "user", "content": "ab " * 10**5}])
    with pytest.raises(ValueError, match=r"characters exceed .* 2048"):
        model.chat([{"role": "user", "content": "<" * 10**6}])
    with pytest.raises(ValueError, match=r"2049 messages exceed"):
        model.chat(HELLO * 2049)
    with pytest.raises(ValueError, match="and 2040 new ones exceed"):
        model.chat(HELLO, 2040, stream=True)


def scripted_command(model, monkeypatch, text):
    for module in (_chat, _generate):
        monkeypatch.setattr(module, "load_model", lambda *_, **__: model)
    return Script(model, monkeypatch, text)


def test_the_command_keeps_the_history_of_piped_lines(model, monkeypatch, capsys):
    script = scripted_command(model, monkeypatch, "Yes. No.")
    monkeypatch.setattr(sys, "stdin", io.StringIO("one\n\ntwo\n"))
    assert main(["chat", "model", "--system", "Obey", "--stop", " No"]) == 0
    assert capsys.readouterr() == ("Yes.\nYes.\n", "")
    expected = "system\nObey\nuser\none\nassistant\nYes.\nuser\ntwo\nassistant\n"
    assert model.decode(script.prompts[1]) == expected


def test_the_command_forgets_the_oldest_turns_of_a_full_context(model, monkeypatch, capsys):
    script = scripted_command(model, monkeypatch, "Yes")
    monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{c * 700}\n" for c in "XYZ")))
    assert main(["chat", "model", "--system", "Obey"]) == 0
    assert "forgets the 2 oldest messages" in capsys.readouterr().err
    assert re.findall("Obey|X{700}|Y{700}|Z{700}", model.decode(script.prompts[2])) == [
        "Obey",
        "Y" * 700,
        "Z" * 700,
    ]


def test_the_command_answers_one_message(model, tmp_path, capsys):
    assert main(["chat", str(tmp_path), "-n", "12", "Hello", "--min-p", "0.1", "--seed", "1"]) == 0
    assert capsys.readouterr().out == f"{generated(model, min_p=0.1, seed=1)}\n"


def test_generate_explains_an_empty_answer_of_a_chat_model(tmp_path, capsys):
    tokenizer = tiny_models.byte_tokenizer()
    ids = tokenizer.encode("Why?!").ids
    tiny_models.save_reciter(tmp_path, tokenizer, ids, eos_token_id=ids[-1])
    (tmp_path / "chat_template.jinja").write_text(QWEN3.template)
    assert main(["generate", str(tmp_path), "Why?"]) == main(["generate", str(tmp_path), "Wh"]) == 0
    out, err = capsys.readouterr()
    assert (out, err.count("infiniops chat")) == ("\ny?\n", 1)


class Terminal:
    def __init__(self, *arguments):
        self._ours, theirs = os.openpty()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "infini", "chat", *arguments],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"TERM": "dumb"},
            # A job in a shell's background inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(theirs)

    def type(self, text, until="\n> "):
        os.write(self._ours, text.encode())
        shown = b""
        while not re.search(until.encode(), shown):
            shown += os.read(self._ours, 4096)
        return shown.decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)


@pytest.mark.reference
def test_a_conversation_in_a_terminal():
    with Terminal(SMOL) as terminal:
        assert "Ctrl-D" in terminal.type("")
        assert "Paris" in terminal.type("What is the capital of \\\nFrance?\n")
        assert "Rome" in terminal.type("And of Italy?\n")
        terminal.type("/clear\n")
        terminal.type("Write a very long story.\n", until=r"story\.\s+\w+ \w+ \w+")
        terminal.process.send_signal(signal.SIGINT)
        terminal.type("")
        terminal.type("\x04", until="\n")
        assert terminal.process.wait() == 0
