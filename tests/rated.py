"""Runs with chosen scores, put straight into the store, and people who rate them through the api."""

from dataclasses import dataclass

from medreview.api import audits, rating
from medreview.api.access import Caller
from medreview.audits.blinding import Revealed
from medreview.audits.design import Setup
from medreview.judging.prompt import recipe_for
from medreview.records import (
    Dimension,
    Item,
    Job,
    Judgment,
    ModelSpec,
    Output,
    Rating,
    RatingForm,
    Rubric,
    Run,
    SampleEntry,
    TaskSpec,
    output_id,
)
from medreview.store.changes import insert
from medreview.store.run_queries import find_runs, insert_run

ACCURACY = Dimension(name="accuracy", unsafe_at=2)


def spec(name):
    return ModelSpec(name=name, kind="endpoint", model=name, base_url="http://127.0.0.1:9/v1")


def stored_run(
    db, items, judges=None, *, model="writer", dimensions=(ACCURACY,), rollouts=1, statuses=None, **fields
):
    """A run whose item `n` reads "Dialogue n", and is in the subset "even" or "odd". Returns its id.

    `judges` maps each name to a score for each output: a number for every dimension, a tuple of them, or None
    for an unreadable reply. `statuses` maps an output's number to its status, or to None if it is unwritten.
    """
    judges = {"judge-a": [3] * items * rollouts} if judges is None else judges
    task = TaskSpec(name="notes", source="notes.csv", rubric=Rubric(dimensions=list(dimensions)))
    status = fields.pop("status", "finished")
    run = Run(
        task=task.but(**fields.pop("task", {})),
        writer=spec(model),
        items=items,
        rollouts=rollouts,
        **fields,
    )
    recipes = {name: recipe_for(spec(name), run.task) for name in judges}
    for name, recipe in recipes.items():
        run = run.with_judge(recipe.id, spec(name))
    run = run.but(job=Job(run=run.id, status=status))
    rows = [
        Item(
            run=run.id,
            position=n,
            key=f"key-{n}",
            dialogue=f"dialogue-{n}",
            subset=("even", "odd")[n % 2],
            input=f"Dialogue {n}",
            reference=f"Reference {n}",
        )
        for n in range(items)
    ]
    outputs, judgments = [], []
    for number in range(items * rollouts):
        if (status := (statuses or {}).get(number, "ok")) is None:
            continue
        item, rollout = divmod(number, rollouts)
        name = output_id(run.id, item, rollout)
        outputs.append(
            Output(
                id=name,
                run=run.id,
                item=item,
                rollout=rollout,
                status=status,
                model=model,
                text=f"Summary {number}",
            )
        )
        for judge, given in judges.items() if status == "ok" else ():
            scores = _by_dimension(given[number], dimensions)
            judgments.append(
                Judgment(
                    run=run.id,
                    output=name,
                    judge=recipes[judge].id,
                    status="ok" if scores else "unreadable",
                    scores=scores,
                    explanations=dict.fromkeys(scores, f"Reason of {judge}"),
                )
            )
    db.write(insert_run(run, list(recipes.values())), insert(rows), insert(outputs), insert(judgments))
    return run.id


def _by_dimension(scores, dimensions):
    scores = scores if isinstance(scores, tuple) else (scores,) * len(dimensions)
    return {d.name: score for d, score in zip(dimensions, scores, strict=True) if score is not None}


def new_audit(admin, *runs, raters=("rater-a",), **fields):
    """Unless told otherwise, of every output, with one rating each."""
    setup = Setup(runs=list(runs), raters=list(raters), **{"size": 10**6, "overlap": 0} | fields)
    return audits.create(admin, setup)


def order(db, audit):
    return [entry.output for entry in db.find(SampleEntry, "position", audit=audit)]


def item_of(output):
    return int(output.split("-")[1])


@dataclass
class Rater:
    """One person at one audit."""

    caller: Caller
    audit: str

    @classmethod
    def named(cls, workspace, audit, name="rater-a"):
        return cls(Caller(workspace, name=name, signed_in=True), audit)

    def next(self, hunting=False):
        return rating.next_output(self.caller, self.audit, hunting)

    def do_more(self):
        rating.do_more(self.caller, self.audit)
        return self

    def position(self, hunting=False):
        assignment = self.next(hunting).assignment
        return assignment and assignment.position

    def save(self, position, score=4, hunting=False, **fields):
        scores = score if isinstance(score, dict) else {"accuracy": score}
        return rating.save(self.caller, self.audit, position, RatingForm(scores=scores, **fields), hunting)

    def skip(self, position, **fields):
        return self.save(position, {}, skip_reason="Outside my field", **fields)

    def rate(self, count=10**6, score=4, hunting=False, **fields):
        """Rate up to `count` outputs; return their positions. `score` may be a function of the position."""
        positions, page = [], self.next(hunting)
        while page.assignment and len(positions) < count:
            position, rubric = page.assignment.position, page.assignment.rubric
            scores = _by_dimension(score(position) if callable(score) else score, rubric.dimensions)
            page = self.save(position, scores, hunting, **fields)
            positions.append(position)
            if isinstance(page, Revealed):
                page = self.next(hunting)
        return positions


def rate_in_store(db, audit, rater, given, **fields):
    """Many ratings at once, as if made in the audit's order. `given` maps outputs to scores as for judges."""
    runs = {run.id: run.task.rubric.dimensions for run in find_runs(db)}
    ratings = [
        Rating(
            id=f"{output}-{rater}",
            run=(run := output.partition("-")[0]),
            output=output,
            rater=rater,
            audit=audit,
            scores=_by_dimension(scores, runs[run]),
            **fields,
        )
        for output, scores in given.items()
    ]
    db.write(insert(ratings))
