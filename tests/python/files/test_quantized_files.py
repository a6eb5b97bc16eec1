"""A saved graph keeps its constants quantised."""

import contextlib

import numpy as np
import pytest
import safetensors.numpy
from saved_file import SavedFile, with_blocks, with_experts
from test_bad_files import assert_refused, places

from arrays import assert_same_bits
from infini import ops
from infini.cli import main
from quantized import FORMATS, dequantized, random_blocks


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graph.safetensors"


def results(graph, device):
    outputs = graph.run(ids=ops.tensor([3, 0, 1], device=device))
    return {name: output.numpy() for name, output in outputs.items()}


@pytest.mark.parametrize("format", FORMATS)
def test_the_file_holds_the_blocks_and_moves_between_devices(format, path, device):
    blocks = random_blocks(format, (4, 256))
    for source, target in {("cpu", device), (device, "cpu")}:
        with_blocks(format, source).save(path)
        (stored,) = safetensors.numpy.load_file(path).values()
        assert_same_bits(stored, blocks)
        loaded = results(ops.load(path, target), target)
        assert_same_bits(loaded["rows"], dequantized(blocks, format)[[3, 0, 1]])
        for name, expected in results(with_blocks(format, target), target).items():
            assert_same_bits(loaded[name], expected)


def test_experts_of_many_pieces_keep_their_blocks(path, tmp_path, device):
    blocks = random_blocks("q5_0", (3, 1111, 1024))
    experts = ops.from_blocks(blocks, "q5_0", (3, 1111, 1024), device)
    with ops.capture() as graph:
        x = graph.input("x", ("batch", 1024), device=device)
        ids = graph.input("ids", ("batch",), ops.int32, device)
        graph.output(ops.grouped_linear(x, experts, ids), "y")
    graph.save(path)
    assert SavedFile(path).data == blocks.tobytes()
    ops.load(path, device).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_inspect_counts_the_bytes_that_are_stored(path, capsys):
    with_blocks("q4_k").save(path)
    assert main(["inspect", str(path)]) == 0
    assert "constants 576 bytes" in " ".join(capsys.readouterr().out.split())


EDITS = {
    "only a constant can be quantised": {"kind": "plain"},
    "float16 .* stored as a float32 matrix": {"dtype": "float16"},
    r"\[2, 3, 32\], but .* matrix": {"shape": [2, 3, 32]},
    "multiple of 32": {"shape": [12, 16]},
    "multiple of 256": {"format": "q6_k"},
    "cannot be empty": {"shape": [0, 32]},
    r"is not the uint8 \[6, 18\]": {"format": "q4_0"},
    r"is not the uint8 \[7, 34\]": {"shape": [7, 32]},
    "'format' holds 8": {"format": 8},
}


@pytest.mark.parametrize("message", EDITS)
def test_an_inconsistent_tensor_is_refused(message, path):
    with_experts().save(path)
    file = SavedFile(path)
    file.contents["tensors"][0].update(EDITS[message])
    assert_refused(file.write(path), message)


def test_an_unknown_format_or_none_is_refused(path):
    with_experts().save(path)
    file = SavedFile(path)
    file.contents["tensors"][0]["format"] = "q2_k"
    assert_refused(file.write(path), "no quantised format 'q2_k'", ops.NotSupportedError)
    del file.contents["tensors"][0]["format"]
    assert_refused(file.write(path), "is not the float32")


def test_a_damaged_block_is_refused(path):
    with_experts().save(path)
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert_refused(path, "tensors do not match their checksum")


def test_any_view_of_blocks_is_refused_or_runs(path):
    with_experts().save(path)
    file = SavedFile(path)
    ran = 0
    for container, key in places(file.graph["values"]):
        original = container[key]
        for container[key] in [-32, 0, 1, 2, 3, 32, 64, 128, "float16", "int8", [6, 32], [3, 64]]:
            with contextlib.suppress(ValueError, IndexError):
                ops.load(file.write(path)).run([1, 0], np.ones((2, 32), np.float32))
                ran += 1
        container[key] = original
    assert ran > 0
