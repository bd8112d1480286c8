"""Improving a judge, in two steps of one job.

    teach   The old judge scores the rated outputs that it lacks. The teacher then reads its largest
            disagreements in the development half, and proposes guidelines, which the lead may edit.
    test    The new version is saved, with the development half as its lessons. It scores both halves, and is
            set against the old one on the held-out half. The result is stored, and later ratings leave it be.

A version that was made by hand needs no teacher, and begins at the second step. Nothing is saved as a judge
before that step's first call has passed, so an attempt that fails earlier leaves none behind.
"""

import asyncio
from collections.abc import Callable
from functools import partial

import numpy as np

from medreview.analysis import halves
from medreview.analysis.halves import RatedCase
from medreview.errors import MedreviewError
from medreview.jobs import checks, trials
from medreview.jobs.choosing import ChosenJudge, NamedJudge, place
from medreview.jobs.engine import Engine
from medreview.jobs.lane import Lane
from medreview.jobs.opening import opening, with_prices
from medreview.jobs.trials import Scope
from medreview.judging import library, teaching
from medreview.judging.judge_files import recipe_of
from medreview.judging.teaching import Disagreement
from medreview.models.base import Request
from medreview.models.credentials import Credentials
from medreview.models.providers import ModelChoice, ModelWithKey, ProviderRegistry
from medreview.records import Dimension, Improvement, Job, Judge, JudgeFile
from medreview.stats.thresholds import TESTS_BEFORE_WARNING
from medreview.store.changes import Change, put, update
from medreview.store.database import Database


def go_on(
    engine: Engine,
    registry: ProviderRegistry,
    improvement: Improvement,
    job: Job,
    judges_keys: ModelChoice,
    teachers_keys: Credentials,
    guidelines: list[str] | None,
) -> None:
    """Take the next step, or finish the one that was cut short. `guidelines` replace the proposed ones."""
    db, scope = engine.db, Scope.named(engine.db, improvement.scope)
    if improvement.test or (improvement.new_judge and guidelines is not None):
        raise MedreviewError(f"{improvement.new_name} has been made already. Reload the page.")
    old = scope.judge_again(db, registry, improvement.old_judge, judges_keys, improvement.old_spec)
    if improvement.new_judge:
        # A key goes only to the address that it was given for.
        addresses = {judge.id: judge.spec.base_url for judge in scope.judges}
        is_same_address = addresses.get(improvement.new_judge) == old.spec.base_url
        its_keys = judges_keys if is_same_address else ModelChoice(name=judges_keys.name)
        new = scope.judge_again(db, registry, improvement.new_judge, its_keys)
        start_test(engine, scope, job, improvement, old, new)
    elif improvement.teacher and not improvement.guidelines:
        start_teaching(
            engine, scope, job, improvement, old, registry.unlock(improvement.teacher, teachers_keys), []
        )
    else:
        _save_and_test(
            engine, scope, job, improvement, old, improvement.guidelines if guidelines is None else guidelines
        )


def number_of_test(db: Database, improvement: Improvement) -> int:
    """Which test this is, from 1, among those that held out any of the same texts.

    A test counts from its start, since its scores can be read even if it is stopped.
    """
    held_out = set(improvement.held_out_texts)
    earlier = [other for other in db.find(Improvement) if other.new_judge and other.id != improvement.id]
    return 1 + sum(not held_out.isdisjoint(other.held_out_texts) for other in earlier)


def repeated_tests(number: int) -> str:
    counted = f"This is test {number} against these held-out dialogues."
    if number < TESTS_BEFORE_WARNING:
        return counted
    return (
        f"{counted} Warning: the more versions are tested on them, the likelier that one looks better by "
        "luck. Confirm a gain on newly rated dialogues."
    )


def _both_halves(db: Database, improvement: Improvement) -> list[RatedCase]:
    """The cases of both halves, with today's ratings. A dialogue first rated after the split is left out."""
    dialogues = {*improvement.development, *improvement.held_out}
    return [case for case in halves.rated_cases(db, improvement.scope) if case.dialogue in dialogues]


def _texts_of(cases: list[RatedCase]) -> list[str]:
    return [text for case in cases for text in (case.item.input, case.item.reference, case.output.text)]


def start_teaching(
    engine: Engine,
    scope: Scope,
    job: Job,
    improvement: Improvement,
    old: ChosenJudge,
    teacher: ModelWithKey,
    also_store: list[Change],
) -> None:
    outputs = [case.output for case in _both_halves(engine.db, improvement)]
    with opening(engine, job) as lanes:
        lane = lanes.for_teacher(scope.task, with_prices(engine, [teacher])[0])
        engine.wait_for(checks.check([lane]))
        improvement = improvement.but(teacher=lane.current_spec)
        ask = partial(_ask_teacher, engine.db, scope, job, improvement, old.recipe, lane)
        changes = [*also_store, *put([improvement])]
        trials.score(engine, lanes, scope, job, [old], outputs, ask, teacher=lane, also_store=lambda: changes)


