"""Runs, and the jobs that make their calls."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from medreview.records.base import Record, new_id, now
from medreview.records.judges import RunJudge
from medreview.records.models import ModelSpec
from medreview.records.tasks import SkippedRow, TaskSpec

# Raise this whenever a reader of replies is mended. Runs with a lower number then ask to be read again.
READERS = 2

RunStatus = Literal["running", "finished", "paused", "stopped", "failed"]


class Deletion(Record):
    """That a run has been deleted. A file that lacks this may still hold its text."""

    run: str


class Job(Record):
    """Calls being made for a run, with their limits and their state."""

    id: str = Field(default_factory=lambda: new_id("b"))
    run: str
    # A run has at most one job that writes it and has its panel judge it. Only that job gives it its status.
    purpose: Literal["run", "trial", "probe"] = "run"
    created: datetime = Field(default_factory=now)
    status: RunStatus = "running"
    reason: str | None = None
    # Calls at once for each model, and seconds for one call.
    concurrency: int = 32
    deadline: float = 600
    max_cost: float | None = None
    # The rest is for a trial or a probe: its run or audit, of which `run` is the first run, and its judges'
    # ids.
    scope: str = ""
    judges: list[str] = []
    # How many outputs a probe is to copy.
    outputs: int = 0
    # The improvement that it is a step of.
    improvement: str | None = None
    # What its judges had cost before it began. Its cap counts only the rest.
    spent_before: float = 0


class RunRow(Record):
    """What the table `runs` holds: a sample of one task, with its frozen settings."""

    id: str = Field(default_factory=lambda: new_id("r"))
    name: str = ""
    created: datetime = Field(default_factory=now)
    task: TaskSpec
    writer: ModelSpec
    items: int
    rollouts: int = 1
    seed: int = 1618
    skipped: list[SkippedRow] = []
    # For an import, the digest of its content.
    fingerprint: str | None = None
    version: str = ""
    readers: int = READERS

    @property
    def title(self) -> str:
        return self.name or f"{self.writer.name} on {self.task.title}"


class Run(RunRow):
    """A run with its judges and its own job, which have tables of their own."""

    judges: list[RunJudge] = []
    # None for an import for which no call has been made.
    job: Job | None = None

    @property
    def panel(self) -> list[RunJudge]:
        return [judge for judge in self.judges if judge.on_panel]

    @property
    def status(self) -> RunStatus:
        return self.job.status if self.job else "finished"

    @property
    def reason(self) -> str | None:
        return self.job.reason if self.job else None

    @property
    def may_be_misread(self) -> bool:
        """Its models' replies were read by an earlier release, whose readers had faults."""
        specs = [self.writer, *(judge.spec for judge in self.judges)]
        return self.readers < READERS and any(spec.kind in ("endpoint", "local") for spec in specs)

    @property
    def has_ended(self) -> bool:
        """All its calls have been tried, however they turned out."""
        return self.status in ("finished", "failed")

    def with_judge(self, judge_id: str, spec: ModelSpec, *, on_panel: bool = True) -> "Run":
        """A judge that the run has already keeps its place, and stays on the panel if it is on it."""
        if known := next((judge for judge in self.judges if judge.id == judge_id), None):
            updated = known.but(spec=spec.but(name=known.name), on_panel=known.on_panel or on_panel)
            return self.but(judges=[updated if judge == known else judge for judge in self.judges])
        place = len(self.judges)
        added = RunJudge(
            run=self.id, id=judge_id, position=place, name=spec.name, on_panel=on_panel, spec=spec
        )
        return self.but(judges=[*self.judges, added])
