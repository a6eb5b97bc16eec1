"""`infiniops embed`: from a file of texts to a file of vectors."""

import codecs
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from infini import models
from infini.models.loading._extra import require

_CHUNK_TEXTS = 256
_SECONDS_BEFORE_BAR = 1.0
# Not str.splitlines, whose form feeds and separators would shift the rows against the lines.
_LINE_END = re.compile(r"(?<!\r)\r*\n|\r")
_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def read_texts(file: str, encoding: str | None) -> list[str]:
    """A text for each line, blank ones too, except at the end. `-` is standard input."""
    text = _read_text(file, encoding).removeprefix("\N{BYTE ORDER MARK}")
    if "\0" in text:
        line = _last_line(text[: text.index("\0")])
        raise ValueError(
            f"{file}, line {line}, has a NUL character; if the file is UTF-16 or UTF-32, name its"
            " encoding, as in --encoding utf-16-le"
        )
    lines = _LINE_END.split(text)
    while lines and not lines[-1].strip():
        lines.pop()
    return lines


def _read_text(file: str, encoding: str | None) -> str:
    data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    declared = json.detect_encoding(data) if data.startswith(_BYTE_ORDER_MARKS) else "utf-8"
    try:
        return data.decode(encoding or declared)
    except UnicodeDecodeError as error:
        line = _last_line(data[: error.start].decode(encoding or declared, "replace"))
        raise ValueError(
            f"{file}, line {line}, is not valid {encoding or declared}; name its encoding, as in"
            " --encoding cp1252"
        ) from None


def _last_line(text: str) -> int:
    return len(_LINE_END.findall(text)) + 1


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """A file that is replaced atomically, or else standard output."""
    if path is None:
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with path.open("wb") as output:
            yield output
    else:
        path = path.resolve()
        if not path.parent.is_dir():
            raise FileNotFoundError(f"the folder {path.parent} does not exist")
        # It has no name, so a process that is killed during the long work leaves nothing.
        with tempfile.TemporaryFile(dir=path.parent) as output:
            yield output
            output.seek(0)
            _replace(path, output)


def _replace(path: Path, content: BinaryIO) -> None:
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with unfinished.open("wb") as copy:
            shutil.copyfileobj(content, copy)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_vectors(model: models.Model, texts: list[str], output: BinaryIO, *, npy: bool) -> None:
    """Writes NumPy's format, or else a JSON list on each line."""
    no_rows = model.embed([])  # Raises for a decoder, also for an empty file.
    if npy:
        header = np.lib.format.header_data_from_array_1_0(no_rows)
        np.lib.format.write_array_header_1_0(output, header | {"shape": (len(texts), model.width)})
    # `disable=None` keeps the bar to terminals.
    bar = require("tqdm").tqdm(
        total=len(texts), unit="text", delay=_SECONDS_BEFORE_BAR, disable=output.isatty() or None
    )
    with bar:
        for start in range(0, len(texts), _CHUNK_TEXTS):
            vectors = model.embed(texts[start : start + _CHUNK_TEXTS])
            if npy:
                output.write(vectors.tobytes())
            else:
                output.writelines(f"[{', '.join(map(str, row))}]\n".encode() for row in vectors)
            bar.update(len(vectors))