async def _ask_teacher(
    db: Database, scope: Scope, job: Job, improvement: Improvement, old: Judge, lane: Lane
) -> None:
    cases = await asyncio.to_thread(_both_halves, db, improvement)
    dialogues = set(improvement.development)
    development = [case for case in cases if case.dialogue in dialogues]
    disagreements = _largest_first(development, old.id, scope.task.rubric.dimensions)
    with lane.calling():
        reply = await lane.model.complete(
            Request(teaching.teacher_messages(scope.task, old.guidelines, disagreements))
        )
        cost = (improvement.teacher_cost or 0) + (lane.spec.cost_of(reply) or 0)
        this_one = {"id": improvement.id}
        await asyncio.to_thread(
            db.write, update(Improvement, this_one, reply=reply.raw, teacher_cost=cost or None)
        )
        kept, dropped = await asyncio.to_thread(
            teaching.read_guidelines, reply, _texts_of(cases), old.guidelines
        )
        proposed = update(Improvement, this_one, guidelines=[*old.guidelines, *kept], dropped=dropped)
        await asyncio.to_thread(db.write, proposed)


def _largest_first(cases: list[RatedCase], judge_id: str, dimensions: list[Dimension]) -> list[Disagreement]:
    gaps = [[abs(case.score_by(judge_id, d) - case.mean(d)) / d.span for d in dimensions] for case in cases]
    if np.isnan(gaps).all():
        raise MedreviewError(
            "The judge gave no score that could be used, so there is nothing to learn from. Try it first."
        )
    sizes = np.nansum(gaps, axis=1)
    if not sizes.any():
        raise MedreviewError(
            "The judge agrees with every rating in the development half. There is nothing to teach it."
        )
    largest = [cases[row] for row in np.argsort(-sizes, kind="stable") if sizes[row]]
    return [
        Disagreement(case.item, case.output, judgment, case.ratings)
        for case in largest
        for judgment in case.judgments
        if judgment.judge == judge_id
    ]


def version_of(old: ChosenJudge, improvement: Improvement, guidelines: list[str]) -> ChosenJudge:
    changes = {
        "name": improvement.name,
        "guidelines": guidelines,
        "examples": improvement.examples or old.file.examples,
    }
    described = JudgeFile.model_validate(dict(old.file) | changes)
    return ChosenJudge(old.model, recipe_of(described), described)


def _save_and_test(
    engine: Engine, scope: Scope, job: Job, improvement: Improvement, old: ChosenJudge, guidelines: list[str]
) -> None:
    db = engine.db
    added = [line for line in guidelines if line not in old.recipe.guidelines]
    if copied := teaching.copying(added, _texts_of(_both_halves(db, improvement))):
        raise MedreviewError(
            f"“{copied[0]}” copies {teaching.COPIED_WORDS} words running from a dialogue. Put it in general "
            "terms."
        )
    version = version_of(old, improvement, guidelines)
    if version.recipe.id == old.recipe.id:
        raise MedreviewError(f"That is {improvement.old_name} as it is. Add or change a guideline.")
    taught = halves.texts_by_dialogue(db, improvement.runs, improvement.development)
    described = version.file.but(taught_by=sorted(set(old.file.taught_by).union(*taught.values())))

    def saving() -> library.Saving:
        origin = f"Taught by {improvement.teacher.name}" if improvement.teacher else ""
        return library.saving_successor(db, old.file.but(name=improvement.name), described, origin)

    def save_as_named() -> list[Change]:
        if (now := saving()).saved.key != key:
            raise MedreviewError(f"Someone has just saved {key}. Try again.")
        return now.changes

    key = saving().saved.key
    (new,) = place([NamedJudge(old.model.but(name=key), described, version.recipe)], scope.task, scope.judges)
    start_test(
        engine,
        scope,
        job,
        improvement.but(guidelines=new.recipe.guidelines, new_name=key),
        old,
        new,
        save_as_named,
    )


def start_test(
    engine: Engine,
    scope: Scope,
    job: Job,
    improvement: Improvement,
    old: ChosenJudge,
    new: ChosenJudge,
    also_store: Callable[[], list[Change]] = list,
) -> None:
    db = engine.db
    improvement = improvement.but(new_judge=new.recipe.id, new_name=improvement.new_name or new.spec.name)

    def conclude() -> None:
        cases, held_out = _both_halves(db, improvement), set(improvement.held_out)
        test = halves.compare_judges(cases, scope.task.rubric.dimensions, held_out, old.recipe, new.recipe)
        db.write(
            update(Improvement, {"id": improvement.id}, test=test.but(number=number_of_test(db, improvement)))
        )

    outputs = [case.output for case in _both_halves(db, improvement)]
    with opening(engine, job) as lanes:
        trials.score(
            engine,
            lanes,
            scope,
            job,
            [old, new],
            outputs,
            lambda: asyncio.to_thread(conclude),
            also_store=lambda: also_store() + put([improvement]),
        )
