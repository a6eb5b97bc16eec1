"""The two files that the GPU check leaves: a summary, and an archive of its logs."""

import io
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

from steps import Outcome, Verdict

# Of a longer log, the archive keeps the start and the end.
_MAX_LOG_BYTES = 2 << 20


@dataclass
class Results:
    """Both are replaced after every step, so a check that is killed keeps what it has found."""

    folder: Path
    name: str
    logs: Path
    heading: str
    outcomes: list[Outcome] = field(default_factory=list)
    finished: bool = False

    @property
    def failed(self) -> bool:
        return any(outcome.verdict is Verdict.FAILED for outcome in self.outcomes)

    def add(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        self.write()

    def summary(self) -> str:
        details = [f"## {step.name}\n{step.details}\n" for step in self.outcomes if step.details]
        ending = [] if self.finished else ["The check has not finished."]
        return "\n".join([*details, self.heading, *map(str, self.outcomes), *ending, ""])

    def write(self) -> None:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=3) as archive:
            for path in sorted(self.logs.iterdir()):
                contents = _shortened(path.read_bytes())
                entry = tarfile.TarInfo(f"{self.name}/{path.name}")
                entry.size, entry.mtime = len(contents), int(path.stat().st_mtime)
                archive.addfile(entry, io.BytesIO(contents))
        self._replace("summary.txt", self.summary().encode())
        self._replace("logs.tar.gz", packed.getvalue())

    def _replace(self, suffix: str, contents: bytes) -> None:
        draft = self.folder / f"{self.name}.draft"
        draft.write_bytes(contents)
        draft.replace(self.folder / f"{self.name}-{suffix}")


def _shortened(log: bytes) -> bytes:
    if len(log) <= _MAX_LOG_BYTES:
        return log
    return log[: _MAX_LOG_BYTES // 2] + b"\n[...]\n" + log[-_MAX_LOG_BYTES // 2 :]
