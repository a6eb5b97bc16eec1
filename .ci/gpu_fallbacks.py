"""Judges the lines that INFINI_FALLBACK_LOG has gathered, each "FROM: reason"."""

from pathlib import Path

from steps import Outcome, Verdict

# How the lines start that the tests cause on purpose, with odd shapes, layouts and options. Any
# other fails, so a library or a compiler that is missing or broken does.
IN_TESTS = (
    "cuBLASLt: a new shape came while a blocking stream captured",
    "cuBLASLt: a pointer is misaligned",
    "cuBLASLt: it cannot take the weights' strides",
    "cuBLASLt: it has no algorithm for the shape",
    "cuBLASLt: the batch ",
    "cuDNN: a tensor ",
    "cuDNN: attention has ",
    "cuDNN: attention's ",
    "cuDNN: no engine takes the call",
    "cuDNN: the convolution has three dimensions",
    "conditional nodes: a body holds a copy",
    "CUDA Graphs: every capture was invalidated",
    "NVRTC: INFINI_EMULATED_NO_COMPILER is set",  # Only the emulated vendor says so.
)


def judge(name: str, log: Path, expected: tuple[str, ...]) -> Outcome:
    lines = sorted(set(log.read_text(errors="replace").splitlines()))
    if unexpected := [line for line in lines if not line.startswith(expected)]:
        note = f"{len(unexpected)} unexpected; {unexpected[0]}"
        return Outcome(name, Verdict.FAILED, note, details="\n".join(unexpected))
    return Outcome(name, Verdict.PASSED, f"{len(lines)} kinds, all expected")
