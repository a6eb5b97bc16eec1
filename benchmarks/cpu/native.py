"""This library's contenders from C and C++, which Google Benchmark times."""

from dataclasses import dataclass

from benchmarks.common import google_benchmark
from benchmarks.cpu.setting import Setting


@dataclass(frozen=True)
class Benchmark:
    setting: Setting
    name: str

    def rate(self) -> float:
        program = self.setting.build / "benchmarks" / "infiniops_benchmarks"
        return google_benchmark.rates(program, f"--benchmark_filter=^{self.name}$")[self.name][0]

    def check(self) -> None:
        """The program checks its result in every round, and `rate` raises if it is wrong."""
