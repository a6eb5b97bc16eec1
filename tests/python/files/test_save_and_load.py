"""A graph that is saved and loaded does what it did."""

import errno
import resource
import signal
import stat
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from saved_file import CODES, WEIGHT, SavedFile, graph_of_case, layer

from arrays import assert_same_bits
from infini import ops
from infini.cli import main
from operators.cases import CASES
from operators.driver import arrays_in, verify

VERSION_1 = Path(__file__).with_name("version1.safetensors")
VERSION_2 = Path(__file__).with_name("version2.safetensors")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graph.safetensors"


def rows(count, width=24):
    """Whole numbers, so that matmuls are exact on every device."""
    return np.random.default_rng(count).integers(-4, 5, (count, width)).astype(np.float32)


def assert_is_the_layer(graph, device="cpu"):
    for count in (1, 5, 0, 40):
        y = graph.run(x=ops.tensor(rows(count), device=device))["y"]
        np.testing.assert_array_equal(y.numpy(), np.maximum(rows(count) @ WEIGHT.T, 0)[:, :4])


def test_a_loaded_graph_has_the_same_ports_and_takes_any_batch(path, device):
    saved = layer(device)
    saved.save(path)
    loaded = ops.load(path, device)
    for part in ("inputs", "outputs", "states", "operators"):
        assert getattr(loaded, part) == getattr(saved, part)
    assert_is_the_layer(loaded, device)


def test_a_file_moves_between_devices(path, device):
    for source, target in (("cpu", device), (device, "cpu")):
        layer(source).save(path)
        assert_is_the_layer(ops.load(path, target), target)


def test_a_file_is_the_same_on_every_instruction_set(path, instruction_set):
    layer().save(path)
    here = path.read_bytes()
    ops.set_instruction_set(ops.instruction_sets()[0])
    layer().save(path)
    assert path.read_bytes() == here


def test_saving_what_was_loaded_gives_the_same_file(path, tmp_path):
    layer().save(path)
    ops.load(path).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("case", [case for case in CASES if case.operator != "arange"], ids=str)
def test_every_call_survives(case, path):
    arguments = case.draw()
    expected = case.expect(arguments)
    graph_of_case(case).save(path)
    results = ops.load(path).run(**{f"{key}": x.copy() for key, _, x in arrays_in(arguments)})
    verify({name: result.numpy() for name, result in results.items()}, expected, case)


def test_the_safetensors_library_reads_the_constants_unpacked(path):
    layer().save(path)
    (weight,) = safetensors.numpy.load_file(path).values()
    assert_same_bits(weight, WEIGHT)
    file = SavedFile(path)
    assert file.metadata["infiniops.tensors.crc32"] == file.tensors_checksum()


@pytest.mark.parametrize("dtype", [ops.float32, ops.bfloat16])
def test_a_constant_of_many_pieces_keeps_its_bits(dtype, path, device):
    values = np.random.default_rng(0).normal(size=(1501, 700))
    weight = ops.constant(ops.tensor(values, dtype, device))
    with ops.capture() as graph:
        graph.output(ops.embedding(graph.input("ids", ("batch",), ops.int64, device), weight), "y")
    graph.save(path)
    y = ops.load(path, device).run(ids=ops.arange(1501, device=device))["y"]
    assert_same_bits(y.numpy(), ops.tensor(values, dtype).numpy())


@pytest.mark.parametrize(("with_contents", "runs"), [(False, 0), (True, 2)])
def test_a_state_is_zeros_unless_its_contents_were_asked_for(with_contents, runs, path, device):
    graph = layer(device)
    for _ in range(2):
        graph.run(x=ops.tensor(rows(1), device=device))
    graph.save(path, state=with_contents)
    assert ops.load(path, device).get_state("runs").tolist() == [runs]


