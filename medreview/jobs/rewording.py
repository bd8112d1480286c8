"""Changing the rubric of a run that is stored already.

An import often knows only its dimensions' names and scales. The rest can be filled in later: the *wording*,
which is all that a judge is shown, and the unsafe scores, which it is not. No stored score is altered.

A judge's scores answer the wording that it was shown. So when that changes, each judge that was called here
is set apart: it leaves the panel, and gets an id and a name of its own, made from that wording. The same
recipe can then score the run afresh, and nothing takes one for the other. If the wording is put back, its
judges get their ids and names back. Imported judges were never shown this rubric, and stay as they are.

An audit pools its runs' ratings under one rubric, so runs that were audited together change together.
"""

from medreview.errors import MedreviewError
from medreview.jobs.engine import Engine
from medreview.judging.prompt import describe_rubric
from medreview.records import (
    Audit,
    Dimension,
    Improvement,
    Job,
    Judge,
    Judgment,
    Lesson,
    ProbeJudge,
    Rating,
    Recipe,
    Record,
    Rubric,
    Run,
    RunJudge,
    RunRow,
)
from medreview.store import lesson_queries, output_queries, run_queries
from medreview.store.changes import Change, delete, put, update
from medreview.store.database import Database
from medreview.text import digest, joined, listing


class RunRubric(Record):
    run: str
    rubric: Rubric
    # What has just been changed, and what follows from that.
    remarks: list[str] = []


def set_rubric(engine: Engine, run_id: str, given: Rubric) -> RunRubric:
    db = engine.db
    with engine.lock:
        with db.lock:
            asked = run_queries.get_run(db, run_id)
            old, runs = asked.task.rubric, audited_together(db, asked)
            new = _on_same_dimensions(asked, given)
            if new == old:
                return RunRubric(run=asked.id, rubric=old, remarks=["The rubric is unchanged."])
            changes, remarks = list[Change](), _differences(old, new)
            for run in runs:
                engine.refuse_if_active(run)
                reworded = _on_same_dimensions(run, new)
                changes += update(RunRow, {"id": run.id}, task=run.task.but(rubric=reworded))
                if describe_rubric(reworded) != describe_rubric(run.task.rubric):
                    _check_rewording(db, run, reworded)
                    successors = _successors(db, run, reworded)
                    changes += _changing_ids(db, run, successors)
                    remarks += _remarks_on_judges(run, successors)
            if others := [run.title for run in runs if run.id != asked.id]:
                remarks.append(
                    f"This holds for {joined(others)} too, since an audit's runs share one rubric."
                )
            db.write(changes)
        for run in runs:
            engine.reconsider(run.id)
    return RunRubric(run=asked.id, rubric=new, remarks=list(dict.fromkeys(remarks)))


def audited_together(db: Database, run: Run) -> list[Run]:
    """The run, and all that audits join to it, directly or through another."""
    ids, audits = [run.id], db.find(Audit, "created")
    for run_id in ids:  # The list grows as it is walked.
        for audit in audits:
            if run_id in audit.runs:
                ids += [other for other in audit.runs if other not in ids]
    return [run_queries.get_run(db, run_id) for run_id in ids]


def _on_same_dimensions(run: Run, given: Rubric) -> Rubric:
    """`given`, in the run's order and spelling. Stored scores are found by their dimensions' names."""
    stored, by_name = run.task.rubric.dimensions, given.by_key
    if by_name.keys() != run.task.rubric.by_key.keys():
        raise MedreviewError(
            f"{run.title} has the dimensions {listing((d.name for d in stored), len(stored))}, and this "
            f"rubric has {listing(d.name for d in given.dimensions) or 'none'}. Give each of the run's, and "
            "no other. For other dimensions, import the file again with another task."
        )
    dimensions = [by_name[key].but(name=d.name) for key, d in run.task.rubric.by_key.items()]
    for old, new in zip(stored, dimensions, strict=True):
        if new.scale != old.scale:
            low, high = old.scale
            raise MedreviewError(
                f"{old.name} is scored from {low} to {high}, and its scores would mean something else on "
                f"another scale. Write scale = [{low}, {high}], or import the file again with the right one."
            )
        new.refuse_best_as_unsafe("change which end of the scale is better")
    return given.but(dimensions=dimensions)


def _check_rewording(db: Database, run: Run, new: Rubric) -> None:
    if run.writer.kind != "imported":
        raise MedreviewError(
            f"{run.title} was launched here, so its rubric is its task's, and only the unsafe scores can "
            "change. For another wording, edit the task and launch it again."
        )
    old = run.task.rubric
    pairs = list(zip(old.dimensions, new.dimensions, strict=True))
    turned = [before.name for before, after in pairs if before.higher_is_better != after.higher_is_better]
    # A blank that is filled in contradicts nothing that a rater has read.
    is_rewritten = old.guidance not in ("", new.guidance) or any(_is_rewritten(*pair) for pair in pairs)
    for audit in db.find(Audit, "created"):
        if not db.count(Rating, run=run.id, audit=audit.id):
            continue
        if turned:
            raise MedreviewError(
                f"Clinicians have rated {run.title} here, and were told which end of {joined(turned)} is "
                "better. Turning it round would reverse their ratings. Import the file again, with the "
                "right direction."
            )
        if is_rewritten and not audit.closed:
            raise MedreviewError(
                f"Clinicians are rating {run.title} under the present wording, in the audit “{audit.name}”, "
                "and its figures would mix two wordings. Close that audit on its page first."
            )


