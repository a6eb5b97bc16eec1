"""Tests, measures and sanitizes a vendor's back end on this machine's GPU.

The commands test, measure and sanitize each stand alone, and end within ten minutes.
"""

import argparse
import shutil
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import gpu_build
import gpu_pack
from gpu_build import ROOT, BackEnd
from gpu_results import Results
from gpu_stages import STAGES, Check, Stage
from steps import Outcome, Runner, Verdict

VENDORS = ("nvidia", "iluvatar", "metax", "moore", "cambricon", "ascend")
_MINUTES, _EMULATED_MINUTES = 9.5, 90
_DEVICE_SECONDS = 60
# Another installed copy of the package must not be tested in place of this build.
_NAME_THE_DEVICE = """
import sys
from infini import _core, ops
assert _core.__file__.startswith(sys.argv[1]), f"{_core.__file__} hides this build"
ops.zeros(1, device=sys.argv[2]).numpy()
print("device:", ops.device_name(sys.argv[2]))
"""
_UNPACK_ERRORS = (OSError, ValueError, subprocess.CalledProcessError, tarfile.TarError)


def _runner(check: Check, logs: Path, deadline: float) -> Runner:
    return Runner(ROOT, logs, check.environment(), deadline)


def _try_device(check: Check, runner: Runner, name: str = "device") -> Outcome:
    gpu_build.add_python(check.binaries)
    command = [sys.executable, "-c", _NAME_THE_DEVICE, str(check.package), check.back_end.vendor]
    outcome = runner.within(_DEVICE_SECONDS).run(name, command, "device: ")
    return replace(outcome, name="device", note=outcome.note.removeprefix("device: "))


def _from_source(check: Check, runner: Runner) -> Iterator[Outcome]:
    options: dict[str, object] = {"pybind11_ROOT": check.folder_of("pybind11") or ""}
    if check.back_end.name == "nvidia":
        options["CMAKE_CUDA_ARCHITECTURES"] = "native"
    folder = check.folder / "cmake"
    yield from gpu_build.build(check.back_end, folder, check.binaries, runner, options)
    if check.package.exists():
        yield _try_device(check, runner)


def _prepare(
    check: Check, pack: Path | None, must_build: bool, results: Results, deadline: float
) -> Check | None:
    """Takes the pack's binaries if they work here, and else builds. None if nothing can run."""
    if pack:
        try:
            gpu_pack.unpack(pack, check.unpacked)
        except _UNPACK_ERRORS as error:
            results.add(Outcome("pack", Verdict.FAILED, str(error)))
            return None
    if pack and not must_build:
        prebuilt = replace(check, is_prebuilt=True)
        try:
            gpu_pack.unpack_binaries(pack, check.binaries, check.back_end)
            device = _try_device(prebuilt, _runner(prebuilt, results.logs, deadline), "pack")
            if device.verdict is Verdict.FAILED:
                raise ValueError(device.note)
        except _UNPACK_ERRORS as error:
            results.add(Outcome("pack", Verdict.NOT_RUN, f"building instead: {error}"))
        else:
            results.add(Outcome("pack", Verdict.PASSED, "its binaries run here"))
            results.add(device)
            return prebuilt
    # The build may take all the time, since nothing runs without it.
    for outcome in _from_source(check, _runner(check, results.logs, deadline)):
        results.add(outcome)
    return None if results.outcomes[-1].verdict is Verdict.FAILED else check


def _run_stages(check: Check, stages: Sequence[Stage], results: Results, deadline: float) -> None:
    whole = _runner(check, results.logs, deadline)
    for index, stage in enumerate(stages):
        waiting = [later for later in stages[index + 1 :] if not later.obstacle(check)]
        share = stage.share / (stage.share + sum(later.share for later in waiting))
        for outcome in stage.run(check, whole.within(share * whole.seconds_left)):
            results.add(outcome)


def main() -> int:
    known = [*dict.fromkeys(stage.command for stage in STAGES), "build"]
    known += [stage.name for stage in STAGES]
    parser = argparse.ArgumentParser(prog="./run gpu-check", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="COMMAND|STAGE", help=f"of: {', '.join(known)}")
    parser.add_argument("--vendor", choices=VENDORS, default="nvidia", help="(default: nvidia)")
    parser.add_argument("--prefix", type=Path, metavar="DIR", help="a folder from ./run gpu-pack")
    parser.add_argument("--results", type=Path, metavar="DIR", help="for the summary and the logs")
    parser.add_argument("--emulated", action="store_true", help="rehearse without a GPU")
    parser.add_argument("--minutes", type=float, help="the time limit (9.5 for each command)")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no command or stage {', '.join(sorted(unknown))}")
    if options.emulated and options.vendor != "nvidia":
        parser.error("the emulated vendor plays only nvidia")
    if options.minutes is not None and not options.minutes > 0:
        parser.error(f"--minutes is {options.minutes}, but must be above 0")

    names = set(options.names)
    stages = [stage for stage in STAGES if not names or {stage.name, stage.command} & names]
    commands = len({stage.command for stage in stages}) or 1
    minutes = options.minutes or commands * (_EMULATED_MINUTES if options.emulated else _MINUTES)
    deadline = time.monotonic() + 60 * minutes

    back_end = BackEnd(options.vendor, options.emulated)
    check = Check(back_end, ROOT / "build" / f"gpu-{back_end.name}")
    logs = check.folder / "logs"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    heading = f"The GPU check of {back_end.vendor}, under Python {sys.version.split()[0]}."
    if options.emulated:
        heading += " A rehearsal on the emulated vendor: no GPU ran, and nothing was measured."
    name = "-".join(name for name in known if name in names) or "all"
    results = Results(options.results or check.folder / "results", name, logs, heading)
    try:
        results.folder.mkdir(parents=True, exist_ok=True)
        results.write()
    except OSError as error:
        parser.error(f"cannot write results to {results.folder}: {error.strerror}")

    if ready := _prepare(check, options.prefix, "build" in names, results, deadline):
        _run_stages(ready, stages, results, deadline)
    results.finished = True
    results.write()
    print(f"\n{results.summary()}The summary and the logs are in {results.folder}.")
    return int(results.failed)


if __name__ == "__main__":
    sys.exit(main())