@pytest.mark.parametrize("shape", [(), WEIGHT.shape])
def test_a_state_starts_resets_and_loads_as_its_initial_value(shape, path, device):
    initial = WEIGHT if shape else np.float32(3)
    with ops.capture() as graph:
        total = graph.state("total", shape, device=device, initial=np.asarray(initial))
        total += ops.sum(graph.input("x", ("batch",), device=device))
    graph.run(x=np.ones(2, np.float32))
    for with_contents, expected in ((False, initial), (True, initial + 2)):
        graph.save(path, state=with_contents)
        loaded = ops.load(path, device)
        np.testing.assert_array_equal(loaded.get_state("total").numpy(), expected)
        for each in (loaded, *([graph] if with_contents else [])):
            each.reset_state()
            np.testing.assert_array_equal(each.get_state("total").numpy(), initial)
    for wrong in (2, ("size",)):
        with pytest.raises(ValueError, match="must be like the state"), ops.capture() as graph:
            graph.state("total", wrong, initial=np.zeros(1, np.float32))


def test_graphs_of_one_file_share_constants_and_state(path, device):
    weight = ops.constant(ops.tensor(WEIGHT, device=device))
    graphs = {}
    for name, scale in (("prefill", 1), ("decode", -2)):
        with ops.capture() as graphs[name]:
            x = graphs[name].input("x", ("batch", 24), device=device)
            total = graphs[name].state("total", (32,), device=device)
            total += ops.sum(ops.linear(x, weight), [0]) * scale
    graphs["decode"].bind_state("total", graphs["prefill"].get_state("total"))
    ops.save(graphs, path)
    assert len(SavedFile(path).data) == WEIGHT.nbytes

    loaded, other = ops.load_all(path, device), ops.load_all(path, device)
    for graph in loaded.values():
        graph.run(x=ops.tensor(rows(3), device=device))
    for graph in loaded.values():
        assert graph.get_state("total").tolist() == list(-(rows(3) @ WEIGHT.T).sum(0))
    assert not other["decode"].get_state("total").numpy().any()
    with pytest.raises(ValueError, match=r"'prefill', 'decode'.*load_all"):
        ops.load(path)


def test_buckets_and_pad_values_are_kept(path):
    with ops.capture(buckets={"seq": [8, 32]}) as graph:
        graph.output(ops.amax(graph.input("x", ("batch", "seq"), pad=-np.inf), [1]), "y")
    graph.save(path)
    for buckets, execs in ((None, 2), ({"seq": [32]}, 1)):
        loaded = ops.load(path, buckets=buckets)
        for length in (3, 7, 9, 20):
            assert loaded.run(x=np.full((1, length), -5, np.float32))["y"].tolist() == [-5]
        assert loaded.cache_info().execs == execs


def test_a_borrowed_tensor_is_saved_as_it_is_then(path):
    table = np.arange(12, dtype=np.float32)
    with ops.capture() as graph:
        graph.output(graph.input("x", (4,)) + table[2:6] + table[11:3:-2], "y")
    table *= 10
    graph.save(path)
    table[:] = 0
    assert ops.load(path).run(x=np.ones(4, np.float32))["y"].tolist() == [131, 121, 111, 101]


def test_what_a_file_cannot_hold_is_refused(path):
    mine = ops.zeros((4,))
    with ops.capture() as writes:
        ops.relu(writes.input("x", (4,)), out=mine)
    with pytest.raises(ValueError, match=r"relu .* writes a float32 \[4\] of the caller's"):
        writes.save(path)
    with ops.capture() as unnamed:
        mine += 1
    with pytest.raises(ValueError, match="named tensors"):
        unnamed.save(path)
    with pytest.raises(ValueError, match="no graph"):
        ops.save({}, path)
    assert not list(path.parent.iterdir())


def test_a_save_that_fails_midway_leaves_the_old_file(path):
    path.write_bytes(b"old")
    graph = layer()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (WEIGHT.nbytes, limits[1]))
    try:
        with pytest.raises(OSError, match=path.name) as raised:
            graph.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert raised.value.errno == errno.EFBIG
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"old"]


