"""What a user says about the files that they import."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from medreview.records import Record

Layout = Literal["results", "outputs", "scores"]


class ImportRequest(Record):
    path: Path
    # Further files, which are read together with the first.
    more_paths: list[Path] = []
    # The folders of uploaded files have random names, which say nothing of the files.
    is_upload: bool = False
    sheet: str | None = None
    # How many rows the header has. By default the further ones are recognised.
    header_rows: int | None = Field(default=None, ge=1, le=10)
    into: str | None = None
    random_sample: bool = False
    name: str = Field(default="", max_length=200)
    model: str | None = None
    # The task whose rubric and judge prompt the run takes.
    task: str | None = None
    scale: tuple[int, int] | None = None
    # For a table's own dimensions: the score from which an output is unsafe, and the scale's good end.
    unsafe_at: int | None = None
    lower_is_better: bool = False
    # Who gave the scores of a table that has no `kind` column.
    kind: Literal["human", "judge"] | None = None
    # By role; an empty name says that no column has that role.
    columns: dict[str, str] = {}
    # The score columns of a wide table: COLUMN, COLUMN=DIMENSION or COLUMN=RATER:DIMENSION.
    clinician_scores: list[str] = []
    judge_scores: list[str] = []
    # Values to replace, as COLUMN:FROM=TO, and the rows to keep, as COLUMN=VALUE.
    maps: list[str] = []
    only: list[str] = []
    # What to make of names that differ only in case, spacing or Unicode form.
    alike: Literal["same", "apart"] | None = None
    # Where a rater scored an output twice, the lower row counts.
    keep_last: bool = False
    # The table's scores are not wanted.
    outputs_only: bool = False

    @property
    def paths(self) -> list[Path]:
        return [self.path, *self.more_paths]

    @property
    def describes_scale(self) -> bool:
        return self.scale is not None or self.unsafe_at is not None or self.lower_is_better

    @property
    def is_wide(self) -> bool:
        return bool(self.clinician_scores or self.judge_scores)

    @property
    def named_columns(self) -> list[str]:
        """As typed. A name with `=` or `:` in it is cut short here, since only the file can tell."""
        entries = (*self.clinician_scores, *self.judge_scores, *self.only)
        return [
            *filter(None, self.columns.values()),
            *(entry.partition("=")[0] for entry in entries),
            *(entry.partition(":")[0] for entry in self.maps),
        ]
