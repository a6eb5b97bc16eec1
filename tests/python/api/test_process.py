"""Living in a Python process: threads, the GIL, fork and exit."""

import os
import subprocess
import sys
import textwrap
import threading

import pytest

from infini import ops


def run_script(script):
    """In a fresh interpreter, which must end quietly. The limit only catches a hang."""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_thread_count(set_threads):
    set_threads(3)
    for count in (0, -1, 1025):
        with pytest.raises(ValueError, match=str(count)):
            set_threads(count)
    assert ops.get_num_threads() == 3


def test_idle_helpers_go_to_sleep():
    script = """
        import pathlib, time
        from infini import ops
        tasks = pathlib.Path("/proc/self/task")
        others = set(tasks.iterdir())
        ops.set_num_threads(3)
        x = ops.zeros((512, 512))
        while not (workers := set(tasks.iterdir()) - others):
            x @ x
        while any("(sleeping)" not in (task / "status").read_text() for task in workers):
            time.sleep(0.01)
        print("asleep")
    """
    assert run_script(script) == "asleep"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_thread_count_follows_affinity():
    script = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        from infini import ops
        print(ops.get_num_threads())
    """
    assert run_script(script) == "1"


@pytest.mark.parametrize("kind", ["eager", "arithmetic", "replay", "compiled", "constant"])
def test_long_work_releases_the_gil(kind):
    x = ops.zeros((512, 512))
    with ops.capture() as graph:
        ops.silu(x, x)
    compiled = ops.compile(lambda x: ops.silu(x))
    work = {
        "eager": lambda: ops.silu(x, x),
        "arithmetic": lambda: x @ x,
        "replay": graph.replay,
        "compiled": lambda: compiled(x),
        "constant": lambda: ops.constant(x),
    }[kind]
    work()
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread now runs only if this one lets go.
    try:
        other.start()
        go.set()
        for _ in range(5000):
            work()
            if ran_meanwhile := bool(ran):
                break
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert ran_meanwhile


def test_a_forked_child_runs_parallel_work():
    script = """
        import os, signal
        from infini import ops
        ops.set_num_threads(4)
        x = ops.zeros(1 << 20)
        with ops.capture() as graph:
            x += 1
        graph.replay()
        if os.fork() == 0:
            signal.alarm(60)
            graph.replay()
            ops.set_num_threads(2)
            x += 1
            raise SystemExit(int(x.numpy().min()))
        print(os.waitstatus_to_exitcode(os.wait()[1]), x.numpy().max())
    """
    assert run_script(script) == "3 1.0"


@pytest.mark.parametrize("launch", ["fixed.replay() or y", "sized.run(x)['y']"])
def test_a_child_forked_during_another_threads_launch_can_launch(launch):
    script = f"""
        import os, signal, threading
        from infini import ops
        inside, may_leave, parent = threading.Event(), threading.Event(), os.getpid()

        @ops.custom_op(lambda x: (x.shape, x.dtype))
        def pause(x):
            if os.getpid() == parent:
                inside.set()
                may_leave.wait()
            return x.numpy()

        x = ops.full(3, 2.0)
        with ops.capture() as fixed:
            y = fixed.output(pause(x + 1) * 2)
        with ops.capture() as sized:
            sized.output(pause(sized.input("x", ("n",)) + 1) * 2, "y")
        thread = threading.Thread(target=lambda: {launch})
        thread.start()
        inside.wait()
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(int(({launch}).numpy().sum()))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        may_leave.set()
    """
    assert run_script(script) == "18"


@pytest.mark.parametrize(
    "endless",
    [
        "while True: graph.replay()",
        "while True: model.generate([[1, 2], [3]], 2000)",
        "batcher.submit(x).result()",
    ],
    ids=["replays", "generate", "waiting"],
)
def test_ctrl_c_stops_it_and_the_next_call_works(endless):
    script = f"""
        import math, os, signal, threading
        from infini import models, ops
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = ops.zeros((1, 1 << 16))
        with ops.capture() as graph:
            x *= 2
        batcher = ops.Batcher(lambda y: y + 1, max_batch=2, max_delay_ms=math.inf)
        sizes = dict(vocab_size=64, hidden_size=32, intermediate_size=32, num_hidden_layers=1)
        model = models.seeded_llama(sizes | dict(num_attention_heads=2))
        before = model.generate([[1, 2]], 8)
        try:
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            {endless}
        except KeyboardInterrupt:
            graph.replay()
            last = batcher.submit(x)
            batcher.close()
            print(model.generate([[1, 2]], 8) == before, last.result()[0, 0].item())
    """
    assert run_script(script) == "True 1.0"


def test_exit_with_everything_still_alive():
    script = """
        import numpy as np
        from infini import ops
        x = ops.from_dlpack(np.ones(1 << 20, np.float32))
        capsule, array = x.__dlpack__(), np.from_dlpack(x)
        double = ops.compile(lambda y: y + x)
        double.cycle = double
        print(double(x)[0].item())
        unfinished = ops.capture().__enter__()
        x += x[0].item()
    """
    assert run_script(script) == "2.0"


def test_exit_while_daemon_threads_work():
    script = """
        import threading
        from infini import ops
        x, y = ops.zeros(1 << 16), ops.zeros(1 << 16)
        with ops.capture() as graph:
            y += 1
        def repeat(work, started):
            while True:
                work()
                started.set()
        for work in (lambda: ops.add(x, x, x), graph.replay):
            started = threading.Event()
            threading.Thread(target=repeat, args=(work, started), daemon=True).start()
            started.wait()
        print("done")
    """
    assert run_script(script) == "done"
