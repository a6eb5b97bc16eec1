"""What each stage of the GPU check runs."""

import importlib.util
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import gpu_build
import gpu_fallbacks
from gpu_build import CORES, FEW_OPERATORS, ROOT, BackEnd
from steps import Command, Outcome, Runner, Verdict, merged

# Processes that share the GPU.
_AT_ONCE = min(CORES, 12)
_THEIR_TESTS = "tests/python/test_few_operators.py"
_TORCH_TESTS = "tests/python/pytorch"
_PYTEST_SUMMARY = " in "
# Odd layouts try the bounds. Races need shared memory, which the kernels that reduce use.
_SANITIZED_FILES = ("tests/python/operators/test_cases.py", "tests/python/gpu/test_fused.py")
_WITH_BARRIERS = (
    "test_replay_on_constants and (norm or softmax or argmax or linear or att or sum or sampl)"
    " or test_an_add_and_its_norm"
)
_SANITIZED_TESTS = {
    "memcheck": "test_every_layout or test_fused",
    "racecheck": _WITH_BARRIERS,
    "synccheck": _WITH_BARRIERS,
}


@dataclass(frozen=True)
class Check:
    back_end: BackEnd
    folder: Path
    is_prebuilt: bool = False

    @property
    def unpacked(self) -> Path:
        return self.folder / "unpacked"

    @property
    def binaries(self) -> Path:
        return self.folder / "binaries"

    @property
    def package(self) -> Path:
        return self.binaries / "site" / "infini"

    def pytest(self, workers: int = _AT_ONCE) -> list[str]:
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
        if self.folder_of("xdist"):
            command += ["-p", "gpu_pytest", "-n", str(workers), "--max-worker-restart=100"]
        # Without the "=", pytest takes the value for a path and misses the option's conftest.py.
        return [*command, f"--device={self.back_end.vendor}"]

    def benchmark(self, module: str) -> list[str]:
        command = [sys.executable, "-m", module, f"--checkpoints={self.folder / 'checkpoints'}"]
        return command + ["--rehearse"] * self.back_end.emulated

    def environment(self) -> dict[str, str]:
        libraries = [self.binaries / "emulated"] * self.back_end.emulated + [self.package / "lib"]
        libraries.append(self.unpacked / "usr/lib" / sysconfig.get_config_var("MULTIARCH"))
        searched_first = {
            "LD_LIBRARY_PATH": libraries + self._cuda_libraries(),
            "PYTHONPATH": [self.package.parent, self.unpacked / "python", ROOT / ".ci", ROOT],
            "CMAKE_PREFIX_PATH": [self.unpacked / "usr"],
        }
        environment = {**os.environ, "PYTHONUNBUFFERED": "1"}
        for name, folders in searched_first.items():
            paths = [*map(str, folders), os.environ.get(name)]
            environment[name] = os.pathsep.join(filter(None, paths))
        environment["PATH"] += f"{os.pathsep}{gpu_build.toolkit() / 'bin'}"
        return environment

    def folder_of(self, package: str) -> Path | None:
        """Where the steps will find a Python package, if anywhere."""
        if (unpacked := self.unpacked / "python" / package).is_dir():
            return unpacked
        spec = importlib.util.find_spec(package)
        return Path(spec.origin).parent if spec and spec.origin else None

    def _cuda_libraries(self) -> list[Path]:
        """A pack does not know where they are. Torch's go first, so that it gets its own."""
        if self.back_end.name != "nvidia":
            return []
        wheels = "*" if self.is_prebuilt else "cudnn"  # A toolkit often has no cuDNN.
        torch = self.folder_of("torch")
        folders = sorted(torch.parent.glob(f"nvidia/{wheels}/lib")) if torch else []
        return folders + [gpu_build.toolkit() / "lib64"] * self.is_prebuilt


def _verifying(runner: Runner) -> Runner:
    return runner.setting(INFINI_VERIFY_LIBRARIES="1", INFINI_VERIFY_PASSES="1")


