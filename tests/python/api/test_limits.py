"""Past each stated limit comes a refusal, in a process that has little memory to spare."""

import pytest
from test_process import run_script

PRELUDE = """
import math, resource, struct, sys
from infini import ops
ops.set_num_threads(1)
x = ops.zeros((1, 4))
with open("/proc/self/statm") as sizes:
    data_bytes = int(sizes.read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (data_bytes + (768 << 20),) * 2)

def rank():
    ops.zeros([1] * 17)

def size():
    ops.zeros(1 << 30)

def calls():
    with ops.capture():
        while True:
            ops.add(x, x, x)

def header():
    with open(PATH, "wb") as file:
        file.write(struct.pack("<Q", 1 << 32) + b"{")
        file.truncate(1 << 33)
    ops.load(PATH)

def queue():
    with ops.Batcher(lambda y: y + 1, max_batch=10**6, max_delay_ms=math.inf) as batcher:
        while True:
            batcher.submit(x)
"""


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        ("rank", "NotSupportedError", "limit of 16"),
        ("size", "MemoryError", ""),
        ("calls", "NotSupportedError", "the limit is 262144 calls"),
        ("header", "ValueError", "the limit is 33554432"),
        ("queue", "QueueFullError", "1024 requests are waiting"),
    ],
)
def test_it_is_refused_and_the_next_call_works(attempt, error, message, tmp_path):
    script = f"""
PATH = {str(tmp_path / "graph")!r}
try:
    {attempt}()
except Exception as error:
    print(type(error).__name__, error)
print((x + 1).tolist())
"""
    refusal, result = run_script(PRELUDE + script).splitlines()
    assert refusal.startswith(error) and message in refusal
    assert result == "[[1.0, 1.0, 1.0, 1.0]]"


def test_the_execs_of_many_lengths_share_one_folded_weight():
    script = """
weight = ops.constant(ops.full((4096, 4096), 2.0))
with ops.capture() as graph:
    graph.output(ops.linear(graph.input("x", (1, "seq", 4096)), weight * 0.5), "y")
for seq in range(1, 33):
    graph.prepare(seq=seq)
print(graph.cache_info().execs, graph.run(ops.full((1, 1, 4096), 1.0))["y"][0, 0, 0].item())
"""
    assert run_script(PRELUDE + script) == "32 4096.0"
