"""`infiniops embed`."""

import io
import json
import os
import stat
import subprocess
import sys

import numpy as np
import pytest
import tiny_models
from decoding import interrupt_call

from infini import models
from infini.cli import _embed, main

TEXTS = ["café au lait", "", "one\u2028line\x0conly", " last "]


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_model(tmp_path, monkeypatch):
    tiny_models.save_sentence_model(tmp_path / "model")
    (tmp_path / "texts").write_text("\n".join(TEXTS), "utf-8")
    monkeypatch.chdir(tmp_path)


def embed(*arguments):
    return main(["embed", "model", *arguments])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("final_line_ends", [0, 1, 3])
def test_files_as_users_save_them(encoding, line_end, final_line_ends, tmp_path):
    text = line_end.join(TEXTS) + line_end * final_line_ends
    (tmp_path / "texts").write_bytes(text.encode(encoding))
    assert _embed.read_texts("texts", None) == TEXTS


def test_each_format_has_a_row_for_each_line(tmp_path, capsys, monkeypatch):
    texts = TEXTS * 70
    expected = models.load("model").embed(texts)
    (tmp_path / "texts").write_text("\n".join(texts), "utf-8")
    assert embed("texts", "-o", "out.npy") == embed("texts", "-o", "out.jsonl") == 0
    np.testing.assert_array_equal(np.load("out.npy"), expected, strict=True)
    lines = (tmp_path / "out.jsonl").read_text()
    np.testing.assert_array_equal(np.float32(list(map(json.loads, lines.splitlines()))), expected)

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(texts).encode())))
    assert embed("-") == 0
    assert capsys.readouterr() == (lines, "")


def test_an_empty_file_gives_no_rows(tmp_path):
    (tmp_path / "texts").write_bytes(b"")
    assert embed("texts", "-o", "out.npy") == 0
    assert np.load("out.npy").shape == (0, 24)


def test_another_encoding_must_be_named(tmp_path, capsys):
    (tmp_path / "texts").write_bytes("tea\r\ncafé".encode("cp1252"))
    assert embed("texts") == 1
    assert "texts, line 2, is not valid utf-8" in capsys.readouterr().err
    assert embed("texts", "--encoding", "cp1252", "-o", "out.npy") == 0
    np.testing.assert_array_equal(np.load("out.npy"), models.load("model").embed(["tea", "café"]))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("texts", [["Привет", "мир"], ["tea", "milk"], ["一つ", "二つ"]])
def test_wide_text_without_a_byte_order_mark_must_be_named(encoding, texts, tmp_path, capsys):
    (tmp_path / "texts").write_bytes("\n".join(texts).encode(encoding))
    assert embed("texts") == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert "--encoding" in err
    assert _embed.read_texts("texts", encoding) == texts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be"])
def test_a_named_encoding_may_have_its_byte_order_mark(encoding, tmp_path):
    (tmp_path / "texts").write_bytes("\ufefftea".encode(encoding))
    assert _embed.read_texts("texts", encoding) == ["tea"]


def test_a_killed_run_leaves_no_file():
    script = (
        "import os; from infini import cli, models; models.Model.embed = lambda *_: os._exit(9);"
        "cli.main(['embed', 'model', 'texts', '-o', 'out.npy'])"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert sorted(os.listdir()) == ["model", "texts"]


def test_an_interrupt_leaves_the_old_output(tmp_path, monkeypatch):
    (tmp_path / "texts").write_text("text\n" * 600)
    (tmp_path / "out.npy").write_text("old")
    interrupt_call(monkeypatch, models.Model, "embed", 1)
    assert embed("texts", "-o", "out.npy") == 130
    assert (tmp_path / "out.npy").read_text() == "old"
    assert sorted(os.listdir()) == ["model", "out.npy", "texts"]


def test_a_pipe_is_written_and_not_replaced():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        assert embed("texts", "-o", "pipe") == 0
        assert len(pipe.readlines()) == len(TEXTS)
    assert stat.S_ISFIFO(os.stat("pipe").st_mode)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "absent"),
        (["texts", "-o", "texts"], "is the input"),
        (["texts", "-o", "absent/out.npy"], "absent does not exist"),
        (["texts", "-o", "model"], "directory"),
    ],
)
def test_bad_paths(arguments, message, capsys):
    assert embed(*arguments) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_run_shows_progress_on_a_terminal(terminal, capsys, monkeypatch):
    monkeypatch.setattr(_embed, "_SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert embed("texts", "-o", "out.npy") == 0
    assert ("4/4" in capsys.readouterr().err) == terminal
