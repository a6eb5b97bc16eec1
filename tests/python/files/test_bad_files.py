"""Whatever a file holds, loading it gives a graph or an error that names the cause."""

import contextlib
import os
import struct

import numpy as np
import pytest
import safetensors.numpy
from saved_file import SavedFile, layer

from infini import ops


@pytest.fixture
def path(tmp_path):
    layer().save(tmp_path / "graph.safetensors")
    return tmp_path / "graph.safetensors"


def assert_refused(path, message, error=ValueError):
    with pytest.raises(error, match=f"^cannot load .*{path.name}: .*{message}"):
        ops.load(path)


def test_every_truncation(path):
    for size in reversed(range(path.stat().st_size)):
        os.truncate(path, size)
        assert_refused(path, "truncated")


def test_a_flipped_bit_in_any_byte(path):
    content = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for offset, byte in enumerate(content):
            os.pwrite(file.fileno(), bytes([byte ^ 1 << offset % 8]), offset)
            assert_refused(path, "")
            os.pwrite(file.fileno(), bytes([byte]), offset)
    assert ops.load(path).operators


def test_other_kinds_of_file(path):
    content = path.read_bytes()
    for other, message in [
        (content + b"\n", "too long"),
        (b"version https://git-lfs.github.com/spec/v1\n", "not a safetensors file"),
        (struct.pack("<Q", 2**40) + content[8:], "header claims .* the limit is"),
        (safetensors.numpy.save({"w": np.ones(3)}), "holds no saved graph"),
    ]:
        path.write_bytes(other)
        assert_refused(path, message)
    path.unlink()
    os.mkfifo(path)
    assert_refused(path, "not a regular file")


def test_a_newer_version(path):
    file = SavedFile(path)
    file.metadata["infiniops.version"] = "3"
    assert_refused(file.write(path), "version '3' .* reads versions up to 2", ops.NotSupportedError)


def test_json_that_nests_too_deep(path):
    assert_refused(SavedFile(path).write(path, "[" * 100_000), "nests deeper")


def call(file, operator):
    return next(each for each in file.graph["calls"] if each["operator"] == operator)


def value(file, kind):
    return next(each for each in file.graph["values"] if each["is"] == kind)


def tensor(file, kind):
    return next(each for each in file.contents["tensors"] if each["kind"] == kind)


def add_view(file, **layout):
    file.graph["values"].append({"is": "strided", "of": 0, "dtype": "float32", **layout})


EDITS = {
    "no operator 'os.system'": lambda f: call(f, "relu").update(operator="os.system"),
    "relu has no parameter 'slope'": lambda f: call(f, "relu")["arguments"].update(slope=1),
    "'code' is not a key": lambda f: f.graph.update(code="print()"),
    "'calls' is missing": lambda f: f.graph.pop("calls"),
    "number of an earlier value": lambda f: f.graph["outputs"][0].update(value=999),
    "linear: .*25": lambda f: value(f, "input").update(shape=["batch", 25]),
    "name of an extent": lambda f: value(f, "input").update(shape=["rows", 24]),
    "nothing has written": lambda f: f.graph["calls"].remove(call(f, "linear")),
    "is not a state": lambda f: tensor(f, "state").update(kind="constant"),
    "the limit is 16": lambda f: tensor(f, "state").update(shape=[1] * 17),
    "the limit is 262144": lambda f: f.graph.update(calls=[0] * (2**18 + 1)),
    "too large": lambda f: tensor(f, "state").update(shape=[2**39, 2**39]),
    "this machine has": lambda f: tensor(f, "state").update(shape=[2**37]),
    "reaches outside": lambda f: add_view(f, shape=[2], strides=[-1], offset=0),
    "not aligned": lambda f: add_view(f, shape=[2], strides=[1], offset=2),
    "two graphs are named": lambda f: f.contents["graphs"].append(f.graph),
    "is not the float32": lambda f: f.header[tensor(f, "constant")["name"]].update(dtype="I32"),
}


@pytest.mark.parametrize("message", EDITS)
def test_an_edit_with_right_checksums(message, path):
    file = SavedFile(path)
    assert ops.load(file.write(path)).operators
    EDITS[message](file)
    assert_refused(file.write(path), message)


def places(node):
    """Each container in some JSON, with each of its keys."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_any_value_in_any_place_is_refused_or_runs(path):
    file = SavedFile(path)
    odd = [None, True, -1, 0, 1, 3, 2**40, 2**63, 0.5, "", "batch", "bool", [], [0], {}]
    odd += [["//", 1, 0], ["*", 2**62, 4], ["size", 0, 0], {"value": 0}, {"values": []}]
    ran = 0
    for container, key in places(file.contents):
        original = container[key]
        for container[key] in odd:
            with contextlib.suppress(ValueError, IndexError):
                ops.load(file.write(path)).run(np.ones((3, 24), np.float32))
                ran += 1
        container[key] = original
    assert ran > 0
