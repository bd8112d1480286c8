"""Judges' and clinicians' scores side by side, in the form that the statistics take."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from medreview.audits.counting import Selection, select_for_audit, select_for_runs
from medreview.errors import MedreviewError
from medreview.models.providers import RESERVED
from medreview.records import Audit, Dimension, Rating, Run, RunJudge, Unblinding, dimension_key
from medreview.scoring.matrix import ScoreMatrix, Texts, codes, matrix_of
from medreview.stats.arrays import BoolArray, FloatArray, IntArray
from medreview.stats.scores import Scores, panel_mean
from medreview.store import audit_queries, lesson_queries, run_queries
from medreview.store.changes import TABLES
from medreview.store.database import Database
from medreview.text import listing

# The dialogues that taught each judge: by its name, and then by the id of the run that they are in.
Lessons = dict[str, dict[str, set[str]]]


@dataclass
class Evidence:
    """Some complete outputs of one or more runs, one after the other."""

    matrices: list[ScoreMatrix]
    kept: list[BoolArray]
    selection: Selection
    judge_names: list[str]
    lessons: Lessons
    # For an audit of several runs, each output's dialogue as the audit names it.
    dialogue_of: dict[str, str] | None = None

    def column(self, name: str) -> Texts:
        return np.concatenate(
            [getattr(s, name)[rows] for s, rows in zip(self.matrices, self.kept, strict=True)]
        )

    @cached_property
    def ids(self) -> list[str]:
        ids: list[str] = self.column("ids").tolist()
        return ids

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {output: row for row, output in enumerate(self.ids)}

    @cached_property
    def ratings(self) -> list[Rating]:
        return self._of_these_outputs(self.selection.ratings)

    @cached_property
    def set_apart(self) -> list[Rating]:
        return self._of_these_outputs(self.selection.set_apart)

    @cached_property
    def groups(self) -> IntArray:
        if self.dialogue_of:
            return codes(self.dialogue_of[output] for output in self.ids)
        return codes(self.column("dialogues"))

    @cached_property
    def sample(self) -> BoolArray | None:
        return None if self.selection.sample is None else self._among(self.selection.sample)

    @cached_property
    def panel_names(self) -> list[str]:
        shared = shared_judges([matrix.run for matrix in self.matrices], panel_only=True)
        return [name for name in self.judge_names if name in shared]

    @property
    def runs(self) -> list[Run]:
        return [matrix.run for matrix in self.matrices]

    @cached_property
    def models(self) -> Texts:
        """What wrote each output. Two runs of one model may differ in their prompts, so they count as two."""
        names = [set(matrix.models) for matrix in self.matrices]
        labels = []
        for matrix, rows, its_names in zip(self.matrices, self.kept, names, strict=True):
            is_ambiguous = sum(not its_names.isdisjoint(others) for others in names) > 1
            suffix = f" ({matrix.run.name or matrix.run.id})" if is_ambiguous else ""
            if suffix and [run.name for run in self.runs].count(matrix.run.name) > 1:
                suffix = f" ({matrix.run.id})"
            labels += [model + suffix for model in matrix.models[rows]]
        return np.array(labels, str)

    @cached_property
    def taught(self) -> dict[str, BoolArray]:
        """For each judge that any of these outputs' dialogues taught, which outputs those are."""
        taught = {}
        for name in self.judge_names:
            if by_run := self.lessons.get(name):
                rows = [
                    dialogue in by_run[matrix.run.id]
                    for matrix, kept in zip(self.matrices, self.kept, strict=True)
                    for dialogue in matrix.dialogues[kept]
                ]
                if any(rows):
                    taught[name] = np.array(rows)
        return taught

    def judged(self, dimension: Dimension, names: list[str]) -> FloatArray:
        """A row for each output, and a column for each of these judges."""
        parts = []
        for matrix, rows in zip(self.matrices, self.kept, strict=True):
            columns = [[judge.name for judge in matrix.run.judges].index(name) for name in names]
            index = list(matrix.run.task.rubric.by_key).index(dimension_key(dimension.name))
            parts.append(matrix.scores[rows, :, index][:, columns])
        return np.concatenate(parts)

    @cached_property
    def _panel_means(self) -> list[tuple[Dimension, FloatArray]]:
        dimensions = self.runs[0].task.rubric.dimensions
        return [(dimension, panel_mean(self.judged(dimension, self.panel_names))) for dimension in dimensions]

    def scores(self, dimension: Dimension) -> Scores:
        raters = {
            name: column for column, name in enumerate(sorted({rating.rater for rating in self.ratings}))
        }
        humans, harm = (
            np.full((len(self.ids), len(raters)), np.nan),
            self._among(self.selection.skipped_as_harmful),
        )
        for rating in self.ratings:
            row = self.row_of[rating.output]
            humans[row, raters[rating.rater]] = rating.scores.get(dimension.name, np.nan)
            harm[row] |= rating.harm
        # Clinicians' fractions between 0 and 1 are rates. Rounded to a yes or no, 0.55 and 0.99 would agree.
        if dimension.is_yes_or_no and (humans % 1 > 0).any():
            dimension = dimension.but(continuous=True)
        lengths = self.column("lengths")
        return Scores(
            dimension=dimension,
            groups=self.groups,
            raters=list(raters),
            humans=humans,
            judge_names=self.judge_names,
            judges=self.judged(dimension, self.judge_names),
            models=self.models,
            other_dimensions=[
                (other, means) for other, means in self._panel_means if other.name != dimension.name
            ],
            harm=harm,
            off_panel=frozenset(self.judge_names) - set(self.panel_names),
            lengths=lengths if lengths.any() else None,
            sample=self.sample,
            whole_dialogues=self.selection.whole_dialogues or self._looks_clustered(),
            taught=self.taught,
        )

    def _of_these_outputs(self, ratings: list[Rating]) -> list[Rating]:
        """With the dimensions spelled as the first run spells them."""
        first = self.runs[0]
        return [
            rating
            if rating.run == first.id
            else rating.but(scores=first.task.rubric.respelled(rating.scores))
            for rating in ratings
            if rating.output in self.row_of
        ]

    def _among(self, outputs: set[str]) -> BoolArray:
        rows = np.zeros(len(self.ids), bool)
        rows[[self.row_of[output] for output in outputs if output in self.row_of]] = True
        return rows

    def _looks_clustered(self) -> bool:
        """An imported sample does not say how it was drawn, but one of whole dialogues shows it."""
        if self.sample is None or self.sample.all():
            return False
        drawn = np.unique(self.groups[self.sample])
        return len(drawn) < self.sample.sum() and bool(self.sample[np.isin(self.groups, drawn)].all())


