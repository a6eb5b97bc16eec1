"""The `infiniops` command."""

import os
import re
import subprocess
import sys

import pytest
import tiny_models
from decoding import interrupt_call

from infini import models, ops
from infini.cli import main


@pytest.fixture
def folder(tmp_path):
    tokenizer = tiny_models.byte_tokenizer()
    return str(tiny_models.save_reciter(tmp_path, tokenizer, tokenizer.encode("hi 日本!").ids))


def run_process(*arguments, **options):
    command = [sys.executable, "-m", "infini", *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, **options)


def test_generate_prints_the_continuation(folder, capsys, set_threads):
    set_threads(2)
    assert main(["generate", folder, "hi", "-n", "8", "--threads", "1", "--device", "cpu"]) == 0
    assert capsys.readouterr() == (" 日本!\n", "")
    assert ops.get_num_threads() == 1


def test_generate_samples_as_its_flags_say(tmp_path, capsys):
    tiny_models.byte_tokenizer().save(str(tiny_models.llama().save(tmp_path) / "tokenizer.json"))
    model = models.load(tmp_path)
    expected = model.generate(["hi"], 64, temperature=3, top_k=20, top_p=0.7, seed=5)
    flags = ["--temperature", "3", "--top-k", "20", "--top-p", "0.7", "--seed", "5"]
    assert main(["generate", str(tmp_path), "hi", *flags]) == 0
    assert capsys.readouterr().out == f"{expected[0]}\n"
    assert expected != model.generate(["hi"], 64)


def test_characters_beyond_the_locale_are_replaced(folder):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    result = run_process("generate", folder, "hi", "-n8", stdout=subprocess.PIPE, env=environment)
    assert (result.returncode, result.stdout) == (0, b" ??!\n")


def test_a_closed_pipe_is_quiet(folder):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        result = run_process("generate", folder, "hi", stdout=closed)
    assert (result.returncode, result.stderr) == (141, b"")


def test_an_interrupt_is_quiet(folder, capsys, monkeypatch):
    interrupt_call(monkeypatch, models.Request, "_wait", 1)
    assert main(["generate", folder, "hi"]) == 130
    assert capsys.readouterr() == (" ", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["generate", "{}/absent", "hi"], "does not exist"),
        (["generate", "{}", ""], "empty"),
        (["generate", "{}", "a\udcff"], "not valid Unicode"),
        (["generate", "{}", "hi", "-n", "999"], "context of 200"),
        (["generate", "{}", "hi", "--device", "abacus"], "abacus"),
        (["generate", "{}", "hi", "--top-p", "0"], "top_p is 0"),
        (["embed", "{}", "{}/config.json"], "is a decoder"),
        (["demo", "--device", "abacus"], "abacus"),
    ],
)
def test_errors_are_one_line(arguments, message, folder, capsys):
    assert main([argument.format(folder) for argument in arguments]) == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert re.fullmatch(f"infiniops: error: .*{message}.*\n", err)


def test_errors_escape_control_characters(tmp_path, capsys):
    assert main(["generate", f"{tmp_path}/\x1b[2J\x9b", "hi"]) == 1
    with pytest.raises(SystemExit):
        main(["inspect", "one", "\x1b[2J\x9b"])
    err = capsys.readouterr().err
    assert err.count(r"\x1b[2J\x9b") == 2
    assert err.replace("\n", "").isprintable()


@pytest.mark.parametrize(("terminal", "shown"), [(True, r"\x1b[2J\x9b"), (False, "\x1b[2J\x9b")])
def test_a_model_cannot_steer_the_terminal(terminal, shown, tmp_path, capsys, monkeypatch):
    tokenizer = tiny_models.byte_tokenizer()
    tiny_models.save_reciter(tmp_path, tokenizer, tokenizer.encode("a\x1b[2J\x9b\t\n").ids)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    assert main(["generate", str(tmp_path), "a", "-n", "8"]) == 0
    assert capsys.readouterr().out == f"{shown}\t\n\n"


def test_the_demo_needs_no_extra_and_shows_equal_varied_tokens(capsys, monkeypatch):
    for package in ("huggingface_hub", "safetensors", "tokenizers", "tqdm"):
        monkeypatch.setitem(sys.modules, package, None)
    assert main(["demo"]) == 0
    out = capsys.readouterr().out
    shown = dict(re.findall(r"^(\w+) +[\d,]+ tokens/s +([\d ]+)", out, re.MULTILINE))
    assert shown["eager"] == shown["replay"]
    assert shown["alone"] == shown["batched"]
    assert len(set(shown["eager"].split())) >= 8
    assert "The tokens are equal." in out


def test_the_demo_fails_if_replay_differs(capsys, monkeypatch):
    monkeypatch.setattr(ops.Graph, "replay", lambda graph: None)
    assert main(["demo"]) == 1
    assert "DIFFER" in capsys.readouterr().out
