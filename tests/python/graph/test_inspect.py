"""explain, to_dot and profile."""

import json
import subprocess

import pytest

from infini import ops


@pytest.fixture
def counter(device):
    return ops.zeros((1, 8), device=device)


@pytest.fixture
def graph(counter):
    with ops.capture() as graph:
        counter += 1
        graph.output(ops.matmul(ops.softmax(counter).T, ops.rms_norm(counter, counter[0])))
    return graph


def test_explain_gives_the_steps_and_the_arena_and_runs_nothing(graph, counter):
    text = graph.explain()
    assert text.startswith("4 calls in 4 steps")
    assert f"Arena: {graph.arena_bytes} bytes" in text
    assert "float32[8, 8]" in text
    assert counter[0, 0].item() == 0


def test_an_empty_graph_can_be_shown():
    with ops.capture() as graph:
        pass
    assert graph.explain().startswith("0 calls in 0 steps")
    assert graph.profile().steps == ()
    assert "Total: 0.00" in str(graph.profile())


def test_graphviz_finds_the_flow_of_data():
    x = ops.zeros((1, 8))
    with ops.capture() as graph:
        x += 1
        graph.output(ops.matmul(ops.softmax(x).T, ops.rms_norm(x, x[0])))
    drawn = subprocess.run(
        ["dot", "-Tjson0"], input=graph.to_dot(), capture_output=True, text=True, check=True
    )
    picture = json.loads(drawn.stdout)
    names = [node["label"].split()[0] for node in picture["objects"]]
    assert {(names[edge["tail"]], names[edge["head"]]) for edge in picture["edges"]} >= {
        ("add", "softmax"),
        ("add", "rms_norm"),
        ("softmax", "matmul"),
        ("rms_norm", "matmul"),
        ("matmul", "float32[8,"),
    }


def test_a_profile_replays_and_its_trace_has_each_step_of_each_run(graph, counter, tmp_path):
    profile = graph.profile(runs=3)
    names = ["add", "softmax", "rms_norm", "matmul"]
    assert counter[0, 0].item() == 3
    assert [step.name for step in profile.steps] == names
    assert all(name in str(profile) for name in names)

    profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    events.sort(key=lambda event: event["ts"])
    assert [event["name"] for event in events] == 3 * names
    middle = sorted(event["dur"] for event in events if event["name"] == "matmul")[1]
    assert profile.steps[3].seconds == pytest.approx(middle * 1e-6)


@pytest.mark.parametrize("runs", [-1, 0, 10**6])
def test_a_profile_needs_a_sensible_number_of_runs(graph, runs):
    with pytest.raises(ValueError, match=f"runs is {runs}"):
        graph.profile(runs)


def test_a_profile_inside_a_capture_is_refused(graph, counter):
    with pytest.raises(ValueError, match="during a capture"), ops.capture():
        graph.profile()
    assert counter[0, 0].item() == 0