def _each_listed(name: str, command: list[str], runner: Runner, at_once: int) -> Iterator[Outcome]:
    """Runs `command NAME` for each name that the bare command prints."""
    listing = runner.run(name, command)
    if listing.verdict is not Verdict.PASSED:
        yield listing
        return
    parts = re.findall(r"^\w+$", runner.output_of(name), re.MULTILINE)
    commands = {f"{name} {part}": [*command, part] for part in parts}
    for outcome in runner.run_each(commands, at_once, "note: "):
        yield replace(outcome, note=outcome.note.replace("note: ", ""))


def _with_output(runner: Runner, name: str, command: Command) -> Outcome:
    outcome = runner.run(name, command)
    return replace(outcome, details=runner.output_of(name).strip())


def _budget(runner: Runner) -> str:
    """A report needs a moment beyond it to start and to print."""
    return f"--seconds={max(runner.seconds_left - 10, 1):.0f}"


def probes(check: Check, runner: Runner) -> Iterator[Outcome]:
    # They check their own results. Verifying would use a library before the probe does.
    yield from _each_listed("probe", [sys.executable, ".ci/gpu_probes.py"], runner, _AT_ONCE)


def torch(check: Check, runner: Runner) -> Iterator[Outcome]:
    selection = ["--reference", "-m", "reference", "tests/python/gpu", _TORCH_TESTS]
    selection.append(f"--ignore={_TORCH_TESTS}/test_hub_models.py")  # They need a network.
    yield _verifying(runner).run(
        "torch", [*check.pytest(min(CORES, 4)), *selection], _PYTEST_SUMMARY
    )


def cpp(check: Check, runner: Runner) -> Iterator[Outcome]:
    runner = _verifying(runner).setting(INFINI_EXPECTED_VENDOR=check.back_end.vendor)
    for name in check.back_end.programs:
        program = check.binaries / name
        if program.parent.name != "tests":
            continue
        listing = runner.run(program.name, [program, "--gtest_list_tests"])
        if listing.verdict is Verdict.FAILED:
            yield listing
            continue
        # A process for each test, since an illegal address fails all later calls.
        commands: dict[str, Command] = {}
        for suite, tests in re.findall(
            r"^(\S+\.).*\n((?:  .*\n)+)", runner.output_of(program.name), re.M
        ):
            for test in re.findall(r"^  (\S+)", tests, re.M):
                commands[suite + test] = [program, f"--gtest_filter={suite}{test}"]
        yield merged(program.name, runner.run_each(commands, _AT_ONCE))


def python(check: Check, runner: Runner) -> Iterator[Outcome]:
    files = [_THEIR_TESTS if check.back_end.vendor in FEW_OPERATORS else f"--ignore={_TORCH_TESTS}"]
    # They take no device, and import packages that a pack lacks.
    files += [f"--ignore-glob=*/test_{name}*.py" for name in ("chat", "serve")]
    if not (check.package / "lib" / "libinfiniops_mpi.so").exists():
        files.append("--ignore=tests/python/processes")
    yield _verifying(runner).run("python", [*check.pytest(), *files], _PYTEST_SUMMARY)


def shapes(check: Check, runner: Runner) -> Iterator[Outcome]:
    runner = _verifying(runner).setting(INFINI_TUNING_LOG=runner.logs / "shapes-knobs.log")
    yield from _each_listed("shapes", check.benchmark("benchmarks.gpu.shapes"), runner, _AT_ONCE)


def bench(check: Check, runner: Runner) -> Iterator[Outcome]:
    command = [*check.benchmark("benchmarks.gpu"), str(check.binaries), "--only=ours"]
    yield _with_output(runner, "bench", [*command, _budget(runner)])


def kernels(check: Check, runner: Runner) -> Iterator[Outcome]:
    yield _with_output(runner, "kernels", check.benchmark("benchmarks.gpu.kernels"))