def find_scope(db: Database, scope: str) -> tuple[Audit | None, list[Run]]:
    """`scope` names an audit or a run."""
    audit = db.get(Audit, id=scope)
    return audit, [run_queries.get_run(db, run) for run in (audit.runs if audit else [scope])]


def named_alike(runs: list[Run]) -> list[Run]:
    """The runs, with each recipe under the name that it has in the first of them that it scored.

    Figures find a judge by its name, but one recipe can have several: `openai:gpt-5` in one run may be the
    saved `strict@1` in the next. The result is for reading, and must not be stored.
    """
    names: dict[str, str] = {}
    renamed = []
    for run in runs:
        taken = {names[judge.id] for judge in run.judges if judge.id in names}
        judges: list[RunJudge] = []
        for judge in run.judges:
            name = names.setdefault(judge.id, _unused(judge.name, taken))
            # Two recipes may have had one name, in different runs.
            name = _unused(name, {other.name for other in judges})
            judges.append(judge if name == judge.name else judge.but(name=name))
        renamed.append(run if judges == run.judges else run.but(judges=judges))
    return renamed


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += " (another)"
    return name


def with_names_of(run: Run, matrix: ScoreMatrix) -> ScoreMatrix:
    """`run` is the matrix's own, from `named_alike`."""
    return matrix if run is matrix.run else replace(matrix, run=run)


