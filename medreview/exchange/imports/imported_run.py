"""The records that an imported file becomes, before any of them is stored."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from pydantic_core import to_json

from medreview.exchange.imports.request import ImportRequest
from medreview.judging.prompt import full_template, recipe_for
from medreview.priority import giving_way
from medreview.records import (
    Adjudication,
    Dimension,
    Item,
    Judge,
    Judgment,
    ModelSpec,
    Output,
    Rating,
    Record,
    Rubric,
    Run,
    TaskSpec,
)
from medreview.settings import VERSION
from medreview.tables.table import fold
from medreview.tasks.catalogue import built_in
from medreview.text import storable

UNNAMED_MODEL = "imported model"
# Left out of a fingerprint: what differs between two imports of one file, and what no earlier release had.
_NOT_CONTENT = {
    "id",
    "created",
    "queue",
    "counted_at_source",
    "marks",
    "could_mark",
    "finish",
    "cost",
    "asked_again",
    "model",
    "parent",
    "messages",
}


@dataclass
class ImportedRun:
    """A run and all that belongs to it."""

    run: Run
    items: list[Item] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    judgments: list[Judgment] = field(default_factory=list)
    ratings: list[Rating] = field(default_factory=list)
    adjudications: list[Adjudication] = field(default_factory=list)
    # A judge's id and an output's, wherever the output's dialogue taught the judge.
    taught: set[tuple[str, str]] = field(default_factory=set)
    # What the user should know of how the file was read.
    notices: list[str] = field(default_factory=list)
    # The rubric before its scores showed a scale to be continuous. Release 0.1.0 made the fingerprint of it.
    stated_rubric: Rubric | None = None

    @property
    def parts(self) -> tuple[Sequence[Record], ...]:
        return self.items, self.outputs, self.judgments, self.ratings, self.adjudications

    @property
    def scored_outputs(self) -> list[str]:
        return sorted(
            {record.output for part in (self.judgments, self.ratings, self.adjudications) for record in part}
        )

    @property
    def recipes(self) -> list[Judge]:
        """Those of the run's imported judges."""
        return [recipe_for(judge.spec, self.run.task) for judge in self.run.judges if judge.is_imported]

    def judge_id(self, name: str, *, on_panel: bool = True) -> str:
        """The id of the run's judge of this name. A new name becomes a judge."""
        for judge in self.run.judges:
            if judge.name == name:
                return judge.id
        spec = _imported_model(name)
        self.run = self.run.with_judge(recipe_for(spec, self.run.task).id, spec, on_panel=on_panel)
        return self.run.judges[-1].id

    def fingerprint(self) -> str:
        """Of the content as it was read, so that the same table saved another way is known again.

        It must equal what every earlier release made of the same file, or an import would be stored twice.
        """
        rubric = self.stated_rubric or self.run.task.rubric
        total = hashlib.blake2b(to_json([self.run.writer.name, rubric.model_dump()]), digest_size=16)
        names = {judge.id: judge.name for judge in self.run.judges}
        by_name = [judgment.but(judge=names[judgment.judge]) for judgment in self.judgments]
        for part in (self.items, self.outputs, by_name, self.ratings, self.adjudications):
            # The bytes of one JSON list, made a record at a time.
            total.update(b"[")
            for at, record in enumerate(giving_way(part)):
                content = to_json(record, exclude=_NOT_CONTENT).replace(self.run.id.encode(), b"")
                total.update(b"," + content if at else content)
            total.update(b"]")
        return total.hexdigest()


def new_run(request: ImportRequest, task: TaskSpec, model: str | None, items: int) -> Run:
    file, model = storable(request.path.name), request.model or model
    # Without both, the usual title of "model on task" would tell no two imports apart.
    by_file = "" if model and task.name != "imported" else " in ".join(filter(None, [model, file]))
    return Run(
        name=request.name or by_file,
        task=task.but(source=task.source or file),
        writer=_imported_model(model or UNNAMED_MODEL),
        items=items,
        version=VERSION,
    )


def writer_name(models: Collection[str]) -> str:
    """What a run is said to be by, given the distinct models of its outputs."""
    return min(models) if len(models) == 1 else f"{len(models)} models"


def _imported_model(name: str) -> ModelSpec:
    return ModelSpec(name=name, kind="imported")


def task_with(name: str, dimensions: list[Dimension], exported: TaskSpec | None = None) -> TaskSpec:
    """A task known by its name and scales. An exported or built-in one that matches lends its wording."""

    def scales(of: list[Dimension]) -> dict[str, object]:
        return {fold(d.name): (d.scale, d.unsafe_at, d.higher_is_better) for d in of}

    spec = TaskSpec(name=name, rubric=Rubric(dimensions=dimensions), judge_prompt=full_template())
    if exported:
        # The reference stays an answer key, whatever became of the dimensions.
        spec = spec.but(labels=exported.labels, has_answer_key=exported.has_answer_key)
        if scales(exported.rubric.dimensions) == scales(dimensions):
            return spec.but(rubric=exported.rubric, judge_prompt=exported.judge_prompt or spec.judge_prompt)
    known = built_in().get(name)
    if known and scales(known.rubric.dimensions) == scales(dimensions):
        return spec.but(rubric=known.rubric, labels=known.labels, has_answer_key=known.grade is not None)
    return spec
