"""What an import is about to store, or has stored. Every column is either explained or listed as left out."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Self

from medreview.exchange.imports import hints
from medreview.exchange.imports.imported_run import UNNAMED_MODEL, ImportedRun
from medreview.exchange.imports.preparing import Prepared
from medreview.exchange.imports.request import Layout
from medreview.exchange.imports.roles import LONG_ROLES, ROLES, loose_roles
from medreview.exchange.imports.saved_runs import OWN, is_results
from medreview.exchange.imports.tidying import FILE
from medreview.records import Record, Run
from medreview.tables.nested import column_of
from medreview.tables.table import Table
from medreview.text import count, listing

_RESULT_COLUMNS = {
    "example_id": "the id of the item",
    "id": "the id of the item",
    "prompt": "the input",
    "completion": "the output",
    "question": "the input",
    "answer": "the reference",
    "reward": "the run's own grade",
    "info": "the item's details, and any judges' replies",
    "model": "the model",
    "error": "why the output failed",
    "is_truncated": "whether the output was cut off",
}


class Reading(Record):
    """How a file was understood."""

    # What each column is, in words.
    columns: dict[str, str] = {}
    left_out: list[str] = []
    notices: list[str] = []


class Imported(Record):
    run: str
    layout: Layout
    title: str
    outputs: int
    models: list[str]
    judges: list[str]
    raters: list[str]
    # Each one's scale, in words.
    dimensions: dict[str, str]
    judgments: int
    ratings: int
    # Ratings that say that the output could harm a patient.
    harm_flags: int
    skips: int
    adjudications: int
    # False where all of it was there already.
    added: bool
    reading: Reading

    @classmethod
    def of(cls, imported: ImportedRun, run: Run, layout: Layout, reading: Reading, added: bool) -> Self:
        scoring = {judgment.judge for judgment in imported.judgments}
        latest = {(r.output, r.rater): r for r in sorted(imported.ratings, key=lambda r: r.revision)}.values()
        return cls(
            run=run.id,
            layout=layout,
            title=run.title,
            outputs=len(imported.outputs) or len(imported.scored_outputs),
            models=sorted({output.model for output in imported.outputs}) or [run.writer.name],
            judges=[judge.name for judge in imported.run.judges if judge.id in scoring],
            raters=sorted({rating.rater for rating in latest}),
            dimensions={dimension.name: dimension.scale_in_words for dimension in run.task.rubric.dimensions},
            judgments=len(imported.judgments),
            ratings=sum(rating.skip_reason is None for rating in latest),
            harm_flags=sum(rating.harm for rating in latest),
            skips=sum(rating.skip_reason is not None for rating in latest),
            adjudications=len(imported.adjudications),
            added=added,
            reading=reading.but(notices=[*reading.notices, *imported.notices]),
        )

    @property
    def sentence(self) -> str:
        parts = [count(self.outputs, "output")]
        if len(self.models) > 1:
            parts[0] += f" of {len(self.models)} models"
        if self.judges:
            parts.append(f"{count(self.judgments, 'judgment')} by {listing(self.judges, 8)}")
        if self.raters:
            parts.append(f"{count(self.ratings, 'rating')} by {count(len(self.raters), 'clinician')}")
        others = {"harm flag": self.harm_flags, "skip": self.skips, "adjudication": self.adjudications}
        parts += [count(number, noun) for noun, number in others.items() if number]
        by_scale = defaultdict(list)
        for name, scale in self.dimensions.items():
            by_scale[scale].append(name)
        scales = "; ".join(f"{listing(names)} ({scale})" for scale, names in by_scale.items())
        ending = "" if self.added else " All of it was already here."
        return f"{self.title}: {'; '.join(parts)}. Rubric: {scales}.{ending}"


class ImportPreview(Reading):
    """All the runs of one import together."""

    outputs: int
    models: list[str]
    raters: list[str]
    judges: list[str]
    # A sentence for each.
    runs: list[str]

    @classmethod
    def of(cls, runs: list[Imported]) -> Self:
        columns = {name: use for run in runs for name, use in run.reading.columns.items()}
        return cls(
            columns=columns,
            left_out=_once(run.reading.left_out for run in runs),
            notices=_once(run.reading.notices for run in runs),
            outputs=sum(run.outputs for run in runs),
            models=[model for model in _once(run.models for run in runs) if model != UNNAMED_MODEL],
            raters=_once(run.raters for run in runs),
            judges=_once(run.judges for run in runs),
            runs=[run.sentence for run in runs],
        )

    @property
    def remarks(self) -> list[str]:
        left_out = [f"Columns left out: {listing(self.left_out, 200)}."] if self.left_out else []
        return left_out + self.notices

    @property
    def counts(self) -> str:
        named = {"model": self.models, "rater": self.raters, "judge": self.judges}
        parts = [
            count(len(names), noun) + (f" ({listing(names, 8)})" if names else "")
            for noun, names in named.items()
        ]
        if not self.models:
            parts[0] = "no model named"
        return f"{count(self.outputs, 'output')}, {', '.join(parts)}."


def _once(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


def reading_of_results(table: Table) -> Reading:
    if OWN in table.columns:
        return Reading(columns=dict.fromkeys(table.columns, "as medreview exported it"))
    columns = {column: _RESULT_COLUMNS[column] for column in table.columns if column in _RESULT_COLUMNS}
    return Reading(columns=columns, left_out=[column for column in table.columns if column not in columns])


def reading_of(prepared: Prepared, uses: dict[str, str]) -> Reading:
    """`uses` says what the reader has made of each column that it took."""
    outline, request = prepared.outline, prepared.request
    uses = prepared.uses | uses
    columns = {column: uses[column] for column in outline.table.columns if column in uses}
    # A column that was taken whole takes its paths with it.
    left_out = [
        c
        for c in outline.offered
        if c not in columns and (c not in outline.paths or not column_of(c, columns))
    ]
    # The column that joining files has added is not the user's, so it is not reported as left out.
    if request.more_paths and left_out[-1:] == [FILE]:
        left_out.pop()
    notices = [*_guesses(prepared, columns), *prepared.notices, *_warnings(prepared, left_out)]
    return Reading(columns=columns, left_out=left_out, notices=notices + _lost_of_a_run(prepared, columns))


def _guesses(prepared: Prepared, used: dict[str, str]) -> list[str]:
    return [
        f"By its name alone, {column} is taken to be {ROLES[role].in_words}. "
        f"If it is not, choose another column (--column {role}=COLUMN)."
        for role, column in prepared.guessed.items()
        if column in used
    ]


def _lost_of_a_run(prepared: Prepared, used: dict[str, str]) -> list[str]:
    table = prepared.outline.table
    lost = [
        f"{_RESULT_COLUMNS[column]} ({column})"
        for column in ("reward", "answer", "info", "error", "is_truncated")
        if column in table.columns and column not in used
    ]
    if not lost or not is_results(table):
        return []
    return [
        f"Since columns are chosen, this saved run is read as a plain table, and loses: {'; '.join(lost)}. "
        "To keep all of it, choose no columns."
    ]


def _warnings(prepared: Prepared, left_out: list[str]) -> list[str]:
    """About the columns that are left out and look as if they matter."""
    table, notices = prepared.outline.table, []
    scores = [column for column in left_out if hints.may_be_scores(table, column)]
    if scores:
        notices.append(
            f"Left out, but may be scores: {listing(scores)}. "
            "To keep them, choose them as scores (--clinician-score, --judge-score)."
        )
    others = [column for column in left_out if column not in scores]
    if flags := [
        c
        for c in others
        if hints.mentions_harm(c) or (c not in prepared.outline.paths and hints.is_flag(table, c))
    ]:
        notices.append(
            f"Left out, but may be flags: {listing(flags)}. "
            "One can be the flag for harm (--column harm=COLUMN)."
        )
    if column := next((c for c in left_out if hints.marks_previews(prepared.table, c)), None):
        notices.append(
            f"By {column}, some rows are previews of a survey, and they would count as ratings. "
            f"Name the rows to keep (--only {column}=VALUE)."
        )
    taken = [column for column in table.columns if column not in left_out]
    for role, column in loose_roles(table, prepared.roles, taken).items():
        if role not in LONG_ROLES and not prepared.request.into:
            notices.append(f"Left out, but may be {ROLES[role].in_words}: {column} (--column {role}=COLUMN).")
    return notices
