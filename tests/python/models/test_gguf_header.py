"""The header reader, beside the `gguf` package's and on damaged files."""

import random
import struct
import tracemalloc

import gguf
import gguf_files
import numpy as np
import pytest
import tiny_models

from infini import models, ops
from infini.models.loading.gguf._header import read_header

Kind = gguf.GGUFValueType


def text(value):
    return struct.pack("<Q", len(value)) + value


def header(keys=(), tensors=(), version=3):
    counts = struct.pack("<IQQ", version, len(tensors), len(keys))
    return b"GGUF" + counts + b"".join([*keys, *tensors])


def key(kind, value, name=b"k"):
    return text(name) + struct.pack("<I", kind) + value


def array(kind, count):
    return key(Kind.ARRAY, struct.pack("<IQ", kind, count))


def tensor(*extents, type=0, offset=0, name=b"t"):
    return text(name) + struct.pack(f"<I{len(extents)}QIQ", len(extents), *extents, type, offset)


def test_it_reads_what_the_gguf_package_does(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "a.gguf", "llama")
    for kind in set(Kind) - {Kind.ARRAY}:
        value = {"S": "é\0日", "B": True, "F": -0.375, "I": -100, "U": 200}[kind.name[0]]
        writer.add_key_value(kind.name, value, kind)
        writer.add_key_value(f"{kind.name}s", [value] * 3, Kind.ARRAY, kind)
    writer.add_tensor("floats", np.arange(30, dtype=np.float16).reshape(2, 3, 5))
    blocks = np.arange(3 * 68).astype(np.uint8).reshape(3, 68)
    writer.add_tensor("blocks", blocks, raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    keys, tensors = read_header(tmp_path / "a.gguf")
    expected = gguf.GGUFReader(tmp_path / "a.gguf")
    fields = {name: field for name, field in expected.fields.items() if "GGUF" not in name}
    assert {key: keys.get(key) for key in keys} == {n: f.contents() for n, f in fields.items()}
    for ours, theirs in zip(tensors, expected.tensors, strict=True):
        assert (ours.name, ours.type) == (theirs.name, theirs.tensor_type.name)
        assert list(ours.shape) == theirs.shape.tolist()[::-1]
        np.testing.assert_array_equal(ours.read(), theirs.data)


DAMAGED = {
    "does not start with 'GGUF'": b"version https://git-lfs",
    "does not start": b"",
    "ends within the header": b"GGUF\3\0\0\0\0",
    "has 65,537 tensors, and the limit is 65,536": b"GGUF" + struct.pack("<IQQ", 3, 65537, 0),
    "has 9,223,372,036,854,775,808 keys": b"GGUF" + struct.pack("<IQQ", 3, 0, 2**63),
    "name of a key has 257 bytes": header([key(0, b"1", name=b"k" * 257)]),
    "the key k twice": header([key(0, b"1")] * 2),
    "the key k has the unknown type 13": header([key(13, b"1")]),
    "the key k is not valid UTF-8": header([key(Kind.STRING, text(b"\xff"))]),
    r"ends within the key \\x1b": header([key(Kind.STRING, b"\xff" * 8, name=b"\x1b")]),
    "ends within the key k": header([array(Kind.STRING, 2**22)]),
    "has 4,194,305 items, and the limit": header([array(Kind.UINT8, 2**22 + 1)]),
    "a power of two": header([key(Kind.UINT8, b"\x18", name=b"general.alignment")]),
    "the tensor t has the rank 5": header([], [tensor(1, 1, 1, 1, 1)]),
    r"has the shape \[0, 4\]": header([], [tensor(4, 0)]),
    r"of Q8_0, has the shape \[32, 16\]": header([], [tensor(16, 32, type=8)]),
    "ends at byte .* only 65 .an unfinished download": header([], [tensor(2**63, 2**63)]),
    "not aligned to 32": header([], [tensor(1, offset=4)]) + bytes(99),
    "t and u overlap": header([], [tensor(9), tensor(1, offset=32, name=b"u")]) + bytes(99),
    "the tensor t twice": header(
        [key(Kind.STRING, text(b"llama"), name=b"general.architecture")],
        [tensor(1), tensor(1, offset=32)],
    )
    + bytes(99),
}
UNSUPPORTED = {
    "version 1": header(version=1),
    "a big-endian file": header(version=3 << 24),
    "an array of arrays, in the key k": header([array(Kind.ARRAY, 1)]),
    "the type Q3_K, of the tensor t, is not implemented.*Q4_K": header([], [tensor(256, type=11)]),
    "the type number 99": header([], [tensor(256, type=99)]),
}


@pytest.mark.parametrize("message", [*DAMAGED, *UNSUPPORTED])
def test_a_bad_header_is_explained(message, tmp_path):
    (tmp_path / "a.gguf").write_bytes((DAMAGED | UNSUPPORTED)[message])
    with pytest.raises(ValueError, match=rf"a\.gguf.*{message}") as caught:
        models.load(tmp_path / "a.gguf")
    assert isinstance(caught.value, ops.NotSupportedError) == (message in UNSUPPORTED)


def test_an_oversized_header_is_not_read(tmp_path):
    with (tmp_path / "a.gguf").open("wb") as file:
        file.write(header([key(Kind.STRING, struct.pack("<Q", 2**30))]))
        file.truncate(2**31)
    with pytest.raises(ValueError, match="the key k ends past the header's limit of 134,217,728"):
        models.load(tmp_path / "a.gguf")


def seed_files():
    pieces, types = ["<unk>", "<s>", "</s>", "a", "b", "ab", "▁"], [2, 3, 3, 1, 1, 1, 1]
    vocabulary = {"token_type": types, "eos_token_id": 2, "add_bos_token": False}
    scores = [0.0, 0, 0, -1, -2, -3, -4]
    yarn = {".rope.scaling.type": "yarn", ".rope.scaling.factor": 4.0}
    small = {"num_hidden_layers": 2, "intermediate_size": 32}
    for checkpoint, model, others, keys in [
        (tiny_models.llama(**small), "llama", {"scores": list(map(float, scores))}, yarn),
        (tiny_models.gemma3(**small), "llama", {"scores": [0] * 7}, {}),
        (tiny_models.qwen3_moe(**small), "gpt2", {"pre": "qwen2", "merges": ["a b"]}, {}),
        (tiny_models.gpt2(n_embd=32, n_head=4), "gpt2", {"pre": "gpt-2", "merges": ["a b"]}, {}),
        (
            tiny_models.bert(hidden_size=32, num_attention_heads=4, **small),
            "bert",
            {"unknown_token_id": 0, "cls_token_id": 1, "seperator_token_id": 2},
            {".pooling_type": 1},
        ),
    ]:
        keys = keys | gguf_files.tokenizer_keys(model, pieces, **vocabulary, **others)
        yield gguf_files.converted(checkpoint).stored_as("Q8_0").update(keys)


def mutated(data, header_bytes, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        # Most of a header is tensor records, and most of the code is for keys.
        at = rng.randrange(rng.choice([800, header_bytes]))
        match rng.randrange(6):
            case 0:
                data[at : at + 1] = rng.randbytes(1)
            case 1:
                data[at : at + 1] = bytes([rng.randrange(14)])
            case 2:
                size = rng.choice([4, 8])
                value = (2 ** rng.randrange(8 * size + 1) - rng.randrange(2)) % 256**size
                data[at : at + size] = value.to_bytes(size, "little")
            case 3:
                source = rng.randrange(header_bytes)
                data[at : at + 8] = data[source : source + 8]
            case 4:
                data[at : at + rng.randrange(9)] = rng.randbytes(rng.randrange(9))
            case 5:
                del data[rng.choice([at, rng.randrange(len(data) + 1)]) :]
    return data


def load_or_refuse(path):
    try:
        models.load(path, cache_tokens=16).encode("ab a")
    except ValueError as error:
        assert str(error).isprintable() and len(str(error)) < 1500
        assert type(error) in (ValueError, ops.NotSupportedError)
        return False
    return True


@pytest.mark.parametrize("runs", [300, pytest.param(10_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("file", list(seed_files()), ids=lambda file: file.architecture)
def test_a_mutated_header_loads_or_is_refused(file, runs, tmp_path):
    path = file.save(tmp_path / "a.gguf")
    assert load_or_refuse(path)
    data, header_bytes, rng = path.read_bytes(), read_header(path)[1][0].offset, random.Random(runs)
    loaded = 0
    for _ in range(runs):
        path.write_bytes(mutated(data, header_bytes, rng))
        loaded += load_or_refuse(path)
    assert 0 < loaded < runs / 2


ODD_VALUES = [
    0,
    1,
    3,
    -1,
    2**31 - 1,
    0.0,
    1e-38,
    3e38,
    float("nan"),
    True,
    "",
    "x",
    [0],
    ["a"],
    None,
]


@pytest.mark.parametrize(
    "file",
    [
        pytest.param(file, marks=[pytest.mark.slow] if index else [], id=file.architecture)
        for index, file in enumerate(seed_files())
    ],
)
def test_any_value_of_any_key_loads_or_is_refused_in_little_memory(file, tmp_path):
    keys = file.keys
    tracemalloc.start()
    try:
        for name in keys:
            for value in ODD_VALUES:
                file.keys = keys
                load_or_refuse(file.update({name: value}).save(tmp_path / "a.gguf"))
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