def tune(check: Check, runner: Runner) -> Iterator[Outcome]:
    command = [*check.benchmark("benchmarks.gpu.tune"), _budget(runner)]
    files = [f"--rows={runner.logs / 'tuning.txt'}", f"--times={runner.logs / 'tune-times.log'}"]
    yield _with_output(runner, "tune", [*command, *files])


def peers(check: Check, runner: Runner) -> Iterator[Outcome]:
    command = [*check.benchmark("benchmarks.gpu"), str(check.binaries), "--only=peers"]
    yield _with_output(runner, "peers", [*command, _budget(runner)])


def sanitizer(check: Check, runner: Runner) -> Iterator[Outcome]:
    program = shutil.which("compute-sanitizer", path=runner.environment["PATH"])
    if not program and not check.back_end.emulated:
        yield Outcome("sanitizer", Verdict.NOT_RUN, "compute-sanitizer was not found")
        return
    commands: dict[str, Command] = {}
    for tool, selection in _SANITIZED_TESTS.items():
        # The tests provoke errors of the CUDA API on purpose.
        options = [f"--tool={tool}", "--error-exitcode=1", "--report-api-errors=no"]
        prefix = [] if check.back_end.emulated else [str(program), *options]
        commands[f"{tool} cpp"] = [*prefix, check.binaries / "tests/gpu_test", "--gtest_brief=1"]
        # In one process, so that its errors decide the exit status.
        tests = [*check.pytest(workers=0), *_SANITIZED_FILES, "-k", selection]
        commands[f"{tool} python"] = [*prefix, *tests]
    yield from runner.run_each(commands, _AT_ONCE, "SUMMARY")


@dataclass(frozen=True)
class Stage:
    steps: Callable[[Check, Runner], Iterator[Outcome]]
    command: str
    # Of the time that is left, so that one stage that hangs does not starve the rest.
    share: float
    expected_fallbacks: tuple[str, ...] = ()
    for_any_vendor: bool = False
    needs_torch: bool = False

    @property
    def name(self) -> str:
        return self.steps.__name__

    def obstacle(self, check: Check) -> str:
        """Why it cannot run here, or nothing."""
        if not self.for_any_vendor and check.back_end.vendor != "nvidia":
            return "it is for NVIDIA"
        return "torch is not installed" if self.needs_torch and not check.folder_of("torch") else ""

    def run(self, check: Check, runner: Runner) -> Iterator[Outcome]:
        if obstacle := self.obstacle(check):
            yield Outcome(self.name, Verdict.NOT_RUN, obstacle)
            return
        log = runner.log_of(f"{self.name} fallbacks")
        for outcome in self.steps(check, runner.setting(INFINI_FALLBACK_LOG=log)):
            is_rehearsed = check.back_end.emulated and outcome.verdict is Verdict.PASSED
            yield replace(outcome, verdict=Verdict.REHEARSED) if is_rehearsed else outcome
        # The other vendors have none of NVIDIA's libraries to fall back from.
        if log.exists() and check.back_end.vendor == "nvidia":
            yield gpu_fallbacks.judge(f"{self.name} fallbacks", log, self.expected_fallbacks)


STAGES = (
    Stage(probes, "test", 1.5),
    Stage(torch, "test", 1.5, gpu_fallbacks.IN_TESTS, needs_torch=True),
    Stage(cpp, "test", 1.5, gpu_fallbacks.IN_TESTS, for_any_vendor=True),
    Stage(python, "test", 5.5, gpu_fallbacks.IN_TESTS, for_any_vendor=True),
    Stage(shapes, "measure", 2.5, needs_torch=True),
    Stage(bench, "measure", 2),
    Stage(kernels, "measure", 1.5),
    Stage(tune, "measure", 2),
    Stage(peers, "measure", 2, needs_torch=True),
    Stage(sanitizer, "sanitize", 10, gpu_fallbacks.IN_TESTS),
)