def shared_judges(runs: list[Run], *, panel_only: bool = False) -> list[str]:
    """The first run's names for the judges that scored every run.

    One recipe is one judge, whatever each run calls it. Namesakes with different recipes are two.
    """
    first, *others = (run.panel if panel_only else run.judges for run in named_alike(runs))
    return [judge.name for judge in first if all(any(map(judge.is_same_as, judges)) for judges in others)]


def lessons_in(db: Database, runs: list[Run]) -> Lessons:
    """An imported judge is taken for its namesake in another of the runs, and so shares its lessons."""
    lessons: Lessons = {}
    for name, judge_id in {(judge.name, judge.id) for run in runs for judge in run.judges}:
        if lesson_queries.lessons_of(db, judge_id):
            for run in runs:
                dialogues = lessons.setdefault(name, {}).setdefault(run.id, set())
                dialogues |= lesson_queries.dialogues_that_taught(db, judge_id, run.id)
    return lessons


def gather(db: Database, audit: Audit | None, runs: list[Run], subset: str | None = None) -> Evidence:
    matrices = [matrix_of(db, run) for run in runs]
    runs = named_alike([matrix.run for matrix in matrices])
    matrices = list(map(with_names_of, runs, matrices))
    kept = [matrix.status == "ok" for matrix in matrices]
    if audit:
        selection = select_for_audit(db, audit)
        population = selection.population or set()
        kept = [
            rows & np.array([o in population for o in s.ids], bool)
            for s, rows in zip(matrices, kept, strict=True)
        ]
    else:
        selection = select_for_runs(db, [runs[0].id], set(matrices[0].ids[kept[0]]))
    if subset:
        if subset not in (known := subsets_of(matrices)):
            raise MedreviewError(f"There is no subset {subset!r}. Available: {listing(known) or 'none'}.")
        kept = [rows & (matrix.subsets == subset) for matrix, rows in zip(matrices, kept, strict=True)]
    dialogue_of = audit_queries.dialogues_of(db, audit.id) if audit and len(runs) > 1 else None
    return Evidence(matrices, kept, selection, shared_judges(runs), lessons_in(db, runs), dialogue_of)


def evidence_of(db: Database, scope: str, subset: str | None = None) -> tuple[Audit | None, Evidence]:
    """`scope` names an audit or a run."""
    # Reading the outputs behind a figure is itself a write, of who saw what. It must not have all read again.
    version = db.version_of(*TABLES.keys() - {Unblinding}), audit_queries.put_off_count(db)
    return _evidence_of(db, scope, subset, version)


@lru_cache(maxsize=4)
def _evidence_of(
    db: Database, scope: str, subset: str | None, _version: tuple[int, int]
) -> tuple[Audit | None, Evidence]:
    audit, runs = find_scope(db, scope)
    return audit, gather(db, audit, runs, subset)


def is_own_judge(judge: RunJudge, run: Run, model: str) -> bool:
    """Whether the judge is `model`, which wrote outputs of `run`.

    A provider or vendor before either name makes no difference, as in "openrouter:openai/gpt-5".
    """

    def bare(name: str) -> str:
        provider, _, rest = name.partition(":")
        return (rest if rest and provider in RESERVED else name).rpartition("/")[2].casefold()

    if model == run.writer.name:
        model = run.writer.model or model
    return bare(judge.spec.model or judge.spec.name) == bare(model)


def subsets_of(matrices: list[ScoreMatrix]) -> list[str]:
    return sorted(set[str]().union(*(matrix.subsets for matrix in matrices)) - {""})