def test_saving_over_a_link_keeps_the_link_and_the_permissions(tmp_path):
    target, link = tmp_path / "模型 1.bin", tmp_path / "latest"
    target.touch(0o600)
    link.symlink_to(target.name)
    layer().save(str(link))
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert_is_the_layer(ops.load(target))


def test_the_system_s_errors_are_python_s(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        ops.load(tmp_path / "missing")
    with pytest.raises(FileNotFoundError, match="missing"):
        layer().save(tmp_path / "missing" / "graph")
    for use in (ops.load, layer().save):
        with pytest.raises(IsADirectoryError):
            use(tmp_path)


def test_a_file_of_version_1_opens(device):
    """It was written once, from `layer` after three runs. Never write it again."""
    graph = ops.load(VERSION_1, device)
    assert graph.get_state("runs").tolist() == [3]
    assert_is_the_layer(graph, device)


def test_a_version_2_file_opens():
    """It was saved from `with_cases`, `with_a_sized_state` and `with_experts`."""
    graphs = ops.load_all(VERSION_2)
    assert graphs["cases"].run([[2, 4]])["y"].tolist() == [[1, 3]]
    assert graphs["cases"].run([[2, 4, 6]])["y"].tolist() == [[-2, -4, -6]]
    assert graphs["state"].run()["y"].item() == 6
    y, z = graphs["experts"].run(ids=[5, 2], x=np.full((2, 32), 127, np.float32)).values()
    assert y.tolist() == CODES[[5, 2]].tolist()
    assert z.tolist() == (127 * CODES.sum(1).reshape(2, 3)[[1, 0]]).tolist()


def test_inspect_lists_guards(path, capsys):
    with ops.capture() as graph:
        graph.output(graph.input("x", (graph.extent("seq", max=9),))[1] * 1, "y")
    graph.save(path)
    assert main(["inspect", str(path)]) == 0
    lines = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}
    assert lines >= {"needs seq <= 9", "needs seq >= 2"}


def test_inspect_lists_ports_operators_and_memory(capsys):
    assert main(["inspect", str(VERSION_1)]) == 0
    lines = {" ".join(line.split()) for line in capsys.readouterr().out.splitlines()}
    assert lines >= {
        "graph main",
        "input x: float32 [batch, 24]",
        "output y: float32 [batch, 4]",
        "state runs: int64 [1]",
        "operators 4 calls: add 1, linear 1, relu 1, mul 1",
        "constants 3,072 bytes",
        "states 8 bytes",
    }


def test_inspect_shows_a_name_as_text(path, capsys):
    with ops.capture() as graph:
        graph.output(graph.input("\x1b[2J\nmemory", (1,)) + 1, "y")
    graph.save(path)
    assert main(["inspect", str(path)]) == 0
    assert r"'\x1b[2J\nmemory'" in capsys.readouterr().out


def test_inspect_explains_a_bad_file(path, capsys):
    path.write_bytes(VERSION_1.read_bytes()[:-1])
    assert main(["inspect", str(path)]) == 1
    assert "truncated" in capsys.readouterr().err


def test_a_state_that_is_only_read_keeps_its_contents(tmp_path):
    with ops.capture() as graph:
        scale, calls = graph.state("scale", (2,)), graph.state("calls", (1,))
        calls += 1
        graph.output(graph.input("x", (2,)) * scale + calls, "y")
    graph.bind_state("scale", ops.tensor([2.0, 3.0]))
    graph.run([1.0, 1.0])
    graph.save(tmp_path / "graph")
    assert ops.load(tmp_path / "graph").run([10.0, 10.0])["y"].tolist() == [21, 31]


@pytest.mark.parametrize("size", [0, 3])
def test_states_that_start_empty_stay_apart(size, tmp_path):
    with ops.capture() as graph:
        first, second = (graph.state(name, ("size",)) for name in ("first", "second"))
        graph.output(first - second, "y")
    if size:
        graph.bind_state("first", ops.full(size, 5.0))
        graph.bind_state("second", ops.full(size, 2.0))
    graph.save(tmp_path / "graph")
    assert ops.load(tmp_path / "graph").run()["y"].tolist() == [3] * size