def _is_rewritten(old: Dimension, new: Dimension) -> bool:
    return (
        old.question not in ("", new.question)
        or not old.anchors.items() <= new.anchors.items()
        or old.continuous != new.continuous
    )


def _differences(old: Rubric, new: Rubric) -> list[str]:
    sentences = [] if new.guidance == old.guidance else ["The guidance is changed."]
    for before, after in zip(old.dimensions, new.dimensions, strict=True):
        if (before.question, before.anchors) != (after.question, after.anchors):
            sentences.append(f"The wording of {after.name} is changed.")
        if before.scale_in_words != after.scale_in_words:
            sentences.append(
                f"The scale of {after.name} is now {after.scale_in_words}. It was {before.scale_in_words}."
            )
    return sentences


def _suffix(rubric: Rubric) -> str:
    """What a judge's name gains when it is set apart. Exports know a judge by its name alone."""
    return f" (earlier wording {digest(describe_rubric(rubric))[:4]})"


def _successors(db: Database, run: Run, new: Rubric) -> list[tuple[RunJudge, RunJudge]]:
    """Each judge whose id changes, before and after. Those that give up an id precede those that take one."""
    old, judges = run.task.rubric, [*run.judges, *db.find(ProbeJudge, "position", run=run.id)]
    imported = {judge.name for judge in judges if judge.is_imported}

    def as_other(judge: RunJudge, judge_id: str, name: str, rubric: Rubric | None) -> RunJudge:
        while name in imported:
            name += " (called here)"
        spec = judge.spec.but(name=name)
        return judge.but(id=judge_id, name=name, spec=spec, on_panel=False, earlier_rubric=rubric)

    set_apart, restored = [], []
    for judge in judges:
        if judge.can_be_called:
            its_id = f"j{digest(judge.id, describe_rubric(old))}"
            set_apart.append((judge, as_other(judge, its_id, judge.name + _suffix(old), old)))
        elif judge.earlier_rubric and describe_rubric(judge.earlier_rubric) == describe_rubric(new):
            (stored,) = db.find(Judge, id=judge.id)
            its_id = Recipe(**stored.model_dump(exclude={"id"})).as_judge().id
            restored.append((judge, as_other(judge, its_id, judge.name.replace(_suffix(new), ""), None)))
    return set_apart + restored


def _changing_ids(db: Database, run: Run, successors: list[tuple[RunJudge, RunJudge]]) -> list[Change]:
    """Take all that the run has of each judge to its new id."""
    new_ids = {before.id: after.id for before, after in successors}
    # A recipe may hold patients' text among its examples, so one that nothing uses any more must go.
    unused = new_ids.keys() & run_queries.judges_of_this_run_alone(db, run.id)
    changes = delete(Judge, id=sorted(unused - set(new_ids.values())))
    for before, after in successors:
        changes += delete(type(before), run=run.id, id=before.id) + put([after])
    copies = output_queries.copies_of(db, run.id)
    for old_id, new_id in new_ids.items():
        changes += put([recipe.but(id=new_id) for recipe in db.find(Judge, id=old_id)])
        lessons = sorted(lesson_queries.lessons_of(db, old_id))
        changes += put([Lesson(judge=new_id, dialogue=dialogue) for dialogue in lessons])
        changes += update(Judgment, {"run": run.id, "judge": old_id}, judge=new_id)
        changes += update(Judgment, {"output": copies, "judge": old_id}, judge=new_id)
    # A job that was cut short stays with the judge that began it, and so cannot go on under another wording.
    for job in db.find(Job, run=run.id):
        changes += update(Job, {"id": job.id}, judges=[new_ids.get(judge, judge) for judge in job.judges])
        for attempt in db.find(Improvement, id=job.improvement or ""):
            old_judge = new_ids.get(attempt.old_judge, attempt.old_judge)
            new_judge = attempt.new_judge and new_ids.get(attempt.new_judge, attempt.new_judge)
            changes += update(Improvement, {"id": attempt.id}, old_judge=old_judge, new_judge=new_judge)
    return changes


def _remarks_on_judges(run: Run, successors: list[tuple[RunJudge, RunJudge]]) -> list[str]:
    sentences = []
    for before, after in successors:
        if after.earlier_rubric:
            leaves = ", off the panel" if before.on_panel else ""
            sentences.append(
                f"The scores of {before.name} are kept as “{after.name}”{leaves}. Use {before.name} again "
                "to have it score under the new wording."
            )
        elif before in run.judges:
            sentences.append(f"{after.name} scored under this very wording, and can rejoin the panel.")
    return sentences
